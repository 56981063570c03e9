// Two walks over the needs. The first goes from what is left out to all that needs it, which then cannot be made. The
// second goes from what is wanted to all that it needs, and to all that belongs to it.
#include "common/postgres/schema/definition_choice.h"

#include <algorithm>
#include <map>
#include <utility>

#include "common/postgres/schema/catalog_ids.h"

namespace redogate::postgres {
namespace {

class DefinitionChooser {
 public:
  explicit DefinitionChooser(std::vector<Ddl>& records) : records_{records}, nodes_(records.size()) {}

  void run(const std::function<Standing(const Ddl&)>& standing_of) {
    for (std::size_t at = 0; at < records_.size(); ++at) {
      places_[definition(at).address] = at;
      nodes_[at].standing = standing_of(records_[at]);
    }
    for (std::size_t at = 0; at < records_.size(); ++at) link(at);
    spread_what_is_lacking();
    close_tables_that_lack_policies();
    take_what_is_wanted();
    mark_optional();
    std::vector<Ddl> kept;
    for (std::size_t at = 0; at < records_.size(); ++at) {
      if (nodes_[at].is_taken) kept.push_back(std::move(records_[at]));
    }
    records_ = std::move(kept);
  }

 private:
  struct Node {
    Standing standing = Standing::kIfNeeded;
    std::optional<std::size_t> whole{};
    std::vector<std::size_t> parts{};
    std::vector<std::size_t> needed_by{};
    bool is_lacking = false;
    bool is_taken = false;
  };

  const Definition& definition(std::size_t at) const { return *records_[at].definition; }

  std::optional<std::size_t> place_of(const ObjectAddress& address) const {
    const auto found = places_.find(address);
    return found == places_.end() ? std::nullopt : std::optional{found->second};
  }

  // The table itself, or a part of it.
  bool is_made_elsewhere(std::size_t at) const {
    const Standing standing = nodes_[nodes_[at].whole.value_or(at)].standing;
    return standing == Standing::kThere || standing == Standing::kReshaped;
  }

  void link(std::size_t at) {
    const ObjectName& table = definition(at).table;
    if (table.id != 0) {
      nodes_[at].whole =
          place_of({table.kind == ObjectName::Kind::kType ? catalog::kType : catalog::kRelation, table.id});
      if (const auto whole = nodes_[at].whole) nodes_[*whole].parts.push_back(at);
    }
    for (const ObjectAddress& need : definition(at).needs) {
      if (const auto found = place_of(need)) nodes_[*found].needed_by.push_back(at);
    }
  }

  // A partition can do without its parent and its index without the parent's, and a sequence without its table.
  bool do_without(std::size_t at, const ObjectAddress& need) {
    const Definition& old = definition(at);
    if (std::ranges::count(old.needs, need) == 0) return true;
    const auto place = place_of(need);
    const bool is_parents_index = place && (old.kind == "INDEX" || old.kind == "CONSTRAINT") &&
                                  old.phase == DdlPhase::kAfterRows && definition(*place).phase == DdlPhase::kAfterRows;
    const bool has_stand_in = old.kind != "VIEW" && !old.stand_in.empty() && need.catalog == catalog::kRelation &&
                              (old.name.kind == ObjectName::Kind::kTable || old.kind == "SEQUENCE");
    if (!is_parents_index && !has_stand_in) return false;
    if (has_stand_in && std::ranges::count(old.stand_in_needs, need) != 0) return false;
    Definition alone = old;
    std::erase(alone.needs, need);
    std::erase_if(alone.properties,
                  [](const Property& property) { return property.key == kParentIndex || property.key == kOwnedBy; });
    if (has_stand_in) {
      alone.create = alone.stand_in;
      alone.table = {};
      nodes_[at].whole.reset();
    }
    records_[at].definition = std::make_shared<const Definition>(std::move(alone));
    return true;
  }

