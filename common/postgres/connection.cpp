#include "common/postgres/connection.h"

#include <fmt/core.h>
#include <libpq-fe.h>

#include <poll.h>
#include <algorithm>

#include <array>
#include <charconv>

#include "common/base/sql_trace.h"
#include "common/base/tcp_watch.h"
#include "common/base/text.h"
#include "common/postgres/abandoned_sessions.h"
#include "common/postgres/rights.h"
#include "common/postgres/session_setup.h"
#include "common/postgres/wait_watch.h"

namespace redogate::postgres {
namespace {

constexpr int kGraceAfterStopMs = 3000;
constexpr int kBetweenLooksMs = 1000;
constexpr int kFirstCloseLookMs = 80;

// libpq's messages run over several indented lines.
std::string one_line(std::string_view message) {
  std::string line;
  for (const char c : trim(message)) {
    if (!is_blank(c)) {
      line += c;
    } else if (line.back() != ' ') {
      line += ' ';
    }
  }
  return line;
}

std::string_view error_field(const Result& result, int field) {
  const char* text = PQresultErrorField(result.native(), field);
  return text == nullptr ? "" : text;
}

void keep_last_words(void* kept, const PGresult* notice) {
  const char* severity = PQresultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED);
  if (severity != nullptr && std::string_view{severity} == "FATAL")
    *static_cast<std::string*>(kept) = PQresultErrorMessage(notice);
}

// Callers go on with a full stop of their own.
std::string hint_clause(std::string_view hint) {
  if (hint.ends_with('.')) hint.remove_suffix(1);
  return hint.empty() ? "" : fmt::format(". The server's hint: {}", hint);
}

bool is_service_name(const std::string& name) {
  if (name.empty() || name.find_first_of("=:") != std::string::npos) return false;
  // libpq has no call that only looks a service up. With a mode that it must reject, it fails before any network
  // use, and has filled in the options by then only if it found the service.
  const char* keys[] = {"service", "sslmode", nullptr};
  const char* values[] = {name.c_str(), "-", nullptr};
  const std::unique_ptr<PGconn, decltype(&PQfinish)> probe{PQconnectStartParams(keys, values, 0), &PQfinish};
  return PQdb(probe.get()) != nullptr;
}

// libpq's own complaint quotes the string, or a piece of it, which may be a password.
void check_syntax(const std::string& database) {
  if (database.find('=') == std::string::npos && database.find("://") == std::string::npos) return;
  if (database.starts_with("postgres") && database.find('@') != database.substr(0, database.find('?')).rfind('@') &&
      database.find('@') < database.find('?')) {
    throw Error{Code::kConnectionRefused, "the connection URI has more than one @", "In a password, write it as %40."};
  }
  char* complaint = nullptr;
  PQconninfoOption* parsed = PQconninfoParse(database.c_str(), &complaint);
  const std::string text = complaint == nullptr ? "" : complaint;
  PQfreemem(complaint);
  PQconninfoFree(parsed);
  if (parsed != nullptr) return;
  const bool has_secret =
      to_lower(database).find("password") != std::string::npos || database.find('@') != std::string::npos;
  throw Error{Code::kConnectionRefused,
              "the connection string is malformed" + (has_secret ? "" : ": " + one_line(text)),
              "Write it as \"host=db1 dbname=app\", with single quotes around a value that has blanks."};
}

// Keywords and values for libpq. A later one overrides an earlier one, so our defaults yield to the user's string.
class ConnectOptions {
 public:
  ConnectOptions(const Login& login, std::string_view application_name) : application_name_{application_name} {
    add("fallback_application_name", application_name_.c_str());
    add("connect_timeout", "5");
    add("keepalives_idle", "10");
    add("keepalives_interval", "5");
    add("keepalives_count", "4");
    if (login.replication) add("tcp_user_timeout", "30000");  // We send too little to fill a busy server's window.
    add(is_service_name(login.database) ? "service" : "dbname", login.database.c_str());
    add("user", login.user.c_str());
    add("password", login.password.c_str());
    add("client_encoding", "UTF8");
    if (login.replication) add("replication", login.logical ? "database" : "true");
    add(nullptr, nullptr);
  }

