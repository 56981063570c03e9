#include "tests/support/cluster.h"

#include <fmt/core.h>

#include <fstream>

#include "common/base/text.h"

namespace redogate::test {
namespace {

Path folder_from(const char* variable, const Path& otherwise) {
  const char* folder = std::getenv(variable);
  return folder != nullptr && *folder != '\0' ? folder : otherwise;
}

std::string build_fact(const Path& programs, const std::string& option) {
  return run_well({{programs / "pg_config", option}});
}

}  // namespace

Path source_programs() { return folder_from("PG_BIN", "/usr/lib/postgresql/15/bin"); }
Path target_programs() { return folder_from("PG_TARGET_BIN", source_programs()); }

bool is_built_with(std::string_view library, const Path& programs) {
  return has(build_fact(programs, "--configure"), fmt::format("--with-{}", library));
}

std::optional<std::string> wal_compression_for(const std::string& method) {
  if (method == "off") return method;
  if (method == "pglz") return "on";  // In 14 the setting is a boolean.
  if (has(build_fact(source_programs(), "--version"), "PostgreSQL 14.") || !is_built_with(method)) return std::nullopt;
  return method;
}

std::string Database::conninfo(std::string_view user) const {
  return fmt::format("host=127.0.0.1 port={} user={} dbname={}", cluster->port(), user, name);
}

postgres::Connection Database::connect() const { return {{conninfo()}, "test"}; }

std::string Database::sql(const std::string& statements) const {
  const postgres::Result result = connect().execute(statements);
  std::vector<std::string> rows;
  for (int row = 0; row < result.rows(); ++row) {
    std::vector<std::string> values;
    values.reserve(static_cast<std::size_t>(result.columns()));
    for (int column = 0; column < result.columns(); ++column)
      values.push_back(result.is_null(row, column) ? "NULL" : result.text(row, column));
    rows.push_back(join(values, "|"));
  }
  return join(rows, " ");
}

std::string Database::contents() const {
  return sql(sql(R"(
      SELECT string_agg(format('SELECT %L, count(*), sum(hashtextextended(ROW(t.*)::text, 0)) FROM ONLY %s t', relname, oid::regclass),
                        ' UNION ALL ') || ' ORDER BY 1'
      FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'r')"));
}

std::vector<std::string> Database::pgbench(std::vector<std::string> options) const {
  options.insert(options.begin(), cluster->program("pgbench"));
  options.push_back(conninfo());
  return options;
}

Cluster::Cluster(const Variables& settings, Cluster* standby_of, Path programs) : programs_{std::move(programs)} {
  const std::string data = data_folder();
  run_well({.words = {"mkdir", archive()}, .as_server_user = true});
  run_well({.words = standby_of != nullptr
                         ? std::vector<std::string>{program("pg_basebackup"), "-N", "-R", "-c", "fast", "-d",
                                                    standby_of->admin().conninfo(), "-D", data}
                         : std::vector<std::string>{program("initdb"), "-N", "-k", "-A", "trust", "-U", "postgres",
                                                    "-E", "UTF8", "--locale=C", "--wal-segsize=1", data},
            .as_server_user = true});
  configure({{"port", std::to_string(port_)},
             {"listen_addresses", "127.0.0.1"},
             {"unix_socket_directories", ""},
             {"fsync", "off"},
             {"lock_timeout", "30s"},
             {"wal_level", "logical"},
             {"wal_keep_size", "4GB"},
             {"max_wal_size", "4GB"},
             {"min_wal_size", "2MB"},
             {"shared_buffers", "32MB"},
             {"max_prepared_transactions", "16"},
             {"timezone", "UTC"},
             {"wal_retrieve_retry_interval", "20ms"},
             {"archive_command", fmt::format("cp %p {0}/%f.tmp && mv {0}/%f.tmp {0}/%f", archive().string())}});
  configure(settings);
  start();
}

// NOLINTNEXTLINE(bugprone-exception-escape): a server that cannot be stopped should end the test run.
Cluster::~Cluster() { stop(); }

Cluster& Cluster::shared_source() {
  static Cluster cluster;
  return cluster;
}

Cluster& Cluster::shared_target() {
  static Cluster cluster{{}, nullptr, target_programs()};
  return cluster;
}

Database Cluster::create(const std::string& setup) {
  Database database{this, fmt::format("db{}", ++databases_)};
  admin().sql(fmt::format("CREATE DATABASE {}", database.name));
  database.sql(setup);
  return database;
}

int Cluster::major() { return std::stoi(admin().sql("SHOW server_version_num")) / 10'000; }

bool Cluster::has_extension(std::string_view name, std::string_view since) {
  return admin().sql(fmt::format("SELECT string_to_array(substring(default_version, '[0-9.]+'), '.')::int[] >= "
                                 "string_to_array('{}', '.')::int[] FROM pg_available_extensions WHERE name = '{}'",
                                 since, name)) == "t";
}

void Cluster::configure(const Variables& settings) {
  std::ofstream file{data_folder() / "postgresql.conf", std::ios::app};
  for (const auto& [name, value] : settings) file << name << " = '" << value << "'\n";
}

void Cluster::start() {
  server_.emplace(Launch{.words = {program("postgres"), "-D", data_folder()}, .as_server_user = true});
  wait_for("the server", [&] {
    if (!server_->is_running()) throw std::runtime_error{server_->errors_so_far()};
    return has(server_->errors_so_far(), "ready to accept");
  });
}

void Cluster::stop(int signal) {
  if (server_) server_->end(signal);
  server_.reset();
}

void Cluster::flush() { admin().sql("SELECT pg_logical_emit_message(true, 'test', '')"); }

std::string Cluster::current_segment() {
  flush();
  return admin().sql("SELECT pg_walfile_name(pg_current_wal_flush_lsn())");
}

void Cluster::archive_current_segment() {
  flush();
  const std::string segment = admin().sql("SELECT pg_walfile_name(pg_switch_wal() - 1)");
  wait_for("the archiver", [&] { return admin().sql("SELECT last_archived_wal FROM pg_stat_archiver") == segment; });
}

bool Cluster::recycle_wal() {
  const Path old = wal_folder() / current_segment();
  for (int round = 0; round < 10 && std::filesystem::exists(old); ++round) {
    flush();
    admin().sql("SELECT pg_switch_wal(), pg_sleep(0.05)");
    admin().sql("CHECKPOINT");
  }
  return !std::filesystem::exists(old);
}

}  // namespace redogate::test
