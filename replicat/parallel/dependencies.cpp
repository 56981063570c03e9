#include "replicat/parallel/dependencies.h"

#include <algorithm>

namespace redogate::replicat {

void Dependencies::add(Job& job, const std::set<JobNumber>& pending, Items& early, Items& late) {
  forget_committed(pending);
  if (spare_claims_.empty()) spare_claims_.emplace_back();
  claims_.push_back(std::move(spare_claims_.back()));
  spare_claims_.pop_back();
  claims_.back().job = job.number;
  late_values_ = decltype(late_values_){};
  early.clear();
  late.clear();
  for (std::uint32_t index = 0; index < job.batch.size(); ++index) {
    const TargetTable& table = *job.batch.item(index).route->table;
    const bool exclusive = !collect_values(table, job.batch.change(index));
    std::vector<TableUse>& uses = by_storage_[table.storage];
    const bool is_late = claim_values(claim_table(table, uses, exclusive, job), job);
    uses.back().late |= is_late;
    if (is_late) {
      late.push_back(index);
    } else {
      early.push_back(index);
    }
  }
  if (cautious_jobs_ > 0) --cautious_jobs_;
}

void Dependencies::forget_committed(const std::set<JobNumber>& pending) {
  const auto is_committed = [&](const auto& use) { return !pending.contains(use.job); };
  for (auto& [storage, uses] : by_storage_) std::erase_if(uses, is_committed);
  boost::unordered::erase_if(by_storage_, [](const auto& entry) { return entry.second.empty(); });
  for (Claims& claims : claims_) {
    // Clearing a set takes as long as it was ever large.
    if (!is_committed(claims) || claims.values.size() < claims.values.bucket_count() / 16) continue;
    claims.values.clear();
    spare_claims_.push_back(std::move(claims));
  }
  std::erase_if(claims_, is_committed);
}

// Hashes the unique values that the change touches. False if they do not tell all that the change competes for. The old
// value of another unique column is seldom logged, and need not be: a later job that takes it too early is refused, and
// is then applied in its turn.
bool Dependencies::collect_values(const TargetTable& table, const Change& change) {
  values_.clear();
  const bool inserts = change.operation == Operation::kInsert;
  if (table.has_opaque_uniqueness || (!inserts && !table.key_is_unique)) return false;
  if (table.unique.empty()) return true;
  if (cautious_jobs_ > 0 && !table.in_other_unique.empty()) return false;
  view_.split(table, change);
  const auto add = [&](const UniqueColumns& unique, const std::vector<Value>& row) {
    for (const std::size_t column : unique.columns) {
      if (!row[column].present()) return row[column].known();  // NULL equals nothing.
    }
    values_.push_back(hash_of(table, unique.columns, row, unique.id) + table.storage);
    return true;
  };
  return std::ranges::all_of(table.unique, [&](const UniqueColumns& unique) {
    if (!change.old_image.empty()) add(unique, view_.locating_values());
    return change.operation == Operation::kDelete || add(unique, view_.new_values());
  });
}

// True if the change has to wait for the table's sake.
bool Dependencies::claim_table(const TargetTable& table, std::vector<TableUse>& uses, bool exclusive, Job& job) {
  const std::uint64_t key = table.key_is_unique && !table.unique.empty() ? table.unique.front().id : 0;
  if (uses.empty() || uses.back().job != job.number) {
    follow_related(table, job);
    uses.push_back({job.number, key});
  }
  TableUse& own = uses.back();
  own.exclusive |= exclusive || own.key != key;
  bool late = own.late && (own.exclusive || table.reorder_policy >= ReorderPolicy::kKeepOrder);
  for (const TableUse& earlier : std::span{uses}.first(uses.size() - 1)) {
    if (!own.exclusive && !earlier.exclusive && earlier.key == key) continue;
    job.needs.insert(earlier.job);
    late = true;
  }
  return late;
}

// True if the change has to wait. Then so do the job's later changes with one of its values.
bool Dependencies::claim_values(bool late, Job& job) {
  for (const std::uint64_t value : values_) {
    if (!claims_.back().values.insert(value).second) {
      late |= late_values_.contains(value);
      continue;
    }
    // The latest will do, since that one waits for any before it.
    const auto earlier = std::find_if(claims_.rbegin() + 1, claims_.rend(),
                                      [&](const Claims& other) { return other.values.contains(value); });
    if (earlier == claims_.rend()) continue;
    job.needs.insert(earlier->job);
    late = true;
  }
  if (late) late_values_.insert(values_.begin(), values_.end());
  return late;
}

void Dependencies::follow_related(const TargetTable& table, Job& job) {
  for (const std::uint64_t storage : table.related) {
    const auto found = by_storage_.find(storage);
    if (found == by_storage_.end()) continue;
    for (const TableUse& use : found->second) {
      if (use.job != job.number) job.follows.insert(use.job);
    }
  }
}

}  // namespace redogate::replicat