  PGconn* connect() const { return PQconnectdbParams(keys_.data(), values_.data(), 1); }
  bool server_is_away() const {
    const PGPing ping = PQpingParams(keys_.data(), values_.data(), 1);
    return ping == PQPING_REJECT || ping == PQPING_NO_RESPONSE;
  }

 private:
  void add(const char* key, const char* value) {
    keys_.push_back(key);
    values_.push_back(value);
  }

  std::string application_name_;
  std::vector<const char*> keys_;
  std::vector<const char*> values_;
};

// Returns only if a second attempt succeeds, as it does when the server has come up in between. Of a refused connection
// libpq gives no fields, only its text; so that is searched, for the SQLSTATE where there is one.
void retry_or_explain(PGconn* connection, const ConnectOptions& options) {
  const std::string cause = "cannot connect: " + one_line(PQerrorMessage(connection));
  const auto for_now = [&] { return Error{Code::kConnectionLost, cause, "Check that the server is up and in reach."}; };
  if (cause.find("unsupported startup parameter") != std::string::npos)  // PgBouncer's words.
    throw pooler_error(cause + ". That is a pooler's answer");
  if (options.server_is_away()) throw for_now();

  PQsetErrorVerbosity(connection, PQERRORS_VERBOSE);  // The only way to the SQLSTATE of a refused connection.
  PQreset(connection);
  PQsetErrorVerbosity(connection, PQERRORS_DEFAULT);
  if (PQstatus(connection) == CONNECTION_OK) return;
  const std::string_view verbose = PQerrorMessage(connection);
  const auto has = [&](std::string_view sqlstate) { return verbose.find(sqlstate) != std::string_view::npos; };
  const bool crowded_or_restarting = has(" 53300: ") || has(" 53200: ") || has(" 57P0") || has(" 55000: ");
  const bool not_promoted_yet = has("hot standby mode") || has("session is read-only");  // target_session_attrs
  if (crowded_or_restarting || not_promoted_yet || options.server_is_away()) throw for_now();
  const std::string grant = grant_for_login(connection, cause);
  throw Error{Code::kConnectionRefused, cause,
              grant.empty() ? "Correct the connection string, the credentials or pg_hba.conf."
                            : "As a superuser, run " + grant};
}

Result finish_or_explain(Connection& connection, std::string_view statement) {
  try {
    return connection.finish_statement();
  } catch (const SqlError& error) {
    throw with_grants(error, connection, statement);
  }
}

}  // namespace

SqlError::SqlError(std::string sqlstate, std::string_view message, std::string hint)
    : Error{Code::kSqlFailed, fmt::format("{} (SQLSTATE {}){}", message, sqlstate, hint_clause(hint)),
            sqlstate == kNotPermitted ? "Give the role that right, and try again." : "See the server's log."},
      sqlstate_{std::move(sqlstate)},
      hint_{std::move(hint)},
      message_size_{message.size()} {}

void Result::Clear::operator()(pg_result* result) const { PQclear(result); }
int Result::rows() const { return PQntuples(native()); }
int Result::columns() const { return PQnfields(native()); }
bool Result::is_null(int row, int column) const { return PQgetisnull(native(), row, column) != 0; }

Bytes Result::value(int row, int column) const {
  invariant(row < rows() && column < columns(), "a query returns the values that are read from it");
  return {PQgetvalue(native(), row, column), static_cast<std::size_t>(PQgetlength(native(), row, column))};
}

std::int64_t Result::integer(int row, int column) const {
  const Bytes digits = value(row, column);
  std::int64_t number = 0;
  invariant(std::from_chars(digits.begin(), digits.end(), number).ec == std::errc{}, "a query returns a number");
  return number;
}

std::uint64_t Result::rows_affected() const {
  const std::string_view digits = PQcmdTuples(native());
  std::uint64_t count = 0;
  std::from_chars(digits.begin(), digits.end(), count);
  return count;
}

