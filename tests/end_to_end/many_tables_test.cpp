// What a replicat asks of its target must not grow faster than the job.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/link.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string for_each_number(int count, const std::string& statement) {
  return fmt::format("DO $$ BEGIN FOR n IN 1..{} LOOP EXECUTE format('{}', n); COMMIT; END LOOP; END $$", count,
                     statement);
}

// Each row takes forty locks on the target, whose lock table has room for a thousand or so.
Link link_to_small_lock_table(Cluster& small) {
  const std::string table = "CREATE TABLE t (id serial PRIMARY KEY);";
  return {Cluster::shared_source().create(table),
          small.create(table + R"(
      CREATE FUNCTION grab() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN PERFORM pg_advisory_xact_lock(NEW.id, n) FROM generate_series(1, 40) n; RETURN NEW; END';
      CREATE TRIGGER grab BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION grab();
      ALTER TABLE t ENABLE ALWAYS TRIGGER grab)"),
          {}};
}

const Variables kSmallLockTable{{"max_locks_per_transaction", "10"}, {"max_connections", "12"}};

TEST(ManyTables, AGroupThatExhaustsTheTargetIsSplitAndOneTransactionAbends) {
  Cluster small{kSmallLockTable};
  const Link link = link_to_small_lock_table(small);
  link.capture(for_each_number(300, "INSERT INTO t DEFAULT VALUES"));
  EXPECT_THAT(link.home.once("rep"), HasSubstr("fewer transactions at a time"));
  EXPECT_EQ(link.target.sql("SELECT count(*), (SELECT last_value >= 300 FROM t_id_seq) FROM t"), "300|t");

  link.source.sql("INSERT INTO t DEFAULT VALUES");
  const std::string xid = link.source.sql("INSERT INTO t SELECT generate_series(1001, 1300); SELECT txid_current()");
  EXPECT_THAT(link.abend_at(),
              AllOf(HasSubstr("RG-1334"), HasSubstr("transaction " + xid), HasSubstr("max_locks_per_transaction")));
  EXPECT_EQ(link.target.sql("SELECT count(*) FROM t"), "301");

  small.configure({{"max_locks_per_transaction", "1000"}});
  small.restart(SIGINT);
  link.home.once("rep");
  EXPECT_EQ(link.target.contents(), link.source.contents());
}

TEST(ManyTables, ALockTableThatOthersFillIsWaitedFor) {
  Cluster small{kSmallLockTable};
  const Link link = link_to_small_lock_table(small);
  link.capture("INSERT INTO t SELECT generate_series(1, 10)");
  postgres::Connection hog = link.target.connect();
  EXPECT_THROW(hog.execute("SELECT pg_advisory_lock(n) FROM generate_series(1, 100000) n"), postgres::SqlError);
  hog.execute("SELECT pg_advisory_unlock(n) FROM generate_series(1, 100) n");
  Process replicat{link.home.daemon("rep")};
  const auto tries = [&] {
    const std::string said = replicat.errors_so_far();
    int count = 0;
    for (std::size_t at = 0; (at = said.find("RG-1316", at + 1)) != std::string::npos;) ++count;
    return count;
  };
  wait_for("more tries than a transaction of its own making gets", [&] { return tries() > 3; });
  hog.execute("SELECT pg_advisory_unlock_all()");
  wait_for("the rows", [&] { return link.target.sql("SELECT count(*) FROM t") == "10"; });
}

// How often the trace shows that a table was bound.
int bindings_of(const Link& link, const std::string& table) {
  const std::string trace = read_file(link.home / "dirrpt/rep.trc");
  const std::string values = fmt::format("$1 = 'public', $2 = '{}', $3 = 'R'", table);
  int count = 0;
  for (std::size_t at = 0; (at = trace.find(values, at + 1)) != std::string::npos;) ++count;
  return count;
}

