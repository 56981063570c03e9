// Throw-away PostgreSQL servers on loopback. PG_BIN names the folder of their programs, and
// PG_TARGET_BIN another for the shared target.
#pragma once

#include "common/postgres/connection.h"
#include "tests/support/process.h"

namespace redogate::test {

class Cluster;

Path source_programs();
Path target_programs();
bool is_built_with(std::string_view library, const Path& programs = source_programs());
// The value of wal_compression that gives off, pglz, lz4 or zstd. None if the source cannot.
std::optional<std::string> wal_compression_for(const std::string& method);

struct Database {
  Cluster* cluster;
  std::string name;

  std::string conninfo(std::string_view user = "postgres") const;
  postgres::Connection connect() const;
  // The last statement's rows, with | between values and a blank between rows.
  std::string sql(const std::string& statements) const;
  std::string contents() const;  // A count and a digest of each table in schema public.
  std::vector<std::string> pgbench(std::vector<std::string> options) const;
};

class Cluster {
 public:
  // Segments have 1 MB, which makes switching and archiving them quick.
  explicit Cluster(const Variables& settings = {}, Cluster* standby_of = nullptr, Path programs = source_programs());
  Cluster(const Cluster&) = delete;
  ~Cluster();

  static Cluster& shared_source();  // For tests that leave the server as it is.
  static Cluster& shared_target();

  Database create(const std::string& setup = "");
  Database admin() { return {this, "postgres"}; }
  std::uint16_t port() const { return port_; }
  int major();
  bool has_extension(std::string_view name, std::string_view since = "0");
  std::string program(std::string_view name) const { return programs_ / name; }
  Path data_folder() const { return folder_ / "data"; }
  Path wal_folder() const { return data_folder() / "pg_wal"; }
  Path archive() const { return folder_ / "archive"; }

  void configure(const Variables& settings);  // For the next start.
  void start();
  void stop(int signal = SIGQUIT);  // By default as in a crash.
  void restart(int signal = SIGQUIT) {
    stop(signal);
    start();
  }

  void flush();  // Makes all WAL so far durable.
  std::string current_segment();
  void archive_current_segment();
  // Has the server remove the segments so far; false if something holds them.
  bool recycle_wal();

 private:
  Path programs_;
  ScratchFolder folder_{true};
  std::uint16_t port_ = free_port();
  std::optional<Process> server_;
  int databases_ = 0;
};

}  // namespace redogate::test
