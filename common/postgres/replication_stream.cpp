#include "common/postgres/replication_stream.h"

#include <fmt/core.h>
#include <libpq-fe.h>

#include "common/base/byte_reader.h"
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

ReplicationStream::Piece ReplicationStream::receive(bool wait) {
  for (bool looked = false;;) {
    keep_alive();
    char* message = nullptr;
    const int size = PQgetCopyData(connection_.native(), &message, 1);
    message_.reset(message);
    if (size < 0) {
      ended_ = true;
      connection_.check(connection_.next_result());
      throw Error{Code::kConnectionLost, "the server has ended the WAL stream", "Check that the server is up."};
    }
    if (size == 0) {
      if (!wait && looked) return {received_, {}};
      looked = true;
      if (wait) {
        take_input_in_time(connection_, *stop_);
      } else {
        connection_.take_input(false);
      }
      continue;
    }
    ByteReader reader{{message, static_cast<std::size_t>(size)}};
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
void ReplicationStream::report_position() {
  ByteBuffer status;
  status.push_back(kStatusMessage);
  for (const std::uint64_t lsn : {received_.value, std::uint64_t{0}, std::uint64_t{0}}) status.put_big_endian(lsn);
  status.put_big_endian((wall_clock() - kPostgresEpoch).count());
  status.push_back(0);
  connection_.check_sent(PQputCopyData(connection_.native(), status.data(), static_cast<int>(status.size())));
  connection_.check_sent(PQflush(connection_.native()) >= 0 ? 1 : 0);  // What is left goes with the next.
  reported_ = steady_clock();
}

}  // namespace redogate::postgres
