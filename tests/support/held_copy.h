// An INSTANTIATE that waits in the rows of the table `gate`, so that a test can act in the middle of it.
#pragma once

#include <csignal>
#include <optional>
#include <string>

#include "tests/support/link.h"

namespace redogate::test {

// Tables are copied largest first, so those of a few rows come after it.
inline const std::string kGateOfSource =
    "CREATE TABLE gate (id int PRIMARY KEY); INSERT INTO gate SELECT generate_series(1, 2000);";
inline const std::string kGateOfTarget =
    "CREATE TABLE gate (id int PRIMARY KEY, CONSTRAINT slow CHECK (pg_advisory_xact_lock_shared(1)::text = ''));";

class HeldCopy {
 public:
  explicit HeldCopy(const Link& link, const std::string& options = "") : holder_{link.target.connect()} {
    holder_.execute("SELECT pg_advisory_lock(1)");
    copy_.emplace(Launch{{PROGRAM_DIR "/rgsci", "-c", "INSTANTIATE " + kPair + ", PARALLEL 1" + options},
                         {{"REDOGATE_HOME", link.home.path()}}});
    wait_for("the copy to reach the gate", [&] {
      return link.target.sql(
                 "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = "
                 "'advisory'") == "1";
    });
  }

  void kill() {
    copy_.value().end(SIGKILL);
    holder_.execute("SELECT pg_advisory_unlock(1)");
  }
  Outcome finish() {
    holder_.execute("SELECT pg_advisory_unlock(1)");
    return copy_.value().wait();
  }

 private:
  postgres::Connection holder_;
  std::optional<Process> copy_;
};

}  // namespace redogate::test
