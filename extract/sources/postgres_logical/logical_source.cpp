#include "extract/sources/postgres_logical/logical_source.h"

#include <fmt/core.h>

#include <thread>

#include "common/base/activity.h"
#include "common/base/secrecy.h"
#include "common/base/tcp_watch.h"
#include "common/base/text.h"
#include "common/daemon/log.h"
#include "common/daemon/outage.h"
#include "common/daemon/patient_file_system.h"
#include "common/postgres/tables.h"
#include "extract/sources/postgres_logical/server/slot.h"
#include "extract/sources/postgres_wal/catalog_asker.h"
#include "extract/sources/postgres_wal/dictionary/extensions.h"
#include "extract/sources/postgres_wal/recovery/continuity.h"
#include "extract/sources/postgres_wal/recovery/copy_mark.h"
#include "extract/sources/postgres_wal/setup/table_checks.h"

namespace redogate::extract::logical {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestTurn = 25ms;
constexpr std::uint64_t kMessagesBetweenLooksAtClock = 256;
// The sender makes a system call for each message. That costs it more if it has to wake us, and least if our socket is
// full, since its kernel then gathers the messages. So a busy stream is read in bursts, and a backlog in large ones.
constexpr std::uint64_t kMessagesOfBurst = 32;
constexpr Duration kPauseAfterBurst = 1ms;
constexpr Duration kPauseInBacklog = 20ms;
constexpr Duration kPauseOnUnixSocket = 400us;  // It gathers nothing, and is full after a few hundred messages.
constexpr Duration kAgeOfBacklog = 500ms;
constexpr Duration kLongestWaitForServer = 1s;
constexpr Duration kPatienceWithCatalogs = 10s;

bool is_text_only(const ColumnDefinition& column) {
  return column.type == ValueType::kOutputText && column.shape.back().kind != TypeKind::kEnum;
}

}  // namespace

LogicalSource::LogicalSource(const SourceContext& context, LogicalState state)
    : context_{context},
      settings_{context.daemon.settings()},
      state_{std::move(state)},
      start_{state_.position, std::nullopt},
      objects_{expect_own_objects(context.daemon.home(), settings_)},
      last_in_trails_{context.host.last_commit().lsn},
      server_{settings_.database.login, "redogate-extract " + settings_.group, state_.source, context.daemon.stop()},
      open_{context.spill, {settings_.extract.cache.memory_bytes, settings_.extract.cache.disk_bytes}},
      output_{context.sink, context.daemon.reporter().statistics()},
      schema_{schema_of(state_), settings_, output_, catalog_asker(context.daemon, server_, true)},
      player_{{context.files, settings_, output_, schema_, state_.sequences,
               [this](const auto&... question) { return ask_values(question...); }, context.last_in_all_trails.lsn,
               last_in_trails_},
              context.filter},
      collector_{open_, [this](const SentTable& table) { note_table(table); }},
      watch_{{context.daemon, server_, objects_, schema_, open_, state_.sequences, player_.lets_sequences_pass()}},
      stored_version_{secrecy::is_on() ? UINT64_MAX : schema_.version()},
      durable_{state_.place_of(state_.position)} {
  server_.note_timeline(state_.position.timeline);
  context.host.sync_earlier_checkpoints();
  for (const TablePointer& table : captured_tables()) needs_text_ |= std::ranges::any_of(table->columns, is_text_only);
}

Source::Look LogicalSource::look() {
  if (!stream_) begin_stream();
  if (context_.daemon.once() && !goal_) goal_ = server_.ask_flushed();
  asked_end_.reset();
  if (context_.host.is_asked_for_log_end()) {
    watch_.look_at_sequences();
    asked_end_ = server_.ask_flushed();
    watch_.poll_soon();
  }
  return Look::kReady;
}

