#include <fmt/core.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "common/base/waiting.h"
#include "extract/sources/mysql/events/events.h"
#include "extract/sources/mysql/log/log.h"

namespace redogate::extract::binlog {
namespace {

constexpr std::size_t kMostBytesAhead = 2 * kMiB;
constexpr unsigned kCannotSendLog = 1236;

// A thread takes the packets, since the client library can only wait for them.
class LogStream final : public Log {
 public:
  LogStream(mysql::Connection connection, const GtidSet& read, std::uint32_t reader_id)
      : connection_{std::move(connection)}, read_{read.text()} {
    ask_for_log(read, reader_id);
    thread_ = std::thread{[this] { receive(); }};
  }
  LogStream(const LogStream&) = delete;
  ~LogStream() override {
    {
      const std::lock_guard lock{mutex_};
      is_ending_ = true;
    }
    has_room_.notify_one();
    connection_.interrupt();
    thread_.join();
  }

  Bytes next() override {
    if (rest_.done()) take_received();
    if (rest_.done()) return {};
    const Bytes event = rest_.read_string("an event");
    if (read_at<std::uint8_t>(event, 4, "an event's type") == static_cast<int>(EventType::kRotate)) note_file(event);
    return event;
  }
  int fd() const override { return arrived_.fd(); }
  const std::string& file() const override { return file_; }

 private:
  // Without the first two settings a server sends no checksums, and without the third MariaDB sends no GTIDs.
  void ask_for_log(const GtidSet& read, std::uint32_t reader_id) {
    constexpr std::uint8_t kDump = 18;
    constexpr std::uint8_t kDumpByGtids = 30;
    constexpr std::uint16_t kThroughGtids = 4;
    connection_.execute(
        "SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', @mariadb_slave_capability = 4, "
        "@master_heartbeat_period = 1000000000, @source_heartbeat_period = 1000000000");
    ByteBuffer arguments;
    if (read.is_mariadb()) {
      connection_.execute(fmt::format("SET @slave_connect_state = '{}'", read_));
      arguments.put(std::uint32_t{4});
      arguments.put(std::uint16_t{0});
      arguments.put(reader_id);
      return connection_.send_command(kDump, arguments.view());
    }
    const std::string set = read.for_mysql_dump();
    arguments.put(kThroughGtids);
    arguments.put(reader_id);
    arguments.put(std::uint32_t{0});  // No file's name,
    arguments.put(std::uint64_t{4});  // and its first event.
    arguments.put(static_cast<std::uint32_t>(set.size()));
    arguments.append(set);
    connection_.send_command(kDumpByGtids, arguments.view());
  }

  void receive() {
    try {
      for (;;) {
        const Bytes packet = connection_.read_packet();
        if (!packet.starts_with('\0'))
          throw Error{Code::kConnectionLost, connection_.description() + " has ended the stream", ""};
        std::unique_lock lock{mutex_};
        has_room_.wait(lock, [&] { return received_.size() < kMostBytesAhead || is_ending_; });
        if (is_ending_) return;
        if (received_.empty()) arrived_.raise();
        received_.put_string(packet.substr(1));
      }
    } catch (...) {
      const std::lock_guard lock{mutex_};
      failure_ = std::current_exception();
      arrived_.raise();
    }
  }

  void take_received() {
    const std::lock_guard lock{mutex_};
    taken_.reset(4 * kMostBytesAhead);
    std::swap(taken_, received_);
    rest_ = ByteReader{taken_.view()};
    has_room_.notify_one();
    if (!failure_) return arrived_.lower();
    try {
      if (rest_.done()) std::rethrow_exception(failure_);
    } catch (const mysql::SqlError& error) {
      const std::string cause =
          fmt::format("{} does not send its log after \"{}\": {}", connection_.description(), read_, error.cause());
      if (error.number == kCannotSendLog) throw missing_log_error(cause);
      throw Error{Code::kSourceUnfit, cause, "If the user lacks a right, run GRANT REPLICATION SLAVE ON *.* TO it."};
    }
  }

  // The name ends in digits. A checksum may follow it.
  void note_file(Bytes event) {
    constexpr std::size_t kFewestDigits = 6;
    const Bytes name = bytes_from(event, kEventHeaderBytes + sizeof(std::uint64_t), "a file's name");
    file_ = name.substr(0, name.substr(0, name.size() - kFewestDigits).rfind('.') + 1 + kFewestDigits);
  }

  mysql::Connection connection_;
  std::string read_;
  std::string file_;
  ByteBuffer taken_;
  ByteReader rest_;
  Signal arrived_;
  std::mutex mutex_;
  std::condition_variable has_room_;
  ByteBuffer received_;
  std::exception_ptr failure_;
  bool is_ending_ = false;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Log> open_log_stream(mysql::Connection connection, const GtidSet& read, std::uint32_t reader_id) {
  return std::make_unique<LogStream>(std::move(connection), read, reader_id);
}

Error missing_log_error(const std::string& cause) {
  return {Code::kWalMissing, cause,
          "If that log has been purged, supply a copy with TRANLOGOPTIONS ALTARCHIVELOGDEST. Otherwise run ALTER "
          "EXTRACT with BEGIN NOW, and copy the tables afresh."};
}

}  // namespace redogate::extract::binlog
