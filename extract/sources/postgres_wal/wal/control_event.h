// The records, other than rows, that capture acts on.
#pragma once

#include <variant>

#include "common/base/clock.h"
#include "extract/sources/postgres_wal/wal/record.h"

namespace redogate::extract {

// The commit or abort of a top-level transaction, prepared or not; or the abort of a subtransaction.
struct TransactionEnd {
  bool committed = false;
  Xid xid = Xid::kNone;
  Timestamp time{};
  Oid database = 0;  // Of a commit.
  Bytes subtransactions{};
  Bytes dropped_files{};
  std::optional<Lsn> origin_position{};
  bool names_database = false;  // Every commit does, under wal_level = logical.

  std::size_t subtransaction_count() const { return subtransactions.size() / sizeof(Xid); }
  Xid subtransaction(std::size_t index) const {
    return Xid{load<std::uint32_t>(subtransactions.data() + index * sizeof(Xid))};
  }
  std::size_t dropped_file_count() const { return dropped_files.size() / FileLocator::kBytes; }
  FileLocator dropped_file(std::size_t index) const {
    return FileLocator::load_from(dropped_files.data() + index * FileLocator::kBytes);
  }
};

struct TransactionPrepared {
  Xid xid;
};

// After `redo`, the first change to any page brings the page's image.
struct ServerCheckpoint {
  Lsn redo;
  bool after_restart;  // Written at a shutdown or after recovery: only prepared transactions are open.
  Xid next_xid;        // It and all later ones began after `redo`.
};

struct ServerPromoted {};

// Every transaction before `xid` has ended, even if a crash left it without an abort record.
struct OldestRunning {
  Xid xid;
  Xid next_xid;  // It and all later ones begin after this record.
};

// From here on the WAL lacks what capture needs.
struct SettingLowered {
  std::string_view name;
  std::string_view needed_value;
};

// Dropped, or moved to another tablespace.
struct DatabaseRemoved {
  Oid database;
};

// No number beyond `value` has been handed out.
struct SequenceLogged {
  FileLocator file;
  std::int64_t value;
  bool is_called;
};

// Where the catalogs that all databases share are from now on.
struct SharedFilesMapped {
  Oid tablespace;
  Bytes pairs;  // Each a RelMapping: a catalog's OID, and its filenode.
};

// A replicat says where its transaction comes from.
struct OriginsNoted {
  Oid database;
  Bytes origins;
};

struct TablesLocked {
  Bytes locks;  // ACCESS EXCLUSIVE locks, each an xl_standby_lock: an xid, a database and a table.
};

using ControlEvent =
    std::variant<std::monostate, TransactionEnd, TransactionPrepared, ServerCheckpoint, ServerPromoted, OldestRunning,
                 SettingLowered, DatabaseRemoved, SequenceLogged, SharedFilesMapped, OriginsNoted, TablesLocked>;

ControlEvent parse_control_event(const Record& record, const WalVersion& version);  // Throws Malformed.

}  // namespace redogate::extract