void LogicalSource::begin_stream() {
  postgres::Connection& connection = server_.connection();
  if (server_.role().is_standby)
    throw Error{Code::kConnectionLost, connection.description() + " is a standby", "Point SOURCEDB at the primary."};
  if (const auto error = synchronous_standby_error(connection)) throw Error{*error};
  check_tables_once();
  free_slot(connection, objects_, settings_.group);
  check_slot(connection, objects_, settings_.group, durable_.lsn);
  postgres::ReplicationStream stream = connect_for_decoding(settings_, connection, context_.daemon.stop());
  check_history(stream);
  std::vector<std::string> names = objects_.publications();
  for (std::string& name : names) name = enclose(name, '"');
  is_binary_ = !needs_text_;
  stream.start_logical(
      objects_.slot(), state_.position.lsn,
      fmt::format("proto_version '2', publication_names {}, binary '{}', streaming '{}', messages 'on'",
                  enclose(join(names, ","), '\''), is_binary_, takes_pieces_));
  confirmed_ = check_slot(connection, objects_, settings_.group, durable_.lsn);  // Now that no one else can move it.
  stream_.emplace(std::move(stream));
}

void LogicalSource::check_history(postgres::ReplicationStream& stream) {
  const std::uint32_t timeline = stream.identify().timeline;
  history_ = timeline == 1 ? TimelineHistory{}
                           : TimelineHistory::parse(timeline, stream.timeline_history(timeline), "the source");
  check_copy_is_part_of(history_, context_.daemon.home(), settings_.group);
  for (const SourceHost::TrailEnd& end : context_.host.trail_ends())
    check_trail_is_part_of(history_, context_.files, end.trail, end.last_commit);
  const Lsn end = std::min(history_.end_of(state_.position.timeline).value_or(Lsn{}), server_.ask_flushed());
  if (end >= std::max(state_.position.lsn, last_in_trails_)) return;
  throw Error{Code::kLogDiverged,
              fmt::format("the source has its log of timeline {} only up to LSN {}, and the extract has read further",
                          state_.position.timeline, to_string(end)),
              how_to_begin_afresh(settings_.group)};
}

void LogicalSource::check_tables_once() {
  if (tables_checked_) return;
  const auto is_known = [&](const TableName& name) {
    return context_.daemon.reporter().statistics().during(Period::kTotal).contains({name, name}) ||
           postgres::has_table(server_.connection(), name);
  };
  check_tables_of_run(schema_.dictionary(), settings_.extract.tables, is_known);
  tables_checked_ = true;
}

void LogicalSource::note_table(const SentTable& table) {
  const auto is_users = [](const SentColumn& column) { return column.type >= kFirstUserOid; };
  const auto is_binary = [&](const SentColumn& column) {
    return comes_in_binary(schema_.dictionary(), column.type) ||
           comes_in_binary(schema_.latest().dictionary, column.type);
  };
  if (table.name.schema.starts_with(kDdlTriggerPrefix) || std::ranges::any_of(table.columns, is_users))
    watched_tables_.insert(table.oid);
  needs_text_ |= !std::ranges::all_of(table.columns, is_binary);
}

// This comes in the middle of a transaction, which cannot be taken up again.
postgres::Result LogicalSource::ask_values(const std::string& query, const std::vector<std::string>& parameters) {
  try {
    for (Outage outage{context_.daemon};;) {
      try {
        postgres::Result values = server_.connection().query(query, parameters, postgres::ResultFormat::kBinary);
        outage.end();
        return values;
      } catch (const Error& error) {
        const Error failure{Code::kSourceUnfit,
                            fmt::format("the source cannot compute a generated column: {}", error.cause()),
                            "If DDL has just changed it, start the extract again. Else leave it out with COLSEXCEPT."};
        if (error.code() != Code::kConnectionLost) throw Error{failure};
        outage.wait(Error{Code::kSourceUnfit, failure.cause(), error.next_step()});
      }
    }
  } catch (const StopRequested&) {
    throw StoppedMidway{};
  }
}

void LogicalSource::forget_look() {
  stream_.reset();
  waiting_.reset();
  collector_.forget_all();
  watch_.forget();
}

Source::Reading LogicalSource::read_some() {
  const Lsn before = state_.position.lsn;
  bool has_more = work();
  const auto is_short_of = [&](const std::optional<Lsn>& end) { return end && complete_ < *end; };
  for (const Instant deadline = steady_clock() + kLongestWaitForServer;
       is_short_of(asked_end_) && !has_more && !waits_for_checkpoint() && steady_clock() < deadline; has_more = work())
    wait_until_readable({stream_.value().fd()}, 5ms);
  open_.share_memory_with(schema_.dictionary().memory_bytes() * (schema_.state().ahead ? 2 : 1));
  return {.has_more = has_more && (!goal_ || is_short_of(goal_)),
          .has_advanced = state_.position.lsn != before,
          .is_at_end = !has_more && !waiting_ && watch_.has_read() && schema_.is_whole() && !is_short_of(asked_end_),
          .is_held_back = is_short_of(goal_)};
}

