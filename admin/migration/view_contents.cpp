// One view may read another through a function, where the server records no need. So all are emptied first: one whose
// turn has come too early then fails, rather than read old rows, and gets another turn.
#include "admin/migration/view_contents.h"

#include <fmt/core.h>

#include <set>

namespace redogate::admin {
namespace {

constexpr std::string_view kNotPopulated = "55000";

class ViewContents {
 public:
  ViewContents(replicat::ViewRefresher& views, LoadSession& session) : views_{views}, session_{session} {}

  // False if the target has no such view.
  bool clear(const TableName& name) {
    bool is_there = false;
    if (const auto refusal = attempt([&] { is_there = views_.refresh_view(name, false); }))
      throw failure(name, *refusal);
    return is_there;
  }

  void fill(std::vector<TableName> left) {
    while (!left.empty()) {
      std::vector<TableName> later;
      for (const TableName& name : left) {
        const auto refusal = attempt([&] { views_.refresh_view(name, true); });
        if (!refusal) continue;
        later.push_back(name);
        if (refusal->sqlstate() != kNotPopulated || later.size() == left.size()) throw failure(name, *refusal);
      }
      left = std::move(later);
    }
  }

 private:
  static Error failure(const TableName& name, const replicat::Refusal& refusal) {
    return {Code::kCutover, fmt::format("cannot refresh materialized view {}: {}", to_string(name), refusal.what()),
            "Remove that cause on the target, or leave the view out with EXCLUDE. Then run CUTOVER again."};
  }

  std::optional<replicat::Refusal> attempt(const std::function<void()>& work) {
    std::optional<replicat::Refusal> refused;
    session_.transact([&] {
      try {
        work();
      } catch (const replicat::Refusal& refusal) {
        refused.emplace(refusal);
        session_.target().expect_rows().undo_change();
      }
    });
    return refused;
  }

  replicat::ViewRefresher& views_;
  LoadSession& session_;
};

}  // namespace

std::size_t refresh_materialized_views(const Pairing& pair, const std::vector<extract::ViewRefresh>& refreshes,
                                       const std::vector<TablePattern>& excluded, LoadSession& session) {
  replicat::ViewRefresher* const views = session.target().view_refresher();
  if (views == nullptr) return 0;
  ViewContents contents{*views, session};
  std::set<TableName> found;
  std::vector<TableName> filled;
  std::vector<TableName> emptied;
  for (const extract::ViewRefresh& refresh : refreshes) {
    const TableDefinition view{refresh.name, {}};
    const std::vector<replicat::Destination> destinations = replicat::destinations_of(pair.of_replicat.replicat, view);
    if (extract::rule_in_trail(pair.of_extract.extract.tables, pair.trail_number, view) == nullptr ||
        is_left_out(excluded, view, destinations))
      continue;
    for (const replicat::Destination& destination : destinations) {
      if (!contents.clear(destination.name)) continue;
      const bool was_filled = !found.insert(destination.name).second;
      if (refresh.with_data) filled.push_back(destination.name);
      if (!refresh.with_data && was_filled) emptied.push_back(destination.name);
    }
  }
  contents.fill(std::move(filled));
  for (const TableName& name : emptied) contents.clear(name);
  return found.size();
}

}  // namespace redogate::admin
