// Throw-away PostgreSQL servers on loopback. PG_BIN names the folder of their programs.
#pragma once

#include "common/postgres/connection.h"
#include "tests/support/process.h"

namespace redogate::test {

class Cluster;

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
  explicit Cluster(const Variables& settings = {}, Cluster* standby_of = nullptr);
  Cluster(const Cluster&) = delete;
  ~Cluster();

  static Cluster& shared_source();  // For tests that leave the server as it is.
  static Cluster& shared_target();

  Database create(const std::string& setup = "");
  Database admin() { return {this, "postgres"}; }
  std::uint16_t port() const { return port_; }
  Path wal_folder() const { return folder_ / "data/pg_wal"; }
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
  ScratchFolder folder_{true};
  std::uint16_t port_ = free_port();
  std::optional<Process> server_;
  int databases_ = 0;
};

}  // namespace redogate::test
