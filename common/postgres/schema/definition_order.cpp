// Of the objects whose needs are met, the one of the earliest kind comes next. That also serves the needs which the
// server does not record: a view on a cast, or a domain's check on having no columns yet. When none is ready, each has
// a need that waits too, so following needs leads into a circle. One link of it is moved to a stand-in, or else cut.
#include "common/postgres/schema/definition_order.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

namespace redogate::postgres {
namespace {

// Tables come before defaults and keys, which a new partition would otherwise take over.
constexpr auto kKindsInOrder = std::to_array<std::string_view>({"SCHEMA",
                                                                "EXTENSION",
                                                                "LANGUAGE",
                                                                "COLLATION",
                                                                "TYPE",
                                                                "DOMAIN",
                                                                "CAST",
                                                                "TRANSFORM",
                                                                "OPERATOR FAMILY",
                                                                "OPERATOR CLASS",
                                                                "OPERATOR",
                                                                "FUNCTION",
                                                                "AGGREGATE",
                                                                "",
                                                                "TABLE",
                                                                "FOREIGN TABLE",
                                                                "SEQUENCE",
                                                                "PROCEDURE",
                                                                "VIEW",
                                                                "MATERIALIZED VIEW",
                                                                "DEFAULT",
                                                                "CONSTRAINT",
                                                                "INDEX",
                                                                "STATISTICS",
                                                                "POLICY",
                                                                "TRIGGER",
                                                                "RULE",
                                                                "DEFAULT PRIVILEGES",
                                                                "EVENT TRIGGER"});

std::ptrdiff_t rank_of(const Definition& definition) {
  const auto rank = [](std::string_view kind) {
    return std::ranges::find(kKindsInOrder, kind) - kKindsInOrder.begin();
  };
  if (definition.table.kind == ObjectName::Kind::kType) return rank("DOMAIN");
  return rank(definition.kind) < std::ssize(kKindsInOrder) ? rank(definition.kind) : rank("");
}

class NeedsSorter {
 public:
  explicit NeedsSorter(std::vector<Definition>& definitions) : definitions_{definitions} {}

  void run() {
    for (std::size_t at = 0; at < definitions_.size(); ++at) places_[definitions_[at].address] = at;
    nodes_.resize(definitions_.size());
    for (std::size_t at = 0; at < definitions_.size(); ++at) link(at);
    for (std::size_t unplaced = 0; order_.size() < definitions_.size();) {
      while (nodes_[unplaced].is_placed) ++unplaced;
      ready_.empty() ? open_circle(unplaced) : place_next();
    }
    settle_phases();
    std::vector<Definition> sorted;
    sorted.reserve(order_.size());
    for (const std::size_t at : order_) sorted.push_back(std::move(definitions_[at]));
    definitions_ = std::move(sorted);
  }

 private:
  struct Node {
    std::set<std::size_t> awaited;
    std::vector<std::size_t> followed;  // The needs that have been placed.
    std::vector<std::size_t> needed_by;
    std::optional<std::size_t> stand_in;
    bool is_placed = false;
  };

  void await(std::size_t at, std::size_t need) {
    if (nodes_[need].is_placed) return nodes_[at].followed.push_back(need);
    nodes_[at].awaited.insert(need);
    nodes_[need].needed_by.push_back(at);
  }

  void check_ready(std::size_t at) {
    if (nodes_[at].awaited.empty()) ready_.emplace(rank_of(definitions_[at]), at);
  }

  void link(std::size_t at) {
    for (const ObjectAddress& need : definitions_[at].needs) {
      if (const auto found = places_.find(need); found != places_.end() && found->second != at)
        await(at, found->second);
    }
    check_ready(at);
  }

  void place_next() {
    const std::size_t at = ready_.extract(ready_.begin()).value().second;
    order_.push_back(at);
    nodes_[at].is_placed = true;
    for (const std::size_t next : nodes_[at].needed_by) {
      if (nodes_[next].awaited.erase(at) == 0) continue;
      nodes_[next].followed.push_back(at);
      check_ready(next);
    }
  }

  std::size_t next_of(std::size_t at) const { return *nodes_[at].awaited.begin(); }

  bool can_stand_in(std::size_t at) const {
    const Definition& definition = definitions_[at];
    return !definition.stand_in.empty() && definition.kind != "TABLE" && definition.kind != "FOREIGN TABLE" &&
           std::ranges::count(definition.stand_in_needs, definitions_[next_of(at)].address) == 0;
  }

  void open_circle(std::size_t start) {
    for (std::set<std::size_t> seen; seen.insert(start).second;) start = next_of(start);
    std::size_t at = start;
    while (!can_stand_in(next_of(at)) && next_of(at) != start) at = next_of(at);
    const std::size_t need = next_of(at);
    if (can_stand_in(need)) await(at, stand_in_for(need));
    nodes_[at].awaited.erase(need);
    check_ready(at);
  }

  std::size_t stand_in_for(std::size_t at) {
    if (const auto made = nodes_[at].stand_in) return *made;
    const std::size_t added = definitions_.size();
    definitions_.push_back(stand_in_of(definitions_[at]));
    nodes_.emplace_back();
    nodes_[at].stand_in = added;
    link(added);
    await(at, added);
    return added;
  }

  // What needs an index waits for it. But rows cannot wait, nor can what guards them: then the index comes first.
  void settle_phases() {
    for (const std::size_t at : order_) {
      Definition& definition = definitions_[at];
      if (definition.kind == "TABLE" || definition.kind == "POLICY") continue;
      for (const std::size_t need : nodes_[at].followed) {
        if (definitions_[need].phase > definition.phase) definition.phase = DdlPhase::kAfterAllTables;
      }
    }
    for (auto at = order_.rbegin(); at != order_.rend(); ++at) {
      for (const std::size_t need : nodes_[*at].followed)
        definitions_[need].phase = std::min(definitions_[need].phase, definitions_[*at].phase);
    }
  }

  std::vector<Definition>& definitions_;
  std::map<ObjectAddress, std::size_t> places_;
  std::vector<Node> nodes_;
  std::set<std::pair<std::ptrdiff_t, std::size_t>> ready_;
  std::vector<std::size_t> order_;
};

}  // namespace

void sort_by_needs(std::vector<Definition>& definitions) { NeedsSorter{definitions}.run(); }

}  // namespace redogate::postgres
