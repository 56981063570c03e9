// A target is a checkpoint and a transaction. What else it can do, it offers as capabilities, and callers ask for
// those, never for its kind. A target turns changes into statements or messages; what they mean is decided above it.
//
// An Error with Code::kConnectionLost, kTargetBusy or kDiskFull says to wait, and then open the target again.
// One with kTargetExhausted says to roll back, and try a smaller transaction.
#pragma once

#include "common/base/error.h"
#include "common/params/settings.h"
#include "replicat/checkpoint/checkpoint_key.h"
#include "replicat/targets/interface/event_sink.h"
#include "replicat/targets/interface/note_store.h"
#include "replicat/targets/interface/object_stores.h"
#include "replicat/targets/interface/parallel_writers.h"
#include "replicat/targets/interface/refusal.h"
#include "replicat/targets/interface/sql_session.h"

namespace redogate::replicat {

struct FeedDialects;
class SchemaInspector;

class Target {
 public:
  virtual ~Target() = default;

  virtual std::string description() const = 0;
  // While idle: a target that has crashed may have lost its last commits, and only a new connection shows that.
  virtual void check_connection() = 0;

  virtual const CheckpointKey& key() const = 0;
  // The last transaction applied; nothing if there is no row. It waits for a commit that is under way.
  virtual std::optional<Csn> read_checkpoint() = 0;
  virtual void create_checkpoint() = 0;
  virtual void remove_checkpoint() = 0;

  // The transaction moves the checkpoint from `from` to `last`, and fails if another writer has moved it.
  virtual void begin(Csn from, const Transaction& last) = 0;
  virtual void note_origins(Bytes /*origins*/) {}  // They go into the target's log with the next commit.
  // It may throw Refusal. A crash of the target may lose a commit, with its checkpoint, until make_durable() returns.
  virtual void commit() = 0;
  virtual void make_durable() = 0;
  virtual void roll_back() = 0;
  // A failover may lose even durable commits, until the target's standbys have them. Both are used between
  // transactions.
  virtual void mark_log() {}
  virtual bool standbys_have_mark() { return true; }
  virtual bool is_exhausted_by_others() { return false; }  // With no transaction open.

  virtual TableCatalog& tables() = 0;
  virtual NoteStore& notes() = 0;
  virtual Inspector& inspector() = 0;

  // Its capabilities: null for what it cannot do. It has either rows or events, and SQL if it has rows.
  virtual RowStore* rows() { return nullptr; }
  virtual EventSink* events() { return nullptr; }
  virtual SqlSession* sql() { return nullptr; }
  virtual DdlRunner* ddl() { return nullptr; }
  virtual SchemaInspector* schema() { return nullptr; }
  virtual TableMaker* table_maker() { return nullptr; }
  virtual ViewRefresher* view_refresher() { return nullptr; }
  virtual SequenceStore* sequences() { return nullptr; }
  virtual LargeObjectStore* large_objects() { return nullptr; }
  virtual ParallelWriters* parallel_writers() { return nullptr; }
  virtual const FeedDialects* feeds() { return nullptr; }  // Change tables and materialized views.

  // For a caller that has already turned away a target with events.
  RowStore& expect_rows() {
    RowStore* const store = rows();
    invariant(store != nullptr, "only a target with rows is asked for them");
    return *store;
  }
  SqlSession& expect_sql() {
    SqlSession* const session = sql();
    invariant(session != nullptr, "only a target with SQL is sent statements");
    return *session;
  }
};

}  // namespace redogate::replicat
