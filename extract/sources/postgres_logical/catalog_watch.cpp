#include "extract/sources/postgres_logical/catalog_watch.h"

#include <fmt/core.h>

#include "common/base/hold_up.h"
#include "common/base/text.h"
#include "common/daemon/log.h"
#include "extract/sources/postgres_logical/server/publications.h"
#include "extract/sources/postgres_wal/copy/copy_reader.h"

namespace redogate::extract::logical {
namespace {

using namespace std::chrono_literals;

constexpr Duration kPollInterval = 1s;
constexpr Duration kShortestPause = 20ms;
constexpr int kPausePerGlance = 20;  // So that looking takes a small share of one of the server's processors,
constexpr int kPausePerWork = 4;     // and reading and copying a fifth at most.
constexpr int kMostAlignments = 3;
constexpr Duration kTimeToMendTable = 5s;  // A key often comes a moment after its table.

std::uint64_t emit_mark(postgres::Connection& connection) {
  return static_cast<std::uint64_t>(
      connection.query("SELECT pg_current_xact_id(), pg_logical_emit_message(true, 'redogate', 'mark')").integer(0, 0));
}

// A lock was not to be had, or DDL has crossed the question.
bool may_pass(const Error& error) {
  const auto* refused = dynamic_cast<const postgres::SqlError*>(&error);
  if (refused == nullptr) return error.code() == Code::kLoad;
  const std::string& state = refused->sqlstate();
  return state.starts_with("40") || state == "55P03" || state == "57014" || state == "42P01" || state == "3F000" ||
         state == "XX000";
}

class CopiedRows final : public ChangeSink {
 public:
  CopiedRows(OpenTransactions& open, OpenTransaction& mark, const Signal& stop)
      : open_{open}, mark_{mark}, stop_{stop} {}

  void append(const Change& change, const TablePointer& /*owner*/) override {
    constexpr std::uint64_t kRowsBetweenWords = 10'000;
    row_.reset(kMiB);
    row_.put(change.table->source_id);
    row_.append(change.new_image);
    open_.append(mark_, QueuedMessage{MessageKind::kCopiedRow, row_.view()});
    if (++rows_ % kRowsBetweenWords != 0) return;
    if (stop_.raised()) throw StopRequested{};
    hold_up_.say(HoldUp::Kind::kAtWork, fmt::format("copying {}, at {} rows", to_string(change.table->name), rows_));
  }

 private:
  // A reader of a table gives nothing but rows.
  void begin(const Transaction& /*transaction*/) override {}
  void append(const ObjectChange& /*change*/) override {}
  void commit() override {}