TEST(ManyTables, DdlHasOnlyTheTablesThatItReachesBoundAnew) {
  const std::string setup = R"(
      CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE aside (id int PRIMARY KEY, mood mood); CREATE TABLE lone (id int);
      CREATE TABLE owner (id int PRIMARY KEY);
      CREATE TABLE whole (id int PRIMARY KEY) PARTITION BY RANGE (id);
      CREATE TABLE part PARTITION OF whole FOR VALUES FROM (0) TO (100))";
  const Link link{setup, setup, {.extract = "DDL", .replicat = "DDL INCLUDE MAPPED\nTRACE VALUES"}};
  int id = 0;
  const auto after = [&](const std::string& ddl) {
    if (!ddl.empty()) link.source.sql(ddl);
    link.source.sql(fmt::format(
        "INSERT INTO aside VALUES ({0}); INSERT INTO owner VALUES ({0}); INSERT INTO whole VALUES ({0})", ++id));
  };
  after("");
  for (const char* ddl :
       {"CREATE INDEX ON lone (id)", "ALTER TABLE lone RENAME TO single", "CREATE TABLE fresh (id serial PRIMARY KEY)",
        "CREATE VIEW v AS TABLE single", "CREATE TYPE unused AS ENUM ('a')", "DROP TABLE fresh",
        "CREATE FUNCTION one() RETURNS int LANGUAGE sql RETURN 1",
        "CREATE TABLE sibling PARTITION OF whole FOR VALUES FROM (100) TO (200)"})
    after(ddl);
  after("ALTER TABLE whole ADD CHECK (id > 0)");
  after("ALTER TABLE single ADD FOREIGN KEY (id) REFERENCES owner");
  link.carry();
  EXPECT_EQ(bindings_of(link, "aside"), 1);
  EXPECT_EQ(bindings_of(link, "part"), 2);
  EXPECT_EQ(bindings_of(link, "owner"), 2);

  std::filesystem::remove(link.home / "dirrpt/rep.trc");
  after("");
  after("ALTER TYPE mood ADD VALUE 'wild'");
  link.carry();
  EXPECT_EQ(bindings_of(link, "aside"), 2);
  EXPECT_EQ(link.target.contents(), link.source.contents());
}

TEST(ManyTables, AColumnOfTheTargetsOwnThatTakesNumbersKeepsTheOrder) {
  const Link link{"CREATE TABLE t (id int PRIMARY KEY)", "CREATE TABLE t (id int PRIMARY KEY, place serial)", {}};
  link.carry("INSERT INTO t VALUES (3), (1); DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (4), (2)");
  EXPECT_EQ(link.target.sql("TABLE t ORDER BY place"), "3|1 4|3 2|4");
}

TEST(UncheckedNotNull, MakesNoKeyUntilItIsValidated) {
  if (Cluster::shared_source().major() < 18 || Cluster::shared_target().major() < 18) GTEST_SKIP() << "from version 18";
  const std::string setup = R"(
      CREATE TABLE parts (code text UNIQUE, note text); ALTER TABLE parts REPLICA IDENTITY FULL;
      INSERT INTO parts VALUES (NULL, 'a'), (NULL, 'b'), (NULL, 'c'); ALTER TABLE parts ADD NOT NULL code NOT VALID)";
  const Link link{setup, setup, {}};
  link.capture("DELETE FROM parts WHERE note = 'c'; UPDATE parts SET code = 'B' WHERE note = 'b'");
  EXPECT_THAT(link.home.once("rep"), AllOf(HasSubstr("with no key"), Not(HasSubstr("key (code)"))));
  EXPECT_EQ(link.target.contents(), link.source.contents());
  link.source.sql("UPDATE parts SET code = 'A' WHERE note = 'a'");
  link.capture("ALTER TABLE parts VALIDATE CONSTRAINT parts_code_not_null; UPDATE parts SET note = 'z'");
  EXPECT_THAT(link.home.once("rep"), HasSubstr("key (code)"));
  EXPECT_EQ(link.target.contents(), link.source.contents());
}

TEST(UncheckedNotNull, IsNoReplicaIdentity) {
  if (Cluster::shared_source().major() < 18 || Cluster::shared_target().major() < 18) GTEST_SKIP() << "from version 18";
  const std::string setup = R"(
      CREATE TABLE parts (code text UNIQUE, note text); INSERT INTO parts VALUES (NULL, 'a'), (NULL, 'b');
      ALTER TABLE parts ADD NOT NULL code NOT VALID; ALTER TABLE parts REPLICA IDENTITY USING INDEX parts_code_key)";
  const Link link{setup, setup, {}};
  EXPECT_THAT(link.abend_at("DELETE FROM parts WHERE note = 'b'"), HasSubstr("RG-1310"));
  EXPECT_EQ(link.target.sql("SELECT count(*) FROM parts"), "2");
}

}  // namespace
}  // namespace redogate::test
