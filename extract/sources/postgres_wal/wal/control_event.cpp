#include "extract/sources/postgres_wal/wal/control_event.h"

#include "common/base/byte_reader.h"
#include "common/change/origin.h"

namespace redogate::extract {
namespace {

constexpr std::uint8_t kShutdownCheckpoint = 0x00;    // XLOG_CHECKPOINT_SHUTDOWN
constexpr std::uint8_t kOnlineCheckpoint = 0x10;      // XLOG_CHECKPOINT_ONLINE
constexpr std::uint8_t kParameterChange = 0x60;       // XLOG_PARAMETER_CHANGE
constexpr std::uint8_t kFullPageWritesChange = 0x80;  // XLOG_FPW_CHANGE
constexpr std::uint8_t kEndOfRecovery = 0x90;         // XLOG_END_OF_RECOVERY
constexpr std::int32_t kLogicalWalLevel = 2;          // WAL_LEVEL_LOGICAL

constexpr std::uint8_t kTransactionOperationMask = 0x70;  // XLOG_XACT_OPMASK
constexpr std::uint8_t kCommit = 0x00;                    // XLOG_XACT_COMMIT
constexpr std::uint8_t kPrepare = 0x10;                   // XLOG_XACT_PREPARE
constexpr std::uint8_t kAbort = 0x20;                     // XLOG_XACT_ABORT
constexpr std::uint8_t kCommitPrepared = 0x30;            // XLOG_XACT_COMMIT_PREPARED
constexpr std::uint8_t kAbortPrepared = 0x40;             // XLOG_XACT_ABORT_PREPARED
constexpr std::uint8_t kHasParts = 0x80;                  // XLOG_XACT_HAS_INFO

constexpr std::uint32_t kDatabasePart = 0x001;           // XACT_XINFO_HAS_DBINFO
constexpr std::uint32_t kSubtransactionsPart = 0x002;    // XACT_XINFO_HAS_SUBXACTS
constexpr std::uint32_t kDroppedFilesPart = 0x004;       // XACT_XINFO_HAS_RELFILELOCATORS, or _RELFILENODES
constexpr std::uint32_t kInvalidationsPart = 0x008;      // XACT_XINFO_HAS_INVALS
constexpr std::uint32_t kPreparedXidPart = 0x010;        // XACT_XINFO_HAS_TWOPHASE
constexpr std::uint32_t kOriginPart = 0x020;             // XACT_XINFO_HAS_ORIGIN
constexpr std::uint32_t kPreparedNamePart = 0x080;       // XACT_XINFO_HAS_GID
constexpr std::uint32_t kDroppedStatisticsPart = 0x100;  // XACT_XINFO_HAS_DROPPED_STATS

constexpr std::uint8_t kExclusiveLocks = 0x00;       // XLOG_STANDBY_LOCK
constexpr std::uint8_t kRunningTransactions = 0x10;  // XLOG_RUNNING_XACTS

constexpr std::size_t kDatabasePartBytes = 8;   // xl_xact_dbinfo: dbId, then tsId.
constexpr std::size_t kInvalidationBytes = 16;  // SharedInvalidationMessage

// Where a field is in a record's main data.
constexpr std::size_t kPreparedXidOffset = 8;      // xl_xact_prepare.xid
constexpr std::size_t kRedoOffset = 0;             // CheckPoint.redo
constexpr std::size_t kFullPageWritesOffset = 16;  // CheckPoint.fullPageWrites
constexpr std::size_t kNextXidOffset = 24;         // CheckPoint.nextXid, whose low half comes first.
constexpr std::size_t kNextRunningOffset = 12;     // xl_running_xacts.nextXid
constexpr std::size_t kWalLevelOffset = 20;        // xl_parameter_change.wal_level
constexpr std::size_t kOldestRunningOffset = 16;   // xl_running_xacts.oldestRunningXid
constexpr std::size_t kDroppedDatabaseOffset = 0;  // xl_dbase_drop_rec.db_id

constexpr Duration kFarthestTime = std::chrono::years{10'000};  // Sums and differences of times must not overflow.

// xl_xact_commit or xl_xact_abort. xl_xact_xinfo says which parts follow.
TransactionEnd parse_end(const Record& record, const WalVersion& version, bool committed) {
  ByteReader data{record.main_data};
  TransactionEnd end{.committed = committed, .xid = record.xid};
  const Duration since_epoch{data.read<std::int64_t>("a transaction's time")};
  if (since_epoch > kFarthestTime || since_epoch < -kFarthestTime)
    throw Malformed{"a transaction's time is impossible"};
  end.time = kPostgresEpoch + since_epoch;
  const auto parts = (record.info & kHasParts) != 0 ? data.read<std::uint32_t>("a transaction's parts") : 0;
  const auto list = [&](std::uint32_t part, std::size_t item_bytes, const char* field) {
    return (parts & part) != 0 ? data.take(data.read<std::uint32_t>(field) * item_bytes, field) : Bytes{};
  };
  // The parts are in this order, which is not that of their bits.
  end.names_database = (parts & kDatabasePart) != 0;
  if (end.names_database) end.database = load<Oid>(data.take(kDatabasePartBytes, "a transaction's database").data());
  end.subtransactions = list(kSubtransactionsPart, sizeof(Xid), "the subtransactions");     // xl_xact_subxacts
  end.dropped_files = list(kDroppedFilesPart, FileLocator::kBytes, "the dropped files");    // xl_xact_relfilelocators
  list(kDroppedStatisticsPart, version.dropped_statistic_bytes, "the dropped statistics");  // xl_xact_stats_items
  list(kInvalidationsPart, kInvalidationBytes, "the invalidations");                        // xl_xact_invals
  // xl_xact_twophase and its name, then xl_xact_origin.
  if ((parts & kPreparedXidPart) != 0) end.xid = Xid{data.read<std::uint32_t>("the prepared xid")};
  if ((parts & kPreparedNamePart) != 0) data.skip(data.rest().find('\0') + 1, "the prepared name");
  if ((parts & kOriginPart) != 0) end.origin_position = Lsn{data.read<std::uint64_t>("the origin's position")};
  return end;
}

ControlEvent parse_transaction_event(const Record& record, const WalVersion& version) {
  switch (record.info & kTransactionOperationMask) {
    case kCommit:
    case kCommitPrepared: return parse_end(record, version, true);
    case kAbort:
    case kAbortPrepared: return parse_end(record, version, false);
    case kPrepare:
      return TransactionPrepared{Xid{read_at<std::uint32_t>(record.main_data, kPreparedXidOffset, "the prepared xid")}};
    default: return {};
  }
}

ControlEvent parse_server_event(int operation, Bytes data) {
  switch (operation) {
    case kShutdownCheckpoint:
    case kOnlineCheckpoint:
      if (read_at<std::uint8_t>(data, kFullPageWritesOffset, "full_page_writes") == 0)
        return SettingLowered{"full_page_writes", "on"};
      return ServerCheckpoint{Lsn{read_at<std::uint64_t>(data, kRedoOffset, "the redo point")},
                              operation == kShutdownCheckpoint,
                              Xid{read_at<std::uint32_t>(data, kNextXidOffset, "the next xid")}};
    case kParameterChange:
      if (read_at<std::int32_t>(data, kWalLevelOffset, "wal_level") < kLogicalWalLevel)
        return SettingLowered{"wal_level", "logical"};
      return {};
    case kFullPageWritesChange:
      if (read_at<std::uint8_t>(data, 0, "full_page_writes") == 0) return SettingLowered{"full_page_writes", "on"};
      return {};
    case kEndOfRecovery: return ServerPromoted{};
    default: return {};
  }
}

// xl_seq_rec, and then the sequence's whole tuple. An unlogged sequence logs only its init fork, which is passed over.
ControlEvent parse_sequence(const Record& record) {
  constexpr std::size_t kTupleHeader = 24;                                // HeapTupleHeaderData, aligned.
  constexpr std::size_t kLastValue = FileLocator::kBytes + kTupleHeader;  // FormData_pg_sequence_data.last_value
  constexpr std::size_t kIsCalled = kLastValue + 16;                      // FormData_pg_sequence_data.is_called
  if (record.blocks().empty() || !record.blocks().front().main_fork) return {};
  return SequenceLogged{record.blocks().front().file,
                        read_at<std::int64_t>(record.main_data, kLastValue, "a sequence's value"),
                        read_at<std::uint8_t>(record.main_data, kIsCalled, "a sequence's state") != 0};
}

// xl_relmap_update, and then a RelMapFile. Only the map of the shared catalogs, which has database 0, is of interest.
ControlEvent parse_relation_map(ByteReader data) {
  if (data.read<Oid>("a relation map's database") != 0) return {};
  const auto tablespace = data.read<Oid>("a relation map's tablespace");
  data.skip(8, "a relation map's size and magic");
  const std::size_t count = data.read<std::uint32_t>("a relation map's count");
  return SharedFilesMapped{tablespace, data.take(count * 2 * sizeof(Oid), "a relation map")};
}

// xl_logical_message. Its prefix ends with a zero byte.
ControlEvent parse_message(ByteReader data) {
  const auto database = data.read<Oid>("a message's database");
  const bool is_transactional = data.take(4, "a message's flag").front() != 0;
  const auto prefix_bytes = data.read<std::uint64_t>("a message's prefix");
  data.skip(8, "a message's size");
  const Bytes prefix = data.take(prefix_bytes, "a message's prefix");
  if (!is_transactional || prefix.substr(0, prefix.size() - 1) != kOriginsPrefix) return {};
  return OriginsNoted{database, data.rest()};
}

// xl_standby_locks
ControlEvent parse_locks(ByteReader data) {
  const std::size_t count = data.read<std::uint32_t>("a count of locks");
  return TablesLocked{data.take(count * 3 * sizeof(Oid), "the locks")};
}

}  // namespace

ControlEvent parse_control_event(const Record& record, const WalVersion& version) {
  const int operation = record.operation();
  switch (record.manager) {
    case ResourceManager::kTransaction: return parse_transaction_event(record, version);
    case ResourceManager::kXlog: return parse_server_event(operation, record.main_data);
    case ResourceManager::kSequence: return parse_sequence(record);
    case ResourceManager::kRelationMap: return parse_relation_map(ByteReader{record.main_data});
    case ResourceManager::kLogicalMessage: return parse_message(ByteReader{record.main_data});
    case ResourceManager::kStandby:
      if (operation == kExclusiveLocks) return parse_locks(ByteReader{record.main_data});
      if (operation != kRunningTransactions) return {};
      return OldestRunning{
          Xid{read_at<std::uint32_t>(record.main_data, kOldestRunningOffset, "the oldest running xid")},
          Xid{read_at<std::uint32_t>(record.main_data, kNextRunningOffset, "the next xid")}};
    case ResourceManager::kDatabase:
      if (operation != version.drop_database_operation) return {};
      return DatabaseRemoved{read_at<Oid>(record.main_data, kDroppedDatabaseOffset, "the dropped database")};
    default: return {};
  }
}

}  // namespace redogate::extract
