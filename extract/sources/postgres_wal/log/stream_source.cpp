#include "extract/sources/postgres_wal/log/stream_source.h"

#include <fmt/core.h>

#include <algorithm>

namespace redogate::extract {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kUndefinedFile = "58P01";  // ERRCODE_UNDEFINED_FILE

}  // namespace

StreamSource::StreamSource(FileSystem& files, SourceServer& server, const SourceIdentity& identity,
                           std::uint32_t first_timeline, SharedArchives archives)
    : server_{server},
      identity_{identity},
      first_timeline_{first_timeline},
      archive_{files, identity, {}, std::move(archives)},
      history_{first_timeline} {
  server_.leave_cluster_check_to_caller();
}

void StreamSource::connect() {
  streamed_timeline_ = 0;
  unread_ = {};
  stream_.reset();
  for_questions_.reset();
  timeline_checked_to_ = {};
  // The SQL connection finds the server and checks the database; a stream cannot.
  if (server_.ask("SHOW max_wal_senders").text(0, 0) == "0") {
    server_.check_settings();
    throw Error{Code::kSourceUnfit, "the source's max_wal_senders is 0, so it cannot stream",
                "Raise it and restart the server."};
  }
  postgres::ReplicationStream stream = server_.connect_for_replication();
  const auto server = stream.identify();
  check_same_cluster(server.system_id, identity_, "the server");
  if (server.timeline != history_.current()) {
    history_ = server.timeline <= first_timeline_
                   ? TimelineHistory{server.timeline}
                   : TimelineHistory::parse(server.timeline, stream.timeline_history(server.timeline),
                                            TimelineHistory::file_name(server.timeline));
  }
  begun_on_connection_ = server_.connections_made();
  stream_ = std::move(stream);
}

Lsn StreamSource::poll(Lsn position) {
  try {
    if (!stream_ || !stream_->is_open() || !server_.is_connected() ||
        begun_on_connection_ != server_.connections_made()) {
      connect();
    } else if (streamed_timeline_ != 0) {
      stream_->keep_alive();
      // After a segment switch the server sends the padding too, which the reader never asks for.
      while (unread_.empty() || unread_start_ + unread_.size() <= position) {
        if (!receive(false)) break;
      }
    }
    const Lsn end = server_.ask_flushed();
    if (server_.role().is_standby) check_timeline_of_standby(end);
    return end;
  } catch (const Error&) {
    stream_.reset();  // A server that shuts down would wait for it.
    for_questions_.reset();
    throw;
  }
}

// A standby changes timelines with no restart, and may have sent log of the old one from beyond the fork.
void StreamSource::check_timeline_of_standby(Lsn replayed) {
  if (replayed == timeline_checked_to_) return;
  if (!for_questions_) for_questions_ = server_.connect_for_replication();
  if (for_questions_->identify().timeline != history_.current())
    throw Error{Code::kConnectionLost, "the server has a new timeline", ""};
  timeline_checked_to_ = replayed;
}

std::size_t StreamSource::read(Lsn from, std::span<char> into) {
  // Once the server has been found to lack a segment, the archive is read for as long as it has the next.
  if (reading_archive_ && is_archived(from)) return archive_.read(history_, from, into);
  reading_archive_ = false;
  try {
    return read_from_stream(from, into);
  } catch (const postgres::SqlError& error) {
    stream_.reset();
    if (error.sqlstate() != kUndefinedFile) throw;
    reading_archive_ = is_archived(from);
    if (reading_archive_) return archive_.read(history_, from, into);
    throw archive_.missing("WAL segment " + segment_name(identity_, history_, from));
  } catch (const Error&) {
    stream_.reset();
    throw;
  }
}

std::size_t StreamSource::read_from_stream(Lsn from, std::span<char> into) {
  const std::uint32_t timeline = history_.timeline_at(from);
  const bool within_reach = from >= unread_start_ && from - unread_start_ <= identity_.segment_bytes;
  if (!stream_ || streamed_timeline_ != timeline || !within_reach) {
    const std::uint32_t known_timeline = history_.current();
    const std::uint64_t known_connection = begun_on_connection_;
    if (!stream_ || streamed_timeline_ != 0) connect();
    if (history_.current() != known_timeline) throw Error{Code::kConnectionLost, "the server has a new timeline", ""};
    if (begun_on_connection_ != known_connection)  // The end that poll() gave may be another server's.
      throw Error{Code::kConnectionLost, "the connection to the source was made anew", ""};
    stream_->start(timeline, from);
    streamed_timeline_ = timeline;
    unread_start_ = from;
  }
  while (from >= unread_start_ + unread_.size()) receive(true);
  // An old timeline's stream may run on past the point where the history leaves it.
  const std::size_t wanted = std::min<std::uint64_t>(into.size(), *history_.end_of(timeline) - from);
  const std::size_t size = unread_.copy(into.data(), wanted, from - unread_start_);
  unread_.remove_prefix(from - unread_start_ + size);
  unread_start_ = from + size;
  return size;
}

bool StreamSource::receive(bool wait) {
  unread_ = {};
  const auto piece = stream_->receive(wait);
  unread_start_ = piece.start;
  unread_ = piece.bytes;
  return !unread_.empty();
}

bool StreamSource::is_archived(Lsn at) const {
  return archive_.open_segment(segment_name(identity_, history_, at)).has_value();
}

void StreamSource::distrust(Lsn /*at*/) {
  if (reading_archive_) archive_.distrust();
}

LogSource::Wakeup StreamSource::wakeup() {
  if (!stream_ || streamed_timeline_ == 0) return {-1, 20ms};  // Nothing has been asked for yet, so nothing will come.
  return {stream_->fd(), 1s};
}

}  // namespace redogate::extract
