#include "admin/migration/large_object_comparison.h"

#include <fmt/core.h>

#include <set>

#include "admin/migration/in_flight.h"

namespace redogate::admin {
namespace {

using postgres::Survey;
using LargeObjectIds = std::set<std::int64_t>;

std::string is_one_of(const LargeObjectIds& ids) {
  std::string list;
  for (const std::int64_t id : ids) list += fmt::format("{}{}", list.empty() ? "" : ",", id);
  return fmt::format("oid = ANY ('{{{}}}'::oid[])", list);
}

struct LargeObjectState {
  std::string hash;
  std::string giving;
  std::string taking;
};

class LargeObjectComparison {
 public:
  explicit LargeObjectComparison(Sides& sides) : sides_{sides} {}

  // Under one pair of snapshots: all objects at first, and then those that are open.
  void compare(Csn from) {
    const Csn applied = sides_.sql().begin_snapshot(sides_.options.repairs);
    find_those_in_flight(from, applied);
    const LargeObjectIds asked = std::exchange(open_, {});
    std::uint64_t shared = 0;
    for (std::int64_t after = 0; is_first_;) {
      const postgres::TextRows page = sides_.source.survey(Survey::kLargeObjectsAfter, {after});
      if (page.empty()) break;
      shared += compare_page(page);
      after = std::stoll(page.back().at(0));
    }
    for (auto next = asked.begin(); next != asked.end();) {
      std::vector<std::int64_t> some;
      while (next != asked.end() && some.size() < postgres::kLargeObjectsInSurvey) some.push_back(*next++);
      compare_page(sides_.source.survey(Survey::kLargeObjects, some));
    }
    // The source has none of these, and the replicat has yet to remove them.
    for (const std::int64_t id : on_target(is_one_of(unmatched_))) {
      if (behind_.contains(id) && (is_first_ || asked.contains(id))) open_.insert(id);
      ++shared;
    }
    if (is_first_) note_own(shared);
    sides_.target->commit();
    is_first_ = false;
  }

  bool is_open() const { return !open_.empty(); }
  bool has_repairs_to_check() const { return !repaired_.empty(); }

  Findings finish() {
    for (const std::int64_t id : open_)
      findings_.add(
          {title(id), repaired_.contains(id) ? repaired_[id] + ", and not repaired" : "is in flight, and not judged"});
    return std::move(findings_);
  }

 private:
  static std::string title(std::int64_t id) { return fmt::format("LARGE OBJECT {}", id); }

  void find_those_in_flight(Csn from, Csn applied) {
    flying_.clear();
    behind_.clear();
    for_each_in_flight(sides_, from, applied,
                       [&](const trail::Reader& reader, trail::Reader::Event event, Whereabouts whereabouts) {
                         if (event != trail::Reader::Event::kObjectChange || whereabouts == Whereabouts::kNeither)
                           return;
                         const auto* change = std::get_if<LargeObjectChange>(&reader.object_change());
                         if (change == nullptr) return;
                         flying_.insert(change->id);
                         if (whereabouts == Whereabouts::kSourceOnly) behind_.insert(change->id);
                       });
    unmatched_ = flying_;
  }

  LargeObjectIds on_target(const std::string& condition) const {
    LargeObjectIds ids;
    for (const auto& row : sides_.sql().query("SELECT oid FROM pg_catalog.pg_largeobject_metadata WHERE " + condition))
      ids.insert(std::stoll(row[0]));
    return ids;
  }

  void note_own(std::uint64_t shared) {
    const std::uint64_t all =
        std::stoull(sides_.sql().query("SELECT count(*) FROM pg_catalog.pg_largeobject_metadata")[0][0]);
    if (all > shared)
      findings_.add(
          {fmt::format("{} large object(s)", all - shared), "are the target's own", Finding::Weight::kPasses});
  }

