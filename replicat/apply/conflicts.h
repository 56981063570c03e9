// COMPARECOLS and RESOLVECONFLICT: what becomes of a change whose row the target has changed too.
#pragma once

#include <set>

#include "replicat/apply/change_view.h"
#include "replicat/apply/notebook.h"

namespace redogate::replicat {

class ConflictResolver {
 public:
  struct Outcome {
    bool row_was_found = true;  // False if it is missing or differs, and no rule resolves that.
    std::optional<Conflict> conflict{};
    std::string resolution{};
    bool discards = false;
    std::string why_unsafe{};  // If the rules would invent a value, or could leave the two sides of a pair different.
  };

  // Throws an Error if the rules do not fit the table.
  // In a two-way pair a conflict is looked for even if no rule would resolve it.
  ConflictResolver(const MapRule& rule, TargetTable& table, bool is_two_way);

  // Applies the change, or what the rules leave of it. Throws Refusal.
  Outcome apply(RowStore& target, Notebook& notes, Operation operation, const ChangeView& view) const;

  // By their old values, or by their key alone if the operator has chosen that.
  bool judges_updates() const { return is_two_way_ || rule_.conflicts.on_update || !on_update_.columns.empty(); }

 private:
  struct Group {
    const Resolution* rule;
    Columns columns;
    std::optional<std::uint16_t> deciding;
  };
  struct Comparison {
    Columns columns;
    bool only_modified = false;
  };

  std::uint16_t place_of(const std::string& name) const;
  Comparison comparison_for(const std::optional<ComparedColumns>& given, Conflict conflict) const;
  const std::vector<Group>& groups(Conflict conflict) const { return groups_[static_cast<std::size_t>(conflict)]; }
  std::optional<std::vector<int>> examine(RowStore& target, Conflict conflict, const Comparison& comparison,
                                          const ChangeView& view) const;
  Outcome insert(RowStore& target, Notebook& notes, const ChangeView& view) const;
  Outcome merge(RowStore& target, Notebook& notes, Conflict conflict, const ChangeView& view,
                const std::vector<int>& orders) const;
  bool merge_amount(RowStore& target, Conflict conflict, std::uint16_t column, const ChangeView& view,
                    std::set<std::uint16_t>& written) const;
  int break_tie(RowStore& target, Notebook& notes, const Group& group, const ChangeView& view) const;
  std::string rank_of(const Group& group, const std::vector<Value>& values, const std::vector<Value>& others) const;
  std::string name_of_row(const ChangeView& view, const std::vector<Value>& values, const Columns& columns) const;
  std::string name_of_tie(const ChangeView& view, const Group& group) const;
  bool undoes_tie(Notebook& notes, const ChangeView& view) const;
  Outcome settle(Conflict conflict, const std::function<void()>& overwrite) const;

  const MapRule& rule_;
  TargetTable& table_;
  bool is_two_way_;
  std::array<std::vector<Group>, 5> groups_;
  Comparison on_update_;
  Comparison on_delete_;
  Columns amounts_;  // That updates add to, while a conflict of inserts keeps one side's.
};

}  // namespace redogate::replicat
