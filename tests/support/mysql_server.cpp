#include "tests/support/mysql_server.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "common/base/text.h"
#include "common/mysql/schema/tokens.h"

namespace redogate::test {
namespace {

std::vector<std::string> command_for(const std::string& mariadb_program, const Path& data,
                                     const std::vector<std::string>& more) {
  std::vector<std::string> words{is_mariadb() ? mariadb_program : std::getenv("MYSQL_BIN") + std::string{"/mysqld"},
                                 "--no-defaults",
                                 "--datadir=" + data.string(),
                                 "--tmpdir=" + data.parent_path().string(),
                                 "--innodb-buffer-pool-size=32M",
                                 is_mariadb() ? "--innodb-log-file-size=16M" : "--innodb-redo-log-capacity=16M"};
  if (::geteuid() == 0) words.emplace_back("--user=root");
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

// It takes seconds to make, and little to copy.
const Path& empty_data_folder() {
  static const ScratchFolder folder;
  static const Path data = [] {
    const std::vector<std::string> of_mariadb{"--auth-root-authentication-method=normal", "--skip-test-db", "--force"};
    run_well({command_for("mariadb-install-db", folder / "data",
                          is_mariadb() ? of_mariadb : std::vector<std::string>{"--initialize-insecure"})});
    std::filesystem::remove(folder / "data/auto.cnf");  // It has the server's UUID.
    return folder / "data";
  }();
  return data;
}

}  // namespace

bool is_mariadb() { return std::getenv("MYSQL_BIN") == nullptr || *std::getenv("MYSQL_BIN") == '\0'; }

std::string MysqlDatabase::address() const { return fmt::format("mysql://127.0.0.1:{}/{}", server->port(), name); }

mysql::Connection MysqlDatabase::connect() const {
  mysql::Connection connection{{.database = address(), .user = "root"}};
  connection.execute("SET sql_mode = 'STRICT_ALL_TABLES,ANSI_QUOTES'");
  return connection;
}

// Only the last may be a query.
std::string MysqlDatabase::sql(const std::string& statements) const {
  mysql::Connection connection = connect();
  std::string_view last = statements;
  for (const mysql::Token& token : mysql::tokens_of(statements, {.sql_mode = mysql::Dialect::kAnsiQuotes})) {
    if (token.as_written == ";") last = {token.as_written.end(), statements.data() + statements.size()};
  }
  if (last.size() < statements.size()) connection.execute(statements.substr(0, statements.size() - last.size()));
  std::vector<std::string> rows;
  connection.for_each_row(last, [&](std::span<const Value> values) {
    std::vector<std::string> texts;
    for (const Value& value : values) texts.emplace_back(value.present() ? value.bytes : "NULL");
    rows.push_back(join(texts, "|"));
  });
  return join(rows, " ");
}

MysqlServer::MysqlServer(std::vector<std::string> options) : options_{std::move(options)} {
  std::filesystem::copy(empty_data_folder(), data_folder(), std::filesystem::copy_options::recursive);
  options_.insert(options_.begin(),
                  {fmt::format("--port={}", port_), fmt::format("--server-id={}", port_),
                   "--socket=" + (folder_ / "socket").string(), "--bind-address=127.0.0.1", "--log-bin=binlog",
                   "--binlog-format=ROW", "--binlog-row-metadata=FULL", "--sync-binlog=1",
                   "--character-set-server=utf8mb4", "--log-slave-updates", "--performance-schema=OFF"});
  if (!is_mariadb())
    options_.insert(options_.begin(), {"--mysqlx=OFF", "--gtid-mode=ON", "--enforce-gtid-consistency"});
  start();
}

MysqlServer& MysqlServer::shared_source() {
  static MysqlServer server;
  return server;
}

MysqlServer& MysqlServer::shared_target() {
  static MysqlServer server;
  return server;
}

void MysqlServer::start() {
  process_.emplace(Launch{command_for("/usr/sbin/mariadbd", data_folder(), options_)});
  wait_for("MySQL to start", [&] {
    if (!process_->is_running()) throw std::runtime_error{process_->wait().err};
    try {
      return MysqlDatabase{this, "mysql"}.sql("SELECT 1") == "1";
    } catch (const Error&) {
      return false;
    }
  });
}

MysqlDatabase MysqlServer::create(const std::string& setup, std::string name) {
  const MysqlDatabase database{this, name.empty() ? fmt::format("db{}", ++databases_) : std::move(name)};
  MysqlDatabase{this, "mysql"}.sql("CREATE DATABASE " + database.name);
  if (!setup.empty()) database.sql(setup);
  return database;
}

std::vector<Path> MysqlServer::logs() const {
  std::vector<Path> all;
  for (const std::string& name : local_file_system().list(data_folder())) {
    if (name.starts_with("binlog.0") && is_digit(name.back())) all.push_back(data_folder() / name);
  }
  std::ranges::sort(all);
  return all;
}

void set_mysql_extract(const TestHome& home, const MysqlDatabase& source, const std::string& more) {
  write_file(home / "dirprm/ext.prm",
             fmt::format("EXTRACT ext\nSOURCEDB \"{}\"{}\nEXTTRAIL ./dirdat/aa\n{}\nTABLE {}.*;\n", source.address(),
                         kMysqlUser, more, source.name));
}

void add_mysql_extract(const TestHome& home, const MysqlDatabase& source, const std::string& more) {
  set_mysql_extract(home, source, more);
  home.rgsci("ADD EXTRACT ext, TRANLOG, BEGIN NOW\nADD EXTTRAIL ./dirdat/aa, EXTRACT ext");
}

void add_mysql_replicat(const TestHome& home, const std::string& schema, const MysqlDatabase& target,
                        const std::string& more, const std::string& group) {
  write_file(home / "dirprm" / (group + ".prm"),
             fmt::format("REPLICAT {}\nTARGETDB \"{}\"{}\n{}\n{}", group, target.address(), kMysqlUser, more,
                         has(more, "MAP ") ? "" : fmt::format("MAP {}.*, TARGET {}.*;\n", schema, target.name)));
  home.rgsci(fmt::format("ADD REPLICAT {}, EXTTRAIL ./dirdat/aa", group));
}

MysqlToPostgres::MysqlToPostgres(const std::string& setup, const std::string& more, MysqlServer& server)
    : source{server.create(setup)}, target{Cluster::shared_target().create()} {
  add_mysql_extract(home, source, kDdl + more);
  home.add_replicat(target.conninfo(), kDdl, fmt::format("MAP {}.*, TARGET public.*;", source.name));
  home.rgsci("INSTANTIATE " + kPair);
}

std::string MysqlToPostgres::both(const std::string& query) const {
  std::string rows = source.sql(query);
  if (const std::string others = target.sql(query); others != rows)
    throw std::runtime_error{fmt::format("the source has {}, and the target {}", rows, others)};
  return rows;
}

}  // namespace redogate::test