void Connection::Finish::operator()(pg_conn* connection) const {
  const PGTransactionStatusType status = PQtransactionStatus(connection);
  if (session.process != 0 && status != PQTRANS_IDLE) note_abandoned(session);
  if (session.process != 0 && status == PQTRANS_ACTIVE) reset_on_close(PQsocket(connection));
  PQfinish(connection);
}

Connection::Connection(const Login& login, std::string_view application_name, const Signal* stop) : stop_{stop} {
  check_syntax(login.database);
  const ConnectOptions options{login, application_name};
  connection_.reset(options.connect());
  if (PQstatus(native()) != CONNECTION_OK) retry_or_explain(native(), options);
  Finish& finish = connection_.get_deleter();
  finish.last_words = std::make_unique<std::string>();
  PQsetNoticeReceiver(native(), keep_last_words, finish.last_words.get());
  probe_often(PQsocket(native()));
  check_sent(PQsetnonblocking(native(), 1) == 0 ? 1 : 0);  // So that every wait is in wait_for_socket().
  if (login.replication && !login.logical) return;         // It takes no SQL, and no settings of a role or database.
  refuse_pooler(*this);
  use_own_settings(*this);
  if (login.replication) return;
  finish.session = have_server_watch_link(*this);
  end_abandoned_sessions(*this);
}

Result Connection::execute(const std::string& statements) {
  check_sent(PQsendQuery(native(), statements.c_str()));
  tracer_.sent(statements);
  return finish_or_explain(*this, statements);
}

std::vector<const char*> as_c_strings(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers;
  pointers.reserve(texts.size());
  for (const std::string& text : texts) pointers.push_back(text.c_str());
  return pointers;
}

Result Connection::query(const std::string& statement, const std::vector<std::string>& parameters,
                         ResultFormat format) {
  const std::vector<const char*> values = as_c_strings(parameters);
  check_sent(PQsendQueryParams(native(), statement.c_str(), static_cast<int>(values.size()), nullptr, values.data(),
                               nullptr, nullptr, static_cast<int>(format)));
  tracer_.sent(statement, parameters);
  return finish_or_explain(*this, statement);
}

void Connection::prepare(const std::string& name, const std::string& statement) {
  check_sent(PQsendPrepare(native(), name.c_str(), statement.c_str(), 0, nullptr));
  tracer_.sent("PREPARE " + statement);
  finish_or_explain(*this, statement);
  prepared_[name] = statement;
}

void Connection::note_sent(const std::string& prepared, const std::vector<std::string>& parameters) {
  tracer_.sent(sql_trace::is_on() ? std::string_view{prepared_[prepared]} : "", parameters);
}

Result Connection::query_often(const char* statement, const std::vector<std::string>& parameters) {
  const auto place = static_cast<std::size_t>(std::ranges::find(kept_, statement) - kept_.begin());
  const std::string name = fmt::format("kept{}", place);
  if (place == kept_.size()) {
    prepare(name, statement);
    kept_.push_back(statement);
  }
  const std::vector<const char*> values = as_c_strings(parameters);
  check_sent(
      PQsendQueryPrepared(native(), name.c_str(), static_cast<int>(values.size()), values.data(), nullptr, nullptr, 0));
  note_sent(name, parameters);
  return finish_or_explain(*this, statement);
}

void Connection::forget_prepared() {
  execute("DEALLOCATE ALL");
  kept_.clear();
  prepared_.clear();
}

bool Connection::is_open() const { return !lost_ && PQstatus(native()) == CONNECTION_OK; }

std::string Connection::description() const {
  return fmt::format("database {} at {}:{}", PQdb(native()), PQhost(native()), PQport(native()));
}

int Connection::server_version() const { return PQserverVersion(native()); }

void Connection::check_sent(int libpq_status) const {
  if (libpq_status == 1) return;
  if (PQstatus(native()) != CONNECTION_OK) throw_lost(PQerrorMessage(native()));
  throw Error{Code::kSqlFailed, fmt::format("cannot send to {}: {}", description(), one_line(PQerrorMessage(native()))),
              ""};
}

