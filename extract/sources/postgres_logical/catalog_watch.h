// Gets by SQL what the slot does not send: the catalogs, the rows of new and stale tables, and the sequences. All of it
// is given a mark in the log, and enters the trail there.
//
// Why a copied table misses no change, and gets none twice. It is published first. Then its writers are locked out for
// a moment, in which a snapshot is taken and the mark commits. So each of its changes either commits before the mark
// and is in the copy, or commits after the mark and comes through the slot.
#pragma once

#include "extract/sources/postgres_logical/capture/player.h"
#include "extract/sources/postgres_logical/server/catalog_reader.h"
#include "extract/sources/postgres_logical/server/sequences.h"
#include "extract/sources/postgres_wal/log/source_server.h"
#include "extract/sources/source.h"

namespace redogate::extract::logical {

class CatalogWatch {
 public:
  struct Context {
    Daemon& daemon;
    SourceServer& server;
    const OwnObjects& objects;
    SchemaTracker& schema;
    OpenTransactions& open;
    const SequenceStates& sequences;  // As the trail has them.
    bool follows_sequences;
  };

  explicit CatalogWatch(const Context& context) : context_{context} {}

  bool has_read() const { return !accepted_.empty(); }
  bool shows(std::uint64_t xid) const { return has_read() && shown_.shows(xid, {}); }
  std::uint64_t readings_taken() const { return readings_taken_; }  // Each needs a checkpoint before it is used.

  // For a transaction that no reading shows yet. It does nothing if it was called a moment ago.
  void catch_up();
  Instant next_catch_up() const { return next_catch_up_; }
  // Once a second. `end` is where the source's log ended just before.
  void poll(Lsn end);
  Instant next_poll() const { return next_poll_; }
  void look_at_sequences();  // Most calls of nextval() write nothing to the log.
  void poll_soon() { next_poll_ = std::min(next_poll_, next_catch_up_); }

  const Mark* mark_for(std::uint64_t xid) const { return mark_ && mark_->xid == xid ? &*mark_ : nullptr; }
  void pass_mark();
  void forget();  // When the stream begins again.

  // While the schema is whole, no DDL is missing from before the first, and no value of a sequence from before the
  // second.
  Lsn catalogs_proven() const { return catalogs_proven_; }
  Lsn all_proven() const { return all_proven_; }
  const std::optional<Error>& trouble() const { return trouble_; }

 private:
  bool trying(const std::function<void()>& work);
  Glance glance();
  Reading read(const std::string& snapshot, Glance& seen, bool with_mark);
  void look_at_catalogs(bool may_accept, bool is_needed);
  bool align_publications(const Reading& reading, const Glance& seen);
  void accept(Reading reading, const Glance& seen, bool is_needed);
  void copy_tables(std::set<Oid> tables);
  void drop_mark();
  void prove(Lsn end);

  Context context_;
  std::optional<postgres::Connection> marker_;  // For a mark while the other has a snapshot.
  std::uint64_t prepared_on_connection_ = 0;
  std::string accepted_;  // The fingerprints of the catalogs as the schema has them,
  std::string aligned_;   // and as the publications fit them.
  Snapshot shown_;
  std::map<Oid, std::string> formulas_;
  NamedSequences sequences_;
  std::optional<Mark> mark_;
  std::uint64_t readings_taken_ = 0;
  Lsn catalogs_proven_;
  Lsn all_proven_;
  Duration glance_time_{};
  Instant next_catch_up_{};
  Instant next_poll_{};
  Instant next_copy_{};
  std::optional<Error> trouble_;
  std::optional<Error> refusal_;
  Instant refused_since_{};
  std::set<std::string> warned_;
};

}  // namespace redogate::extract::logical