  // Returns how many of them the target has.
  std::uint64_t compare_page(const postgres::TextRows& page) {
    std::vector<std::int64_t> ids;
    ids.reserve(page.size());
    for (const auto& row : page) ids.push_back(std::stoll(row.at(0)));
    std::map<std::int64_t, LargeObjectState> found;
    for (const auto& row : sides_.sql().query(postgres::survey_query(Survey::kLargeObjects, ids)))
      found[std::stoll(row[0])] = {row[1], row[2], row[3]};
    std::uint64_t present = found.size();
    if (is_first_) findings_.compared += ids.size();
    for (const auto& row : page) {
      const std::int64_t id = std::stoll(row[0]);
      const LargeObjectState wanted{row.at(1), row.at(2), ""};
      const LargeObjectState* state = found.contains(id) ? &found[id] : nullptr;
      const std::string fault = fault_of(wanted, state);
      unmatched_.erase(id);
      if (fault.empty()) {
        if (const auto before = repaired_.extract(id))
          findings_.add({title(id), before.mapped(), Finding::Weight::kRepaired});
      } else if (flying_.contains(id)) {
        open_.insert(id);
      } else if (!sides_.options.repairs) {
        findings_.add({title(id), fault});
      } else if (repair(id, fault, wanted, state) && state == nullptr) {
        ++present;
      }
    }
    return present;
  }

  std::string fault_of(const LargeObjectState& wanted, const LargeObjectState* found) const {
    if (found == nullptr) return "is missing";
    if (found->hash != wanted.hash) return "has other contents";
    if (found->giving == wanted.giving || !sides_.options.compares_privileges) return "";
    return fmt::format("has another owner or other grants: the source's are {}", wanted.giving);
  }

  // A write to a large object heeds no snapshot, and may undo one of the replicat's. So the object is compared again.
  bool repair(std::int64_t id, const std::string& fault, const LargeObjectState& wanted,
              const LargeObjectState* found) {
    replicat::SqlSession& sql = sides_.sql();
    sql.execute("SAVEPOINT large_object");
    const auto obstacle = obstacle_to([&] {
      if (found == nullptr || found->hash != wanted.hash) copy_contents(id, found != nullptr);
      if (sides_.options.compares_privileges && (found == nullptr || found->giving != wanted.giving))
        sql.execute((found == nullptr ? "" : found->taking) + wanted.giving);
    });
    sql.execute(obstacle ? "ROLLBACK TO large_object; RELEASE large_object" : "RELEASE large_object");
    if (obstacle) {
      findings_.add({title(id), fmt::format("{}, and not repaired: {}", fault, *obstacle)});
      return false;
    }
    repaired_.try_emplace(id, fault);
    open_.insert(id);
    return true;
  }

  void copy_contents(std::int64_t id, bool exists) {
    using enum LargeObjectChange::Action;
    sides_.target->large_objects()->change_large_object({exists ? kTrim : kCreate, static_cast<std::uint32_t>(id)});
    for (std::int64_t offset = 0;;) {
      const std::string piece = sides_.source.survey(Survey::kLargeObjectPiece, {id, offset}).at(0).at(0);
      if (piece.empty()) return;
      sides_.sql().execute(
          fmt::format("SELECT pg_catalog.lo_put('{}', '{}', decode({}, 'hex'))", id, offset, replicat::literal(piece)));
      offset += static_cast<std::int64_t>(piece.size() / 2);
    }
  }

  Sides& sides_;
  bool is_first_ = true;
  Findings findings_;
  LargeObjectIds flying_;                         // One snapshot has a change that the other lacks,
  LargeObjectIds behind_;                         // and here it is the source's.
  LargeObjectIds unmatched_;                      // Those in flight that the source has not shown.
  LargeObjectIds open_;                           // To be compared again.
  std::map<std::int64_t, std::string> repaired_;  // Not yet seen to be equal, with what was wrong.
};

}  // namespace

Findings compare_large_objects(Sides& sides, Rendezvous& rendezvous) {
  constexpr int kMostLooks = 8;
  Findings findings;
  const bool has_store = sides.target->large_objects() != nullptr;
  const auto obstacle = obstacle_to([&] {
    if (!has_store) {
      if (sides.source.survey(Survey::kLargeObjectsAfter, {0}).empty()) return;
      throw Error{Code::kVerify, "the source has some, and this target can hold none", ""};
    }
    LargeObjectComparison comparison{sides};
    rendezvous.meet_again();
    comparison.compare(rendezvous.from());
    for (int looks = 1;
         looks < kMostLooks && comparison.is_open() && (comparison.has_repairs_to_check() || rendezvous.can_wait());
         ++looks) {
      rendezvous.begin_round(true);
      comparison.compare(rendezvous.from());
    }
    findings = comparison.finish();
  });
  if (!obstacle) return findings;
  if (has_store) sides.target->roll_back();
  findings.add({"they", "are not compared: " + *obstacle});
  return findings;
}

}  // namespace redogate::admin
