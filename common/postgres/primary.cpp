#include "common/postgres/primary.h"

#include <fmt/core.h>
#include <libpq-fe.h>

#include <algorithm>
#include <exception>
#include <map>
#include <mutex>
#include <tuple>

#include "common/base/text.h"
#include "common/postgres/timely.h"

namespace redogate::postgres {
namespace {

using namespace std::chrono_literals;
using Keywords = std::map<std::string, std::string>;

constexpr Duration kWatchInterval = 5s;
constexpr Duration kTrustInChoice = 30s;  // A dead host makes each choice slow, and one command may connect often.

// A setting for a role or a database is no sign of fencing, since the standbys have it too.
constexpr const char* kRoleQuery = R"(
  SELECT pg_catalog.pg_is_in_recovery(),
         (SELECT reset_val = 'on' FROM pg_catalog.pg_settings WHERE name = 'default_transaction_read_only') AND
         NOT EXISTS (SELECT FROM pg_catalog.pg_db_role_setting, pg_catalog.unnest(setconfig) AS setting
                     WHERE setting LIKE 'default_transaction_read_only=%'),
         CASE WHEN NOT pg_catalog.pg_is_in_recovery()
              THEN ('x' || pg_catalog.left(pg_catalog.pg_walfile_name(pg_catalog.pg_current_wal_flush_lsn()), 8))::bit(32)::int8
              WHEN pg_catalog.has_function_privilege('pg_catalog.pg_control_checkpoint()', 'EXECUTE')
              THEN NULL ELSE 0 END,
         pg_catalog.pg_postmaster_start_time())";

Keywords keywords_in(PQconninfoOption* options) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> owner{options, &PQconninfoFree};
  Keywords found;
  for (; options != nullptr && options->keyword != nullptr; ++options) {
    if (options->val != nullptr) found[options->keyword] = options->val;
  }
  return found;
}

// With what a service file and the environment add. libpq fills these in, and then rejects the mode, before any use of
// the network.
Keywords resolve_keywords(const char* key, const std::string& value) {
  const char* keys[] = {key, "sslmode", nullptr};
  const char* values[] = {value.c_str(), "-", nullptr};
  const std::unique_ptr<PGconn, decltype(&PQfinish)> probe{PQconnectStartParams(keys, values, 1), &PQfinish};
  return keywords_in(PQconninfo(probe.get()));
}

std::vector<std::string> items_of(const std::string& list) {
  std::vector<std::string> items{""};
  for (const char c : list) {
    if (c == ',') {
      items.emplace_back();
    } else {
      items.back() += c;
    }
  }
  return items;
}

class HostList {
 public:
  explicit HostList(const Login& login) : login_{login} {
    const std::string& database = login.database;
    if (!database.empty() && database.find_first_of("=:") == std::string::npos) {
      resolved_ = resolve_keywords("service", database);
      given_[resolved_.contains("dbname") ? "service" : "dbname"] = database;
    } else {
      given_ = keywords_in(PQconninfoParse(database.c_str(), nullptr));
    }
    if (!resolved_.contains("dbname")) resolved_ = resolve_keywords("dbname", database);
  }

  bool wants_primary() {
    const std::string& wanted = resolved_["target_session_attrs"];
    return wanted.empty() || wanted == "any" || wanted == "primary" || wanted == "read-write";
  }

  std::vector<Login> each() {
    const std::vector<std::string> hosts = items_of(resolved_["host"]);
    const std::vector<std::string> addresses = items_of(resolved_["hostaddr"]);
    const std::vector<std::string> ports = items_of(resolved_["port"]);
    const std::size_t count = std::max(hosts.size(), addresses.size());
    const auto fits = [&](const std::vector<std::string>& list) { return list.size() == count || list.size() == 1; };
    std::vector<Login> logins;
    if (count == 1 || !fits(hosts) || !fits(addresses) || !fits(ports)) return logins;  // libpq says what is wrong.
    logins.reserve(count);
    for (std::size_t index = 0; index < count; ++index)
      logins.push_back(
          at(hosts[index % hosts.size()], addresses[index % addresses.size()], ports[index % ports.size()]));
    return logins;
  }

