// What a group's parameter file says, typed and with defaults filled in.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/bytes.h"
#include "common/base/clock.h"
#include "common/mapping/name_pattern.h"
#include "common/postgres/login.h"

namespace redogate {

enum class GroupKind { kExtract, kReplicat };

constexpr std::string_view to_string(GroupKind kind) { return kind == GroupKind::kExtract ? "EXTRACT" : "REPLICAT"; }

struct TableSelection {
  std::vector<TablePattern> included;
  std::vector<TablePattern> excluded;  // These win, whatever the order.
};

struct LogSettings {
  std::string online_folder;  // Empty to ask the server where pg_wal is.
  std::vector<std::string> archives;
  bool archives_only = false;
  bool stream = false;
  bool retention = false;
};

struct CacheSettings {
  std::uint64_t memory_bytes = 256 * kMiB;
  std::string folder = "dirtmp";
  std::optional<std::uint64_t> disk_bytes;
};

struct BoundedRecoverySettings {
  bool enabled = true;
  Duration interval = std::chrono::hours{4};
  std::string folder = "BR";  // Each group has its own below it.
};

struct LongTransactionSettings {
  Duration age = std::chrono::hours{1};
  Duration check_interval = std::chrono::minutes{5};
};

struct ExtractSettings {
  std::string trail;
  TableSelection tables;
  LogSettings log;
  CacheSettings cache;
  BoundedRecoverySettings bounded_recovery;
  LongTransactionSettings long_transactions;
};

// The toggles of a replicat, as they stand for one MAP.
struct CollisionPolicy {
  bool handle_collisions = false;
  bool insert_missing_updates = false;
};

struct MapRule {
  TablePattern source;
  TablePattern target;
  CollisionPolicy policy;
};

struct DiscardSettings {
  std::string path;  // Empty for dirrpt/GROUP.dsc.
  bool purge = false;
  std::uint64_t most_bytes = 50 * kMiB;
};

struct ReplicatSettings {
  std::vector<MapRule> maps;
  std::vector<TablePattern> excluded;
  DiscardSettings discards;
  bool batch_sql = true;
  std::optional<std::uint64_t> group_operations;  // If not set, groups grow with the backlog.
};

inline constexpr std::string_view kSqlitePrefix = "sqlite:";  // Of a TARGETDB.

struct Settings {
  GroupKind kind = GroupKind::kExtract;
  std::string group;
  postgres::Login login;  // SOURCEDB or TARGETDB.
  ExtractSettings extract;
  ReplicatSettings replicat;
  bool check_only = false;
  std::vector<std::string> echo;  // The statements as read, for the report; without credentials.
  std::vector<std::string> warnings;
};

}  // namespace redogate
