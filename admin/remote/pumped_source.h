// The source as another home may see it: after the TABLE statements of the extract, and then those of the pump.
//
// Its public methods are all that a peer can have done here. They take no SQL, and each applies the rules. To serve
// more of a SourceSnapshot, add a method here and to SourceCalls, and call it from FarSource.
#pragma once

#include <mutex>
#include <set>
#include <shared_mutex>

#include "admin/remote/remote_calls.h"
#include "admin/remote/sent_objects.h"
#include "extract/output/trail_router.h"

namespace redogate::admin {

class PumpedSource {
 public:
  using Spawn = std::function<void(std::uint32_t channel, std::function<void(Channel&)> work)>;

  // `spawn` runs `work` on a thread, which may outlive this object's channel; `warn` is called on any.
  PumpedSource(const Home& home, const PumpRoute& route, const Settings& of_extract, Spawn spawn,
               extract::SourceSnapshot::Tell warn);

  static void serve(const std::shared_ptr<PumpedSource>& source, Channel& channel);  // Until it is closed.

  const Environment& environment() const { return source_->environment(); }
  void wait_for_open_transactions() { source_->wait_for_open_transactions(warn_); }
  Lsn flush_log() { return source_->flush_log(); }
  std::vector<std::string> open_writers() { return source_->open_writers(); }

  std::pair<Snapshot, std::vector<extract::SourceTable>> take();
  void note_copy();
  Snapshot take_again();

  std::vector<Ddl> schema();
  std::vector<Ddl> definitions() { return sent().choose_definitions(taken().definitions()); }
  postgres::TextRows survey(postgres::Survey what, const std::vector<std::int64_t>& numbers);
  std::vector<SequenceValue> sequences(const std::optional<std::set<std::uint32_t>>& owners);
  std::vector<SequenceValue> exact_sequences();
  LargeObjectShare large_objects() const { return large_objects_; }
  std::vector<extract::ViewRefresh> view_refreshes();
  std::string change_mark(std::uint32_t table) { return source_->change_mark(sent().original_of(table)); }
  std::vector<std::string> pieces_of(std::uint32_t table, std::uint64_t pages);
  void open_reader(std::uint32_t channel);

 private:
  class Rules;

  const SentObjects& sent() const;         // Throws Malformed until a snapshot is taken.
  extract::SourceSnapshot& taken() const;  // Likewise.
  template <typename Kind>
  std::vector<Kind> through_rules(const std::vector<Kind>& changes);
  void serve_reader(Channel& channel);

  const Home& home_;
  const PumpRoute& route_;
  const Settings& of_extract_;
  Spawn spawn_;
  extract::SourceSnapshot::Tell warn_;
  std::weak_ptr<PumpedSource> self_;
  std::unique_ptr<extract::SourceSnapshot> source_;
  std::shared_mutex snapshot_mutex_;  // Readers share it.
  std::optional<SentObjects> sent_;
  LargeObjectShare large_objects_ = LargeObjectShare::kNone;
  std::set<std::string> surveyed_sequences_;  // The OIDs of those that a peer may ask about.
  std::mutex pieces_mutex_;
  std::set<std::string> pieces_{"", "false"};  // The only conditions that a peer may read with.
};

using SourceCalls =
    RemoteCalls<&PumpedSource::environment, &PumpedSource::wait_for_open_transactions, &PumpedSource::flush_log,
                &PumpedSource::open_writers, &PumpedSource::take, &PumpedSource::take_again, &PumpedSource::schema,
                &PumpedSource::sequences, &PumpedSource::exact_sequences, &PumpedSource::view_refreshes,
                &PumpedSource::change_mark, &PumpedSource::pieces_of, &PumpedSource::open_reader,
                &PumpedSource::definitions, &PumpedSource::survey, &PumpedSource::large_objects,
                &PumpedSource::note_copy>;

}  // namespace redogate::admin