  Login at(const std::string& host, const std::string& address, const std::string& port) const {
    Keywords keywords{{"host", host}, {"hostaddr", address}, {"port", port}, {"target_session_attrs", "any"}};
    keywords.insert(given_.begin(), given_.end());
    Login login = login_;
    login.database.clear();
    for (const auto& [keyword, value] : keywords) {
      login.database += keyword + "='";
      for (const char c : value) login.database.append(c == '\'' || c == '\\' ? "\\" : "") += c;
      login.database += "' ";
    }
    return login;
  }

 private:
  const Login& login_;
  Keywords given_;
  Keywords resolved_;
};

Generation generation_of(const ServerRole& role) { return {role.major_version, role.timeline}; }

struct AskedHost {
  Login login;
  std::optional<Connection> connection{};
  ServerRole role{};
  std::string failure{};
  std::exception_ptr refusal{};  // If the failure will not pass by itself.

  bool is_primary() const { return connection && !role.is_standby; }
  std::string in_words() const {
    if (!connection) return failure;
    return fmt::format("{} is a {} of version {} on timeline {}", connection->description(),
                       role.is_standby     ? "standby"
                       : role.is_read_only ? "read-only server"
                                           : "primary",
                       role.major_version, role.timeline);
  }
};

// A host whose disk hangs may take connections still, and must not keep us from the others.
ServerRole ask_role_in_time(Connection& connection, const Signal* stop) {
  const Signal never;
  const auto ask = [&](const char* query) { return query_in_time(connection, stop != nullptr ? *stop : never, query); };
  const Result found = ask(kRoleQuery);
  const std::int64_t timeline = found.is_null(0, 2)
                                    ? ask("SELECT timeline_id FROM pg_catalog.pg_control_checkpoint()").integer(0, 0)
                                    : found.integer(0, 2);
  return {found.boolean(0, 0), found.boolean(0, 1), static_cast<std::uint32_t>(timeline), found.text(0, 3),
          connection.server_version() / 10000};
}

AskedHost ask_host(const Login& login, std::string_view application, const Signal* stop) {
  AskedHost host{login};
  try {
    host.role = ask_role_in_time(host.connection.emplace(login, application, stop), stop);
  } catch (const Error& error) {
    host.connection.reset();
    host.failure = error.cause();
    if (error.code() != Code::kConnectionLost) host.refusal = std::current_exception();
  }
  return host;
}

// The best first.
std::vector<AskedHost> ask_all_hosts(const std::vector<Login>& logins, std::string_view application,
                                     const Signal* stop) {
  std::vector<std::future<AskedHost>> asked;
  asked.reserve(logins.size());
  for (const Login& login : logins) asked.push_back(std::async(std::launch::async, ask_host, login, application, stop));
  std::vector<AskedHost> hosts;
  hosts.reserve(asked.size());
  for (std::future<AskedHost>& answer : asked) hosts.push_back(answer.get());
  std::ranges::stable_sort(hosts, std::greater{}, [](const AskedHost& host) {
    return std::tuple{generation_of(host.role), host.is_primary(), !host.role.is_read_only};
  });
  return hosts;
}

// What this process last chose for a connection string.
class Choices {
 public:
  struct Choice {
    Login login;
    ServerRole role;
    Instant trusted_until{};
  };

  static Choice of(const Login& login) {
    const std::scoped_lock lock{all().mutex_};
    return all().choices_[login.database];
  }
  static void note(const Login& login, const AskedHost& host, Duration trust) {
    const std::scoped_lock lock{all().mutex_};
    all().choices_[login.database] = {host.login, host.role, steady_clock() + trust};
  }

 private:
  static Choices& all() {
    static Choices choices;
    return choices;
  }

  std::mutex mutex_;
  std::map<std::string, Choice> choices_;
};

std::optional<std::string> find_successor(const Login& login, const std::string& application,
                                          const std::string& watched) {
  const std::vector<AskedHost> hosts = ask_all_hosts(each_host_of(login), application, nullptr);
  const auto own = std::ranges::find_if(
      hosts, [&](const AskedHost& host) { return host.connection && host.connection->description() == watched; });
  const Generation current = generation_of(own != hosts.end() ? own->role : Choices::of(login).role);
  if (hosts.empty() || generation_of(hosts.front().role) <= current) return std::nullopt;
  Choices::note(login, hosts.front(), {});
  return hosts.front().in_words();
}

}  // namespace

