#include <gmock/gmock.h>

#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::HasSubstr;

const std::string kSmallGroups = "GROUPTRANSOPS 1\nAPPLY_PARALLELISM 4\n";
const std::string kOutOfOrder = kSmallGroups + "COMMIT_SERIALIZATION DEPENDENT_TRANSACTIONS";

// The replicat's first transaction updates row 1 of the ledger, which another session of the target has locked.
struct HeldUpPair : Pair {
  explicit HeldUpPair(const std::string& more_tables = "")
      : Pair{"", Cluster::shared_source(), kLedger + ledger_rows(1, 3) + more_tables} {
    holder.execute("BEGIN; SELECT FROM ledger WHERE id = 1 FOR UPDATE");
    source.sql("UPDATE ledger SET note = 'first' WHERE id = 1");
  }
  Launch replicat(const std::string& parameters) const {
    home.once("ext");
    home.replicat_parameters(target.conninfo(), parameters);
    return home.daemon("rep");
  }
  void wait_until(const std::string& query, const std::string& answer) const {
    wait_for(query, [&] { return target.sql(query) == answer; });
  }

  postgres::Connection holder = target.connect();
};

const std::string kWaitingAppliers =
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'redogate%' "
    "AND state = 'idle in transaction' AND backend_xid IS NOT NULL";

TEST(Parallel, FullAppliesAheadButCommitsInOrder) {
  HeldUpPair pair;
  pair.source.sql(ledger_rows(4, 4));
  pair.source.sql(ledger_rows(5, 5));
  const Process replicat{pair.replicat(kSmallGroups)};
  pair.wait_until(kWaitingAppliers, "2");
  EXPECT_EQ(pair.target.sql("SELECT count(*) FROM ledger"), "3");
  pair.holder.execute("COMMIT");
  pair.wait_until_equal();
}

TEST(Parallel, WhatCommittedAheadIsNotAppliedAgain) {
  HeldUpPair pair{"CREATE TABLE notes (n int); CREATE TABLE child (id int PRIMARY KEY REFERENCES ledger);"};
  pair.source.sql("INSERT INTO notes VALUES (1)");
  pair.source.sql("UPDATE ledger SET note = 'second' WHERE id = 1; INSERT INTO notes VALUES (2)");
  pair.source.sql("INSERT INTO child VALUES (1)");
  pair.source.sql("INSERT INTO notes VALUES (3)");
  Process replicat{pair.replicat(kOutOfOrder)};
  pair.wait_until("TABLE notes ORDER BY 1", "1 3");
  EXPECT_EQ(pair.target.sql("TABLE child"), "");
  replicat.end(SIGKILL);
  pair.holder.execute("COMMIT");
  pair.home.replicat_parameters(pair.target.conninfo(), "NOBATCHSQL");
  pair.home.once("rep");
  EXPECT_TRUE(pair.is_equal());
  EXPECT_EQ(pair.target.sql("TABLE redogate.checkpoint_ahead"), "");
}

TEST(Parallel, MovingBackAppliesAgainWhatCommittedAhead) {
  HeldUpPair pair;
  pair.source.sql(ledger_rows(4, 4));
  Process replicat{pair.replicat(kOutOfOrder)};
  pair.wait_until("SELECT count(*) FROM ledger", "4");
  replicat.end(SIGKILL);
  pair.holder.execute("DELETE FROM ledger WHERE id = 4; COMMIT");
  EXPECT_THAT(pair.home.rgsci("ALTER rep, EXTSEQNO 0, EXTRBA 0"), testing::ContainsRegex(" 0 .*skipped, 1 "));
  pair.catch_up();
  EXPECT_TRUE(pair.is_equal());
}

TEST(Parallel, AnApplierInTheWayGivesWay) {
  HeldUpPair pair;
  pair.source.sql("UPDATE ledger SET note = 'second' WHERE id = 2");
  const Process replicat{pair.replicat(kSmallGroups)};
  pair.wait_until(kWaitingAppliers, "1");
  // The holder waits for the second applier, that for the first, and that for the holder. The server sees no circle.
  pair.holder.execute("SET lock_timeout = '20s'; SELECT FROM ledger WHERE id = 2 FOR UPDATE; COMMIT");
  pair.wait_until_equal();
}

TEST(Parallel, AFailureCommitsAllBeforeItAndNothingAfter) {
  const Pair pair;
  pair.target.sql(ledger_rows(20, 20));
  for (int id = 1; id <= 30; ++id) pair.source.sql(ledger_rows(id, id));
  pair.home.once("ext");
  pair.home.replicat_parameters(pair.target.conninfo(), kSmallGroups);
  EXPECT_THAT(pair.home.abend_of("rep"), HasSubstr("id = 20"));
  EXPECT_EQ(pair.target.sql("SELECT count(*), max(id) FROM ledger"), "20|20");
}

TEST(Parallel, BothOrdersAreExactlyOnceThroughKillsAndDdl) {
  for (const std::string& parameters : {kSmallGroups, kOutOfOrder}) {
    const Pair pair{"DDL", Cluster::shared_source(), R"(
        CREATE TABLE account (id int PRIMARY KEY, seat int UNIQUE, cents int); CREATE TABLE history (account int);
        INSERT INTO account SELECT i, i, 0 FROM generate_series(1, 200) i)"};
    pair.source.sql(R"(DO $$ DECLARE one int; BEGIN
        SET synchronous_commit = off; PERFORM setseed(0.5);
        FOR i IN 1..3000 LOOP
          one := 1 + floor(random() * 200);
          UPDATE account SET cents = cents + 1, seat = coalesce(
            (SELECT min(free) FROM generate_series(1, 201) free WHERE i % 9 = 0 AND free NOT IN (SELECT seat FROM account)), seat)
          WHERE id = one;
          INSERT INTO history VALUES (one);
          IF i % 1000 = 0 THEN EXECUTE format('ALTER TABLE history ADD c%s int DEFAULT %1$s', i); END IF;
          COMMIT;
        END LOOP; END $$)");
    pair.source.cluster->flush();
    pair.home.once("ext");
    pair.home.replicat_parameters(pair.target.conninfo(), parameters);
    const auto applied = [&] { return std::stoi(pair.target.sql("SELECT count(*) FROM history")); };
    for (int goal = 200; goal < 3000; goal += 300) {
      Process replicat{pair.home.daemon("rep")};
      wait_for("progress", [&] { return applied() >= goal; });
      replicat.end(SIGKILL);
      EXPECT_EQ(pair.target.sql("SELECT sum(cents) - (SELECT count(*) FROM history) FROM account"), "0");
    }
    pair.home.once("rep");
    EXPECT_TRUE(pair.is_equal());
  }
}

}  // namespace
}  // namespace redogate::test