  OpenTransactions& open_;
  OpenTransaction& mark_;
  const Signal& stop_;
  ByteBuffer row_;
  std::uint64_t rows_ = 0;
  HoldUp hold_up_;
};

}  // namespace

bool CatalogWatch::trying(const std::function<void()>& work) {
  const Instant began = steady_clock();
  try {
    work();
    trouble_.reset();
  } catch (const Error& error) {
    if (!may_pass(error)) throw;
    context_.server.connection().execute("ROLLBACK");
    const bool is_new = !trouble_;
    trouble_.emplace(Code::kCatalogsUnread, fmt::format("cannot follow a change of the schema yet: {}", error.cause()),
                     "If this lasts, end the transaction that keeps the table locked; pg_stat_activity has it.");
    if (is_new) log_warning(trouble_->code(), trouble_->what());
  }
  const Instant now = steady_clock();
  const auto work_time = std::min(std::chrono::duration_cast<Duration>(now - began), kPollInterval);
  next_catch_up_ = now + std::max({kShortestPause, kPausePerGlance * glance_time_, kPausePerWork * work_time});
  if (refusal_ && (context_.daemon.once() || now - refused_since_ > kTimeToMendTable)) throw Error{*refusal_};
  return !trouble_ && !refusal_;
}

Glance CatalogWatch::glance() {
  postgres::Connection& connection = context_.server.connection();
  if (std::exchange(prepared_on_connection_, context_.server.connections_made()) != prepared_on_connection_) {
    marker_.reset();
    connection.execute("SET jit = off; PREPARE glance AS " + glance_sql(connection) + "; EXECUTE glance");
  }
  const Instant began = steady_clock();
  const postgres::Result answer = context_.server.ask("EXECUTE glance");
  glance_time_ = std::chrono::duration_cast<Duration>(steady_clock() - began);
  return glance_in(answer);
}

Reading CatalogWatch::read(const std::string& snapshot, Glance& seen, bool with_mark) {
  postgres::Connection& connection = context_.server.connection();
  const Settings& settings = context_.daemon.settings();
  if (with_mark && (!marker_ || !marker_->is_open())) {
    marker_.emplace(connect_to_source(postgres::login_for_same_server(settings.database.login, connection),
                                      "redogate-extract " + settings.group, &context_.daemon.stop()));
  }
  connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ");
  if (!snapshot.empty()) connection.execute("SET TRANSACTION SNAPSHOT " + enclose(snapshot, '\''));
  connection.execute("SET LOCAL search_path = pg_catalog; SET LOCAL lock_timeout = '200ms'");
  seen = glance();
  const std::uint64_t mark = with_mark ? emit_mark(*marker_) : 0;
  check_publications(connection, context_.objects, settings.group);
  Reading reading = read_catalogs(connection, context_.server.identity(), context_.objects, formulas_);
  connection.execute("COMMIT");
  reading.mark = mark;
  formulas_ = reading.formulas;
  return reading;
}

// True if that has changed them.
bool CatalogWatch::align_publications(const Reading& reading, const Glance& seen) {
  postgres::Connection& connection = context_.server.connection();
  const Alignment alignment =
      plan_alignment(connection, reading, context_.objects, context_.daemon.settings(), seen.has_large_objects);
  for (const std::string& warning : alignment.findings.warnings) {
    if (warned_.insert(warning).second) log_warning(Code::kSourceWarning, warning);
  }
  if (!refusal_) refused_since_ = steady_clock();
  refusal_.reset();
  if (!alignment.findings.errors.empty())
    refusal_.emplace(Code::kSourceUnfit, join(alignment.findings.errors, " Also, "), "");
  if (!alignment.has_work()) aligned_ = seen.fingerprint;
  align(connection, alignment, context_.objects, true);
  return alignment.has_work();
}

// With a mark on its way, a later reading is only used if a transaction needs it. That keeps the windows small.
void CatalogWatch::look_at_catalogs(bool may_accept, bool is_needed) {
  Glance seen = glance();
  if (seen.fingerprint == accepted_) shown_ = seen.snapshot;
  const bool is_due = may_accept && (is_needed || seen.fingerprint != accepted_);
  if (!is_due && seen.fingerprint == aligned_ && !refusal_) return;
  for (int round = 1;; ++round) {
    Reading reading = read("", seen, may_accept);
    try {
      if (align_publications(reading, seen) && round < kMostAlignments) continue;
    } catch (const postgres::SqlError&) {  // Other tables need not wait for that one.
      if (may_accept) accept(std::move(reading), seen, false);
      throw;
    }
    if (may_accept) accept(std::move(reading), seen, is_needed);
    return;
  }
}

// After a restart, the mark of an earlier reading may be lost, and so are its rows.
void CatalogWatch::accept(Reading reading, const Glance& seen, bool is_needed) {
  SchemaTracker& schema = context_.schema;
  const std::uint64_t mark = reading.mark;
  if (schema.offer(std::move(reading), is_needed || (!has_read() && schema.state().ahead))) {
    drop_mark();
    mark_ = {mark};
    ++readings_taken_;
  }
  accepted_ = seen.fingerprint;
  shown_ = seen.snapshot;
  if (context_.follows_sequences)
    sequences_ = captured_sequences(schema.latest().dictionary, schema.latest_relations());
}

void CatalogWatch::copy_tables(std::set<Oid> tables) {
  const Settings& settings = context_.daemon.settings();
  postgres::Connection& connection = context_.server.connection();
  const Instant began = steady_clock();
  ExportedSnapshot snapshot{settings};
  begin_without_writers(connection, tables);
  snapshot.take_again();
  const std::uint64_t mark = emit_mark(connection);
  connection.execute("COMMIT");

  Glance seen;
  Reading reading = read(snapshot.exported_name(), seen, false);
  std::erase_if(tables, [&](Oid table) {
    const Publishing& publishing = reading.publishing_of(table);
    return publishing.version.empty() || publishing != context_.schema.latest().publishing_of(table);
  });
  snapshot.read_tables(&tables);
  OpenTransaction& queue = context_.open.begin(Xid{static_cast<std::uint32_t>(mark)}, {}, wall_clock());
  try {
    CopiedRows rows{context_.open, queue, context_.daemon.stop()};
    CopyReader reader{snapshot, CopyReader::IfLocked::kGiveUp};
    for (SourceTable table : snapshot.tables()) {
      table.pages = 0;  // For one piece.
      reader.read(table, snapshot.pieces_of(table, 1).front(), rows);
      reading.copied.insert(table.definition->source_id);
    }
  } catch (...) {
    context_.open.remove(queue);
    throw;
  }
  reading.mark = mark;
  accept(std::move(reading), seen, true);
  mark_.value().has_copied_rows = true;
  next_copy_ = steady_clock() + kPausePerWork * (steady_clock() - began);
}

void CatalogWatch::catch_up() {
  if (steady_clock() >= next_catch_up_) trying([&] { look_at_catalogs(true, false); });
}

void CatalogWatch::poll(Lsn end) {
  SchemaTracker& schema = context_.schema;
  const bool is_idle = has_read() && end == all_proven_ && shown_.running.empty() && schema.is_whole();
  const std::optional<std::uint64_t> earlier_mark = mark_ ? std::optional{mark_->xid} : std::nullopt;
  const bool is_current = is_idle || trying([&] {
                            look_at_catalogs(!mark_ || !schema.state().ahead, false);
                            if (mark_ || refusal_ || schema.is_whole() || steady_clock() < next_copy_) return;
                            std::set<Oid> tables = schema.tables_to_copy();
                            tables.empty() ? look_at_catalogs(true, true) : copy_tables(std::move(tables));
                          });
  next_poll_ = std::max(steady_clock() + kPollInterval, next_catch_up_);
  if (is_idle) look_at_sequences();
  if (is_idle || !is_current) return;
  if (schema.is_whole()) catalogs_proven_ = end;
  if (mark_ ? mark_->xid != earlier_mark : schema.is_whole()) prove(end);
}

void CatalogWatch::look_at_sequences() {
  if (has_read() && !mark_ && context_.schema.is_whole()) prove(all_proven_);
}

// There is no mark yet, or one from after `end`.
void CatalogWatch::prove(Lsn end) {
  auto [moved, missed] = read_sequences(context_.server.connection(), sequences_);
  if (missed) {
    end = all_proven_;
    trouble_.emplace(Code::kCatalogsUnread, fmt::format("cannot read sequence {} yet", to_string(*missed)),
                     "If this lasts, end the transaction that keeps it locked; pg_stat_activity has it.");
  }
  std::erase_if(moved, [&](const auto& entry) {
    const auto known = context_.sequences.find(entry.first);
    return known != context_.sequences.end() && known->second == entry.second;
  });
  if (!mark_ && moved.empty()) {
    all_proven_ = end;
    return;
  }
  if (!mark_) mark_ = {emit_mark(context_.server.connection())};
  mark_->sequences = std::move(moved);
  mark_->proves = end;
}

void CatalogWatch::pass_mark() {
  const Lsn proves = std::exchange(mark_, std::nullopt).value().proves;
  if (context_.schema.is_whole() && proves != Lsn{}) {
    all_proven_ = proves;
    catalogs_proven_ = std::max(catalogs_proven_, proves);
  } else {
    next_poll_ = std::min(next_poll_, next_copy_);
  }
}

void CatalogWatch::drop_mark() {
  if (OpenTransaction* rows = mark_ ? context_.open.find(Xid{static_cast<std::uint32_t>(mark_->xid)}) : nullptr;
      rows != nullptr && mark_->has_copied_rows)
    context_.open.remove(*rows);
  mark_.reset();
}

void CatalogWatch::forget() {
  mark_.reset();
  accepted_.clear();
  next_poll_ = next_catch_up_ = {};
}

}  // namespace redogate::extract::logical