std::vector<Login> each_host_of(const Login& login) { return HostList{login}.each(); }

Login login_for_same_server(const Login& login, const Connection& connection) {
  HostList hosts{login};
  const PGconn* const native = connection.native();
  return hosts.each().empty() ? login : hosts.at(PQhost(native), PQhostaddr(native), PQport(native));
}

Generation generation_seen(const Login& login, Generation otherwise) {
  if (const ServerRole seen = Choices::of(login).role; seen.timeline != 0) return generation_of(seen);
  Choices::note(
      login, {.login = login, .role = {.timeline = otherwise.timeline, .major_version = otherwise.major_version}}, {});
  return otherwise;
}

ServerRole ask_role(Connection& connection) { return ask_role_in_time(connection, nullptr); }

Connection connect_to_primary(const Login& login, std::string_view application, const Signal* stop,
                              std::uint32_t known_timeline) {
  HostList list{login};
  const std::vector<Login> logins = list.each();
  if (logins.empty() || !list.wants_primary()) return {login, application, stop};

  const Choices::Choice last = Choices::of(login);
  if (steady_clock() < last.trusted_until) {
    Login same = login;
    same.database = last.login.database;
    AskedHost again = ask_host(same, application, stop);
    if (again.is_primary() && again.role.started == last.role.started && !again.role.is_read_only)
      return std::move(again.connection).value();
  }
  std::vector<AskedHost> hosts = ask_all_hosts(logins, application, stop);
  AskedHost& best = hosts.front();
  const bool is_upgraded = last.role.major_version != 0 && best.role.major_version > last.role.major_version;
  const std::uint32_t known = is_upgraded ? 0 : std::max(known_timeline, last.role.timeline);
  const bool are_two_clusters = std::ranges::any_of(hosts, [&](const AskedHost& host) {
    return host.is_primary() && host.role.major_version != best.role.major_version;
  });
  const bool is_newly_promoted = known != 0 && best.role.timeline > known;
  const bool may_be_replaced = best.role.timeline < known || best.role.major_version < last.role.major_version ||
                               (best.role.is_read_only && !is_newly_promoted);
  const bool all_answered = std::ranges::all_of(hosts, [](const AskedHost& host) { return host.failure.empty(); });
  if (best.is_primary() && !are_two_clusters && (all_answered || !may_be_replaced)) {
    Choices::note(login, best, kTrustInChoice);
    return std::move(best.connection).value();
  }
  const auto refused = std::ranges::find_if(hosts, [](const AskedHost& host) { return host.refusal != nullptr; });
  const auto is_away = [](const AskedHost& host) { return !host.connection && !host.refusal; };
  if (refused != hosts.end() && std::ranges::none_of(hosts, is_away)) std::rethrow_exception(refused->refusal);
  std::vector<std::string> words;
  words.reserve(hosts.size());
  for (const AskedHost& host : hosts) words.push_back(host.in_words());
  throw Error{
      Code::kConnectionLost, "no host is known to be the current primary: " + join(words, "; "),
      are_two_clusters
          ? "Different versions are different clusters. Stop the one that is retired, or take it out of the list."
          : "Promote a standby, or bring the primary back. Take a host that is gone for good out of the list."};
}

PrimaryWatch::PrimaryWatch(Login login, std::string_view application, const Connection& watched)
    : login_{std::move(login)},
      application_{application},
      watched_{watched.description()},
      is_needed_{!each_host_of(login_).empty() && HostList{login_}.wants_primary()},
      next_look_{steady_clock() + kWatchInterval} {}

void PrimaryWatch::check() {
  if (!is_needed_) return;
  if (!successor_.valid()) {
    if (steady_clock() >= next_look_)
      successor_ = std::async(std::launch::async, find_successor, login_, application_, watched_);
    return;
  }
  if (successor_.wait_for(0s) != std::future_status::ready) return;
  next_look_ = steady_clock() + kWatchInterval;
  if (const std::optional<std::string> successor = successor_.get())
    throw Error{Code::kConnectionLost, fmt::format("{} is no longer the primary: {}", watched_, *successor), ""};
}

}  // namespace redogate::postgres
