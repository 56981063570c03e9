#include "common/postgres/replication_stream.h"

#include <fmt/core.h>
#include <libpq-fe.h>

#include "common/base/byte_reader.h"
#include "common/base/text.h"
#include "common/postgres/lsn_arithmetic.h"
#include "common/postgres/timely.h"

namespace redogate::postgres {
namespace {

using namespace std::chrono_literals;

constexpr char kWalMessage = 'w';
constexpr char kKeepaliveMessage = 'k';
constexpr char kStatusMessage = 'r';
// The server's request for a status may be far back in the queue, so one is also sent unasked.
constexpr Duration kStatusInterval = 5s;

}  // namespace

void ReplicationStream::Free::operator()(char* message) const { PQfreemem(message); }

int ReplicationStream::fd() const { return PQsocket(connection_.native()); }

ReplicationStream::Server ReplicationStream::identify() {
  const Result found = query_in_time(connection_, *stop_, "IDENTIFY_SYSTEM");
  return {.system_id = std::stoull(found.text(0, 0)), .timeline = static_cast<std::uint32_t>(found.integer(0, 1))};
}

std::string ReplicationStream::timeline_history(std::uint32_t timeline) {
  return query_in_time(connection_, *stop_, fmt::format("TIMELINE_HISTORY {}", timeline)).text(0, 1);
}

void ReplicationStream::start(std::uint32_t timeline, Lsn from) {
  query_in_time(connection_, *stop_,
                fmt::format("START_REPLICATION PHYSICAL {} TIMELINE {}", to_string(from), timeline));
  received_ = from;
}

// The server waits for as long as we take, and notices a dead link by itself.
void ReplicationStream::start_logical(const std::string& slot, Lsn from, const std::string& options) {
  query_in_time(connection_, *stop_,
                "SET wal_sender_timeout = 0; SET tcp_keepalives_idle = 30; SET search_path = pg_catalog, public");
  query_in_time(connection_, *stop_,
                fmt::format("START_REPLICATION SLOT {} LOGICAL {} ({})", enclose(slot, '"'), to_string(from), options));
}

// Empty if nothing has come.
Bytes ReplicationStream::next_message(bool wait) {
  for (bool looked = false;; looked = true) {
    keep_alive();
    char* message = nullptr;
    const int size = PQgetCopyData(connection_.native(), &message, 1);
    message_.reset(message);
    if (size < 0) {
      ended_ = true;
      connection_.check(connection_.next_result());
      throw Error{Code::kConnectionLost, "the server has ended the WAL stream", "Check that the server is up."};
    }
    if (size > 0 || (!wait && looked)) return {message, static_cast<std::size_t>(size)};
    if (wait) {
      take_input_in_time(connection_, *stop_);
    } else {
      connection_.take_input(false);
    }
  }
}

std::optional<ReplicationStream::Piece> ReplicationStream::receive_logical() {
  ByteReader reader{next_message(false)};
  if (reader.done()) return std::nullopt;
  const auto kind = reader.read<char>("a message's kind");
  const Lsn start{reader.read_big_endian<std::uint64_t>("a message's start")};
  reader.skip(kind == kWalMessage ? 16 : 8, "the server's time");
  if (kind == kWalMessage && !reader.done()) return Piece{start, reader.rest()};
  if (kind != kKeepaliveMessage) throw Malformed{"a message is empty, or of an unknown kind"};
  received_ = std::max(received_, start);
  if (reader.read<std::uint8_t>("a keepalive's request") != 0) report_position();
  return Piece{start, {}};
}

// The second status takes the first back as far as a shutdown is concerned, which would else wait for our next one.
void ReplicationStream::confirm(Lsn durable) {
  report_position(durable);
  report_position();
}

ReplicationStream::Piece ReplicationStream::receive(bool wait) {
  for (;;) {
    ByteReader reader{next_message(wait)};
    if (reader.done()) return {received_, {}};
    const auto kind = reader.read<char>("a message's kind");
    const Lsn start{kind == kWalMessage ? reader.read_big_endian<std::uint64_t>("a message's start") : received_.value};
    reader.skip(16, "the server's end and time");
    if (kind == kKeepaliveMessage) {
      if (reader.read<std::uint8_t>("a keepalive's request") != 0) report_position();
    } else if (kind == kWalMessage && start == received_) {
      received_ = start + reader.rest().size();
      return {start, reader.rest()};
    } else {
      throw Malformed{fmt::format("the stream breaks off at {}", to_string(received_))};
    }
  }
}

void ReplicationStream::keep_alive() {
  if (steady_clock() - reported_ > kStatusInterval) report_position();
}

// Written up to here, which a server that shuts down waits to hear; nothing flushed, nothing applied. The server
// counts no such client as a synchronous standby, whatever its name.
void ReplicationStream::report_position(Lsn flushed) {
  ByteBuffer status;
  status.push_back(kStatusMessage);
  for (const std::uint64_t lsn : {received_.value, flushed.value, std::uint64_t{0}}) status.put_big_endian(lsn);
  status.put_big_endian((wall_clock() - kPostgresEpoch).count());
  status.push_back(0);
  connection_.check_sent(PQputCopyData(connection_.native(), status.data(), static_cast<int>(status.size())));
  connection_.check_sent(PQflush(connection_.native()) >= 0 ? 1 : 0);  // What is left goes with the next.
  reported_ = steady_clock();
}

}  // namespace redogate::postgres
