// libpq behind RAII.
#pragma once

#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/base/bytes.h"
#include "common/base/error.h"
#include "common/base/waiting.h"
#include "common/postgres/login.h"
#include "common/postgres/tracer.h"

struct pg_conn;
struct pg_result;

namespace redogate::postgres {

// A statement that the server refused, on a connection that is still good. A connection that is lost, or cannot be
// made for now, is a plain Error with Code::kConnectionLost.
class SqlError : public Error {
 public:
  SqlError(std::string sqlstate, std::string_view message, std::string hint = "");
  const std::string& sqlstate() const { return sqlstate_; }
  std::string_view message() const { return cause().substr(0, message_size_); }  // With the server's detail.
  const std::string& hint() const { return hint_; }

 private:
  std::string sqlstate_;
  std::string hint_;
  std::size_t message_size_;
};

class Result {
 public:
  explicit Result(pg_result* owned = nullptr) : result_{owned} {}

  explicit operator bool() const { return result_ != nullptr; }
  pg_result* native() const { return result_.get(); }

  int rows() const;
  int columns() const;
  bool is_null(int row, int column) const;
  Bytes value(int row, int column) const;  // Empty for NULL.
  std::string text(int row, int column) const { return std::string{value(row, column)}; }
  bool boolean(int row, int column) const { return value(row, column) == "t"; }
  std::int64_t integer(int row, int column) const;
  std::uint64_t rows_affected() const;

 private:
  struct Clear {
    void operator()(pg_result* result) const;
  };
  std::unique_ptr<pg_result, Clear> result_;
};

enum class ResultFormat { kText = 0, kBinary = 1 };

std::vector<const char*> as_c_strings(const std::vector<std::string>& texts);

// Tells a session from all others, on any server. The times are in seconds since 1970.
struct SessionId {
  int process = 0;
  std::string server_started{};
  std::string seen_at{};
};

class WaitWatch;

// A wait for the server may take any time, but a dead link is given up after about 30 seconds.
class Connection {
 public:
  // `stop`, if given, must outlive the connection. Once it is raised, a wait for the server that lasts more than a
  // few seconds cancels the statement and throws StopRequested: long enough for a last commit, too short for a lock to
  // hold up a stop. Such a connection is a daemon's, and makes known why it waits.
  Connection(const Login& login, std::string_view application_name, const Signal* stop = nullptr);

  // Runs one or more statements and returns the result of the last.
  Result execute(const std::string& statements);
  // Runs one statement with its parameters ($1, ...) bound as text.
  Result query(const std::string& statement, const std::vector<std::string>& parameters = {},
               ResultFormat format = ResultFormat::kText);
  void prepare(const std::string& name, const std::string& statement);
  // As query(), but planned once. The statement is known by its address, and so must be a constant.
  Result query_often(const char* statement, const std::vector<std::string>& parameters = {});
  void forget_prepared();

  bool is_open() const;
  std::string description() const;  // "database app at db1:5432", without credentials.
  int server_version() const;       // 150018 for 15.18.

  const SessionId& session() const { return connection_.get_deleter().session; }
  void watch_closely(WaitWatch* watch) { close_watch_ = watch; }  // Also in short waits. Null ends that.

  // For pipelines and COPY, which drive libpq themselves.
  pg_conn* native() const { return connection_.get(); }
  void note_sent(const std::string& prepared, const std::vector<std::string>& parameters = {});
  Tracer& tracer() { return tracer_; }
  void check_sent(int libpq_status) const;  // Throws unless a PQsend... or PQput... call returned 1.
  Result next_result();                     // PQgetResult, with the wait that the constructor describes.
  void flush();                             // Sends all that libpq holds, with such a wait.
  void take_input(bool wait);               // PQconsumeInput, after such a wait if asked.
  void check(const Result& result) const;   // Throws if `result` is a failure.
  Result finish_statement();                // Takes all results of what was sent; checks and returns the last.

 private:
  struct Finish {
    void operator()(pg_conn* connection) const;

    SessionId session;
    std::unique_ptr<std::string> last_words;  // Of a server that ended the session between two statements.
  };
  void wait_for_socket(bool or_writable);
  [[noreturn]] void throw_lost(std::string_view reason) const;

  std::unique_ptr<pg_conn, Finish> connection_;
  const Signal* stop_;
  WaitWatch* close_watch_ = nullptr;
  std::vector<const char*> kept_;
  std::map<std::string, std::string> prepared_;  // Their texts, for the trace.
  Tracer tracer_;
  mutable bool lost_ = false;  // libpq notices only at its next read that a FATAL error has closed the socket.
};

}  // namespace redogate::postgres
