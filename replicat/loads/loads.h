// Which tables INSTANTIATE has copied under which snapshot, and so which of the trail's changes they still need.
// The target keeps this, as notes of the replicat's checkpoint.
//
// While a table is being copied the replicat leaves it out. Afterwards it reads the trail again, from where it stood
// when the copy began, for that table alone.
#pragma once

#include "common/change/snapshot.h"
#include "common/trail/format.h"
#include "replicat/apply/router.h"
#include "replicat/targets/interface/target.h"

namespace redogate::replicat {

inline constexpr std::uint32_t kLargeObjectsId = 2613;  // They count as a table, with their catalog's id.

struct Loads {
  enum class State : std::uint8_t { kCopying, kCopied, kFlowing };

  // One snapshot.
  struct Run {
    State state = State::kCopying;
    bool is_whole = false;  // It also stands for what has no entry of its own, such as a type or a dropped table.
    Csn from{};
    Snapshot snapshot{};
    bool owes_ddl = false;  // The target's tables have not yet had all the DDL that the snapshot shows.
  };
  struct Table {
    std::uint64_t run = 0;
    bool is_copied = false;
    std::vector<TableName> created{};  // On the target, until they have their foreign keys.
  };

  static Loads read(Target& target, const CheckpointKey& key);
  static Notes notes_of(std::uint64_t number, const Run& run);
  static Notes::value_type note_of(std::uint32_t id, const Table& table);

  // Whether a change is to be applied: as the trail flows, or in the catching up of one run.
  bool wants(std::uint32_t table, const Transaction& transaction, std::optional<std::uint64_t> catching_up = {}) const;
  bool wants(const ObjectChange& change, const Transaction& transaction) const;  // As the trail flows.
  // Whether the replicat has to wait before this DDL, since it bears on tables that are being copied.
  bool holds_up(const Ddl& ddl, const Transaction& transaction, bool copy_is_running) const;
  bool is_copying(std::uint32_t table) const;
  bool has_run(State state) const;
  const Run* run_of(std::uint32_t table) const {
    const auto found = tables.find(table);
    return found == tables.end() ? nullptr : &runs.at(found->second.run);
  }

  std::map<std::uint64_t, Run> runs;
  std::map<std::uint32_t, Table> tables;
};

// Of a first copy's lock and discard file.
inline std::string name_of_load(const std::string& replicat) { return replicat + "-load"; }

Error unfinished_load_error(const std::string& replicat);

std::uint32_t table_of(const ObjectChange& change);  // 0 if it is of none.

// For a load that replaces earlier rows, in a transaction. Those who read events are told of a TRUNCATE.
void empty_tables(Target& target, std::span<TargetTable* const> tables);

// SPECIALRUN's notes are for any replicat of that source.
SpecialLoads read_special_loads(Target& target, const trail::Identity& source);
void write_special_loads(Target& target, const trail::Identity& source, const SpecialLoads& loads);

}  // namespace redogate::replicat