  void spread_what_is_lacking() {
    std::vector<std::size_t> left;
    const auto lack = [&](std::size_t at, const std::string& why) {
      if (std::exchange(nodes_[at].is_lacking, true)) return;
      if (records_[at].omitted.empty()) records_[at].omitted = why;
      left.push_back(at);
    };
    for (std::size_t at = 0; at < records_.size(); ++at) {
      if (nodes_[at].standing == Standing::kLeftOut || !records_[at].omitted.empty()) lack(at, "");
      for (const ObjectAddress& need : std::vector{definition(at).needs}) {
        if (!place_of(need) && !do_without(at, need)) lack(at, "it needs an object that is not captured");
      }
    }
    while (!left.empty()) {
      const std::size_t lacking = left.back();
      left.pop_back();
      for (const std::size_t at : nodes_[lacking].needed_by) {
        if (!nodes_[at].is_lacking && !is_made_elsewhere(at) && !do_without(at, definition(lacking).address))
          lack(at, "it needs " + label_of(definition(lacking)) + ", which is left out");
      }
    }
  }

  // The missing policy may be one that restricts the others. With none, the table shows no rows.
  void close_tables_that_lack_policies() {
    for (const Node& table : nodes_) {
      const auto is_policy = [&](std::size_t at) { return definition(at).kind == "POLICY"; };
      if (std::ranges::none_of(table.parts, [&](std::size_t at) { return is_policy(at) && nodes_[at].is_lacking; }))
        continue;
      for (const std::size_t at : table.parts) {
        if (is_policy(at) && !std::exchange(nodes_[at].is_lacking, true))
          records_[at].omitted = "another policy of its table is left out, without which it may show too much";
      }
    }
  }

  void take(std::size_t at) {
    if (std::exchange(nodes_[at].is_taken, true)) return;
    records_[at].needed = nodes_[at].standing == Standing::kIfNeeded;
    to_visit_.push_back(at);
  }

  void take_needs_of(std::size_t at) {
    for (const ObjectAddress& need : definition(at).needs) {
      const auto found = place_of(need);
      if (found && !is_made_elsewhere(*found) && !nodes_[*found].is_lacking) take(*found);
    }
  }

  // Nothing depends on these, though it would not work without them.
  bool serves_what_is_taken(std::size_t at) const {
    const Definition& served = definition(at);
    if (nodes_[at].is_lacking || (served.kind != "CAST" && served.kind != "TRANSFORM" && served.kind != "USER MAPPING"))
      return false;
    return std::ranges::all_of(served.needs, [&](const ObjectAddress& need) {
      return need.catalog == catalog::kRoutine || nodes_[places_.at(need)].is_taken;
    });
  }

  void visit(std::size_t at) {
    const bool is_reshaped = nodes_[at].standing == Standing::kReshaped;
    if (nodes_[at].is_lacking && !is_reshaped) return;
    take_needs_of(at);
    for (const std::size_t part : nodes_[at].parts) {
      if (is_reshaped && definition(part).kind == "DEFAULT") take_needs_of(part);
      if (is_reshaped) records_[part].omitted = "its table is given another shape";
      nodes_[part].is_lacking |= is_reshaped;
      if (nodes_[part].standing != Standing::kLeftOut) take(part);
    }
    for (const std::size_t other : nodes_[at].needed_by) {
      if (serves_what_is_taken(other)) take(other);
    }
  }

  void take_what_is_wanted() {
    for (std::size_t at = 0; at < records_.size(); ++at) {
      const Standing standing = nodes_[at].standing;
      if (standing == Standing::kReshaped || (standing == Standing::kWanted && !is_made_elsewhere(at))) take(at);
    }
    while (!to_visit_.empty()) {
      const std::size_t at = to_visit_.back();
      to_visit_.pop_back();
      visit(at);
    }
  }

  void mark_optional() {
    for (std::size_t at = 0; at < records_.size(); ++at) {
      if (is_made_elsewhere(at)) to_visit_.push_back(at);
    }
    while (!to_visit_.empty()) {
      const std::size_t at = to_visit_.back();
      to_visit_.pop_back();
      for (const std::size_t next : nodes_[at].needed_by) {
        if (definition(next).kind != "TABLE" && !std::exchange(records_[next].optional, true))
          to_visit_.push_back(next);
      }
    }
  }

  std::vector<Ddl>& records_;
  std::vector<Node> nodes_;
  std::map<ObjectAddress, std::size_t> places_;
  std::vector<std::size_t> to_visit_;
};

}  // namespace

void choose_definitions(std::vector<Ddl>& records, const std::function<Standing(const Ddl&)>& standing_of) {
  DefinitionChooser{records}.run(standing_of);
}

}  // namespace redogate::postgres