void Connection::flush() {
  for (int status = PQflush(native()); status != 0; status = PQflush(native())) {
    if (status < 0) throw_lost(PQerrorMessage(native()));
    wait_for_socket(true);
    take_input(false);  // The server may be waiting for us to read.
  }
}

void Connection::wait_for_socket(bool or_writable) {
  const bool stopping = stop_ != nullptr && stop_->raised();
  std::array<pollfd, 2> polled{{{PQsocket(native()), static_cast<short>(POLLIN | (or_writable ? POLLOUT : 0)), 0},
                                {stop_ == nullptr || stopping ? -1 : stop_->fd(), POLLIN, 0}}};
  const auto has_news = [&](int patience_ms) { return ::poll(polled.data(), polled.size(), patience_ms) != 0; };
  if (has_news(stopping ? kGraceAfterStopMs : close_watch_ != nullptr ? kFirstCloseLookMs : kBetweenLooksMs)) return;
  if (stopping) {
    cancel_statement(native());
    throw StopRequested{};
  }
  std::optional<WaitWatch> own_watch;
  WaitWatch* watch = close_watch_;
  if (watch == nullptr && stop_ != nullptr && session().process != 0) watch = &own_watch.emplace(*this);
  TcpWatch link;
  // A session that is not set up yet cannot be asked after, and has nothing long to do.
  const Instant deadline = session().process == 0 ? steady_clock() + kLongestDeadLink : Instant::max();
  do {
    if (steady_clock() > deadline)
      throw_lost(fmt::format("it has been silent for {} seconds", kLongestDeadLink.count()));
    if (link.is_dead(PQsocket(native())))
      throw_lost(fmt::format("the link has been dead for {} seconds", kLongestDeadLink.count()));
    if (const auto reason = watch != nullptr ? watch->look() : std::nullopt) throw_lost(*reason);
  } while (!has_news(kBetweenLooksMs));
}

Result Connection::next_result() {
  flush();
  while (PQisBusy(native()) != 0) take_input(true);
  Result result{PQgetResult(native())};
  tracer_.received(result.native());
  return result;
}

void Connection::take_input(bool wait) {
  if (wait) wait_for_socket(false);
  if (PQconsumeInput(native()) == 0) throw_lost(PQerrorMessage(native()));
}

void Connection::check(const Result& result) const {
  const ExecStatusType status = PQresultStatus(result.native());
  if (status != PGRES_FATAL_ERROR && status != PGRES_BAD_RESPONSE) return;
  const std::string_view sqlstate = error_field(result, PG_DIAG_SQLSTATE);
  const std::string_view severity = error_field(result, PG_DIAG_SEVERITY_NONLOCALIZED);
  if (PQstatus(native()) != CONNECTION_OK || sqlstate.empty() || severity == "FATAL" || severity == "PANIC") {
    throw_lost(result ? PQresultErrorMessage(result.native()) : PQerrorMessage(native()));
  }
  std::string message{error_field(result, PG_DIAG_MESSAGE_PRIMARY)};
  if (const std::string_view detail = error_field(result, PG_DIAG_MESSAGE_DETAIL); !detail.empty()) {
    message.append(": ").append(detail);
  }
  throw SqlError{std::string{sqlstate}, message, one_line(error_field(result, PG_DIAG_MESSAGE_HINT))};
}

Result Connection::finish_statement() {
  Result last;
  while (Result result = next_result()) {
    const ExecStatusType status = PQresultStatus(result.native());
    if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH) return result;
    if (!last || PQresultStatus(last.native()) != PGRES_FATAL_ERROR) last = std::move(result);
  }
  check(last);
  return last;
}

void Connection::throw_lost(std::string_view reason) const {
  lost_ = true;
  std::string why = one_line(reason);
  PQisBusy(native());  // It parses what has come.
  if (const std::string& last_words = *connection_.get_deleter().last_words; !last_words.empty())
    why = one_line(last_words);
  throw Error{Code::kConnectionLost, fmt::format("lost the connection to {}: {}", description(), why),
              "Check that the server is up and in reach."};
}

}  // namespace redogate::postgres
