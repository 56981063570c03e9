// Standbys, promotions and lists of hosts.
#pragma once

#include <fmt/core.h>

#include <fstream>

#include "tests/support/test_home.h"

namespace redogate::test {

inline void wait_for_replay(Cluster& primary, Cluster& standby) {
  primary.flush();
  const std::string end = primary.admin().sql("SELECT pg_current_wal_flush_lsn()");
  wait_for("the standby",
           [&] { return standby.admin().sql("SELECT pg_last_wal_replay_lsn() >= '" + end + "'") == "t"; });
}

inline void promote(Cluster& standby) { standby.admin().sql("SELECT pg_promote()"); }

// Starts a stopped server, which has no log that the primary lacks, as its standby.
inline void rejoin(Cluster& server, Cluster& primary) {
  run_well({.words = {"touch", server.data_folder() / "standby.signal"}, .as_server_user = true});
  std::ofstream{server.data_folder() / "postgresql.auto.conf"} << "primary_conninfo = '" << primary.admin().conninfo()
                                                               << "'\n";
  server.start();
}

inline std::string both_hosts(const Cluster& first, const Cluster& second, const std::string& database) {
  return fmt::format("host=127.0.0.1,127.0.0.1 port={},{} user=postgres dbname={}", first.port(), second.port(),
                     database);
}

inline void point_extract_at(const TestHome& home, const std::string& source, const std::string& more) {
  write_file(home / "dirprm/ext.prm",
             fmt::format("EXTRACT ext\nSOURCEDB \"{}\"\nEXTTRAIL ./dirdat/aa\n{}\nTABLE public.*;\n", source, more));
}

// While it lives, a standby makes no restartpoint, and no checkpoint after its promotion.
class HeldCheckpointer {
 public:
  explicit HeldCheckpointer(Cluster& server)
      : process_{
            std::stoi(server.admin().sql("SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'"))} {
    ::kill(process_, SIGSTOP);
  }
  HeldCheckpointer(const HeldCheckpointer&) = delete;
  ~HeldCheckpointer() { ::kill(process_, SIGCONT); }

 private:
  pid_t process_;
};

}  // namespace redogate::test
