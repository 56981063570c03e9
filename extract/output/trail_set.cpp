#include "extract/output/trail_set.h"

#include "common/daemon/published_tables.h"

namespace redogate::extract {

TrailSet::TrailSet(FileSystem& files, const Home& home, const std::vector<TrailBinding>& bindings) {
  for (const TrailBinding& binding : bindings) {
    writers_.emplace_back(files, paths_.emplace_back(home.resolve(binding.name)), binding.durable,
                          trail::Writer::Sizes{.file_bytes = binding.file_bytes});
  }
}

std::vector<TrailRouter::Output> TrailSet::outputs() {
  std::vector<TrailRouter::Output> outputs;
  outputs.reserve(size());
  for (trail::Writer& writer : writers_) outputs.push_back({&writer, writer.flush().last_commit});
  return outputs;
}

Csn TrailSet::flush() {
  Csn last;
  for (trail::Writer& writer : writers_) last = std::max(last, writer.flush().last_commit);
  return last;
}

Csn TrailSet::last_in_all() {
  Csn last = flush();
  for (trail::Writer& writer : writers_) last = std::min(last, writer.flush().last_commit);
  return last;
}

std::uint64_t TrailSet::sum_of_offsets() {
  std::uint64_t sum = 0;
  for (trail::Writer& writer : writers_) sum += writer.flush().end.offset;
  return sum;
}

void TrailSet::note_ends(std::vector<TrailBinding>& bindings) {
  for (std::size_t index = 0; index < size(); ++index) bindings[index].durable = writers_[index].flush();
}

bool TrailSet::has_newer_file_than(const std::vector<TrailBinding>& bindings) {
  for (std::size_t index = 0; index < size(); ++index) {
    if (writers_[index].flush().end.sequence > bindings[index].durable.end.sequence) return true;
  }
  return false;
}

void TrailSet::write_heartbeat(const Heartbeat& heartbeat) {
  for (trail::Writer& writer : writers_) writer.write_heartbeat(heartbeat);
}

void TrailSet::sync() const {
  for (const trail::Writer& writer : writers_) writer.sync();
}

void publish_trail_tables(const Home& home, const Settings& settings, const Environment& environment, std::size_t trail,
                          std::uint64_t trail_id, const std::vector<TablePointer>& captured) {
  std::vector<TablePointer> tables;
  for (const TablePointer& table : captured) {
    const TableRule* rule = rule_in_trail(settings.extract.tables, trail, *table);
    if (rule == nullptr) continue;
    try {
      const TablePointer changed = TrailTable{*rule, table, environment}.changed;
      tables.push_back(changed ? changed : table);
    } catch (const Error&) {
      continue;  // DDL has left a rule unfit for the table, which its next change will say.
    }
  }
  publish_tables(home, trail_id, tables, settings.ddl.filter.given);
}

}  // namespace redogate::extract
