#include "replicat/targets/mysql/ddl_progress.h"

#include <fmt/core.h>

#include "common/base/crc32c.h"
#include "common/base/text.h"

namespace redogate::replicat::mysql {
namespace {

const std::string kPlaceNote;  // The others have their tables' names.

std::string start_of_place(Csn checkpoint, Csn transaction) {
  return fmt::format("{} {} ", to_string(checkpoint), to_string(transaction));
}

}  // namespace

DdlProgress::DdlProgress(Client& client, const CheckpointKey& key, const CheckpointTables& tables)
    : client_{client},
      notes_{sql_name(tables.notes)},
      scope_{literal(key.scope() + " ddl")},
      lock_{fmt::format("'redogate {:08x}'", crc32c(notes_ + scope_))} {}

void DdlProgress::wait_for_lock() {
  if (client_.query(fmt::format("SELECT get_lock({}, 20)", lock_)).at(0).at(0) != "1")
    throw Error{Code::kTargetBusy, "the target is still at the DDL of an earlier run", ""};
}

void DdlProgress::load(Csn checkpoint) {
  wait_for_lock();
  client_.execute(fmt::format("DO release_lock({})", lock_));
  checkpoint_ = checkpoint;
  stored_.clear();
  for (const auto& row : client_.query(fmt::format("SELECT name, value FROM {} WHERE scope = {}", notes_, scope_)))
    stored_[row[0]] = row[1];
}

std::uint64_t DdlProgress::record_reached_in(Csn transaction) const {
  const auto place = stored_.find(kPlaceNote);
  if (place == stored_.end()) return 0;
  const std::string start = start_of_place(checkpoint_, transaction);
  return place->second.starts_with(start) ? std::stoull(place->second.substr(start.size())) : 0;
}

void DdlProgress::reach_record(Csn checkpoint, Csn transaction, std::uint64_t number) {
  checkpoint_ = checkpoint;
  place_ = start_of_place(checkpoint, transaction) + std::to_string(number);
}

// Rows move the counter.
std::string DdlProgress::digest_of(const TableName& table) {
  std::string text = client_.show_create(table).value_or("");
  if (const std::size_t counter = text.find(" AUTO_INCREMENT=", text.rfind("\n) ENGINE="));
      counter != std::string::npos)
    text.erase(counter, text.find(' ', counter + 1) - counter);
  return fmt::format("{} {:08x}", text.size(), crc32c(text));
}

bool DdlProgress::has_run_on(const TableName& table) {
  const auto before = stored_.find(to_string(table));
  return before != stored_.end() && stored_.at(kPlaceNote) == place_ && before->second != digest_of(table);
}

void DdlProgress::run_on(const TableName& table, const std::function<void()>& commit,
                         const std::function<void()>& run) {
  const auto store = [&](Notes notes) {
    if (place_.empty()) return;  // A first copy repeats its DDL in its own way.
    Names rows;
    for (const auto& [name, value] : notes)
      rows.push_back(fmt::format("({}, {}, {})", scope_, literal(name), literal(value)));
    client_.execute(
        fmt::format("DELETE FROM {0} WHERE scope = {1}; INSERT INTO {0} VALUES {2}", notes_, scope_, join(rows, ", ")));
    stored_ = std::move(notes);
  };
  Notes without = !stored_.empty() && stored_.at(kPlaceNote) == place_ ? stored_ : Notes{{kPlaceNote, place_}};
  without.erase(to_string(table));
  Notes with = without;
  with[to_string(table)] = digest_of(table);
  wait_for_lock();
  store(std::move(with));
  commit();
  const std::string release = fmt::format("DO release_lock({})", lock_);
  try {
    run();
  } catch (const Refusal&) {
    // The operator may now alter the table, which must not pass for this statement.
    client_.execute("BEGIN");
    store(std::move(without));
    client_.execute("COMMIT; " + release);
    throw;
  }
  client_.execute(release);
}

void DdlProgress::forget() {
  if (!std::exchange(stored_, {}).empty())
    client_.execute(fmt::format("DELETE FROM {} WHERE scope = {}", notes_, scope_));
}

}  // namespace redogate::replicat::mysql