// False once it has to wait.
bool LogicalSource::work() {
  if (!stream_) begin_stream();
  poll_if_due();
  if (waits_for_checkpoint() || (waiting_ && !may_play(*waiting_))) return false;
  if (waiting_) play(std::exchange(waiting_, std::nullopt).value());
  std::uint64_t count = 0;
  std::uint64_t at_last_pause = 0;
  bool has_more = true;
  try {
    for (const Instant end = steady_clock() + kLongestTurn; has_more && stream_;) {
      const auto piece = stream_->receive_logical();
      const bool pauses = !piece && count - std::exchange(at_last_pause, count) >= kMessagesOfBurst;
      if (pauses) {
        const bool is_behind = wall_clock() - state_.time > kAgeOfBacklog;
        std::this_thread::sleep_for(!is_tcp(stream_->fd()) ? kPauseOnUnixSocket
                                    : is_behind            ? kPauseInBacklog
                                                           : kPauseAfterBurst);
      }
      has_more = piece ? take(*piece) : pauses;
      if ((!piece || ++count % kMessagesBetweenLooksAtClock == 0) && steady_clock() >= end) break;
    }
  } catch (const Malformed& malformed) {
    throw Error{Code::kWalDamaged,
                fmt::format("cannot read what slot {} has sent after LSN {}: {}", objects_.slot(),
                            to_string(state_.position.lsn), malformed.what()),
                "Keep the slot and report this."};
  }
  count_work(Activity::kDecode, count);
  advance(state_.position.lsn);
  return has_more;
}

void LogicalSource::poll_if_due() {
  if (steady_clock() < watch_.next_poll() || !is_past_trails() || waits_for_checkpoint()) return;
  const ActivityScope scope{Activity::kAskSource};
  const Timestamp asked_at = wall_clock();
  const Lsn end = server_.ask_flushed();
  clock_.note_end(end, asked_at);
  watch_.poll(end);
}

// False if a transaction has to wait.
bool LogicalSource::take(const postgres::ReplicationStream::Piece& piece) {
  if (piece.bytes.empty()) {
    advance(piece.start);
    return true;
  }
  std::optional<Commit> commit = collector_.take(piece.bytes);
  if ((needs_text_ && is_binary_) || collector_.has_piece_with_origin()) {
    takes_pieces_ &= !collector_.has_piece_with_origin();
    forget_look();  // The stream begins again with other options.
  } else if (commit && may_play(*commit)) {
    play(*commit);
  } else if (commit) {
    waiting_ = std::move(commit);
    waiting_since_ = steady_clock();
  }
  return !waiting_;
}

// An earlier run has decided on all up to the trails' end, and on the transaction that their last DDL came before.
bool LogicalSource::may_play(const Commit& commit) {
  if (commit.lsn <= successor(last_in_trails_)) return true;
  const OpenTransaction& open = *commit.open;
  const auto is_watched = [&](Oid table) { return watched_tables_.contains(table); };
  if (watch_.has_read() && !open.changes_catalogs && std::ranges::none_of(open.passed_over, is_watched)) return true;
  const std::uint64_t xid = widen(open.xid, state_.recent_xid);
  if (!watch_.shows(xid)) watch_.catch_up();
  return watch_.shows(xid) && !waits_for_checkpoint();
}

void LogicalSource::play(const Commit& commit) {
  state_.recent_xid = widen(commit.open->xid, state_.recent_xid);
  const Mark* mark = watch_.mark_for(state_.recent_xid);
  // For a transaction with an origin, the server sends the time that the writer gave.
  const Timestamp time =
      commit.origin_position ? std::clamp(commit.time, state_.time, std::max(state_.time, wall_clock())) : commit.time;
  player_.play({.csn = {history_.timeline_at(commit.lsn), commit.lsn},
                .xid = state_.recent_xid,
                .commit_time = time,
                .server_started = server_.started()},
               commit, mark);
  open_.remove(*commit.open);
  if (mark != nullptr) watch_.pass_mark();
  if (commit.asks_for_position && commit.end > watch_.all_proven()) watch_.poll_soon();
  state_.time = std::max(state_.time, time);
  advance(commit.end);
}

void LogicalSource::advance(Lsn position) {
  if (position > state_.position.lsn) state_.position = {history_.timeline_at({position.value - 1}), position};
  if (!schema_.is_whole()) return;
  complete_ = std::max(complete_, std::min(state_.position.lsn, watch_.all_proven()));
  clock_.note_read(std::min(state_.position.lsn, watch_.catalogs_proven()));
  if (state_.position.lsn <= watch_.catalogs_proven()) complete_time_ = state_.time;
}

Source::Wakeup LogicalSource::wakeup() {
  if (waits_for_checkpoint()) return {.timeout = 1s};
  Instant next = is_past_trails() ? watch_.next_poll() : steady_clock() + 1s;
  if (waiting_) next = std::min(next, watch_.next_catch_up());
  return {waiting_ || !stream_ ? -1 : stream_->fd(),
          stream_ ? std::max(std::chrono::ceil<Duration>(next - steady_clock()), Duration{}) : Duration{}};
}

std::optional<Error> LogicalSource::obstacle() const {
  const bool is_stuck = waiting_ ? steady_clock() - waiting_since_ > kPatienceWithCatalogs : goal_.has_value();
  return is_stuck ? watch_.trouble() : std::nullopt;
}

Source::Frozen LogicalSource::freeze(WithBr with_br) {
  invariant(with_br == WithBr::kNo, "a logical slot has no bounded recovery");
  if (std::exchange(stored_version_, schema_.version()) != stored_version_)
    state_.schema = stored_schema(schema_.state());
  frozen_position_ = state_.position;
  frozen_readings_ = watch_.readings_taken();
  LogicalState frozen = state_;
  frozen.time = status().time;
  return {[frozen = std::move(frozen)] { return encode_state(frozen); }, player_.filter()};
}

void LogicalSource::note_durable(const std::optional<BrSummary>& /*br*/) {
  durable_ = state_.place_of(frozen_position_);
  durable_readings_ = frozen_readings_;
}

void LogicalSource::tend() {
  if (!stream_) return;
  stream_->keep_alive();
  if (confirmed_ < durable_.lsn) stream_->confirm(confirmed_ = durable_.lsn);
}

// The server may drop what it has not read when the connection ends.
void LogicalSource::close() {
  try {
    tend();
    for (const Instant deadline = steady_clock() + kLongestWaitForServer;
         stream_ && steady_clock() < deadline &&
         check_slot(server_.connection(), objects_, settings_.group, durable_.lsn) < confirmed_;)
      std::this_thread::sleep_for(1ms);
  } catch (const Error& error) {
    if (error.code() != Code::kConnectionLost) throw;  // The next run moves the slot.
  }
}

Source::Status LogicalSource::status() const {
  return {.position = state_.position.lsn,
          .durable_position = durable_.lsn,
          .time = std::max(state_.time, clock_.proven()),
          .wants_checkpoint = frozen_readings_ != watch_.readings_taken(),
          .tables_version = schema_.dictionary().version(),
          .complete = complete_};
}

std::optional<Source::Completeness> LogicalSource::completeness() { return clock_.completeness(complete_time_, true); }

std::uint64_t LogicalSource::log_bytes_since(Lsn from) const {
  return state_.position.lsn - std::min(from, state_.position.lsn);
}

// Only the large ones, which come in pieces.
std::vector<TransactionReport> LogicalSource::report_transactions(AskOwners /*ask*/) {
  std::vector<TransactionReport> reports;
  for (const OpenTransaction* open : open_.oldest_first()) {
    if (open->began != Timestamp{}) reports.push_back({widen(open->xid, state_.recent_xid), open, open->began});
  }
  return reports;
}

void LogicalSource::add_override(OverrideAction /*action*/, Xid /*xid*/) {
  throw Error{Code::kCommand, "with TRANLOGOPTIONS LOGICAL the server keeps the open transactions",
              "Commit it or roll it back on the source."};
}

}  // namespace redogate::extract::logical
