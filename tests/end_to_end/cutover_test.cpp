#include <fmt/core.h>
#include <gmock/gmock.h>

#include <future>

#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string kCutover = "CUTOVER " + kPair + ", TIMEOUT 60 SECONDS";
const std::string kTickets = "CREATE TABLE ticket (id serial PRIMARY KEY, note text);";
const std::string kOneTicket = "INSERT INTO ticket (note) VALUES ('one');";

struct FlowingPair : Pair {
  explicit FlowingPair(const std::string& setup = kTickets) : Pair{"", Cluster::shared_source(), setup} {
    home.rgsci("START ER *");
  }

  void log_in_as(const std::string& role) const {
    write_file(
        home / "dirprm/ext.prm",
        fmt::format("EXTRACT ext\nSOURCEDB \"{}\"\nEXTTRAIL ./dirdat/aa\nTABLE public.*;\n", source.conninfo(role)));
  }

  // `meanwhile` is run on the source while the command waits for the replicat.
  Outcome cut_over_during(const std::string& meanwhile, const std::string& options = "") const {
    postgres::Connection obstacle = target.connect();
    obstacle.execute("BEGIN; LOCK ticket IN SHARE MODE");
    source.sql(kOneTicket);
    wait_until_captured();
    auto outcome = std::async(std::launch::async, [&] { return home.try_rgsci(kCutover + options); });
    // The wait has two connections of its own.
    wait_for("the command to wait", [&] {
      return source.sql(
                 "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND "
                 "application_name LIKE 'redogate-copy%'") == "4";
    });
    source.sql(meanwhile);
    obstacle.execute("COMMIT");
    return outcome.get();
  }
};

void expect_no_go(const Outcome& outcome, const std::string& reason) {
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("NO GO"), HasSubstr(reason))) << outcome.err;
}

TEST(Cutover, SetsSequencesExactlyAndTheyStay) {
  const FlowingPair pair{kTickets +
                         "CREATE TABLE down (id int GENERATED ALWAYS AS IDENTITY (INCREMENT -2) PRIMARY KEY);"
                         "CREATE TABLE fresh (id serial PRIMARY KEY);"};
  pair.target.sql("SELECT setval('fresh_id_seq', 500)");
  pair.source.sql(kOneTicket + kOneTicket + "INSERT INTO down DEFAULT VALUES");
  pair.source.sql("BEGIN; SELECT nextval('ticket_id_seq') FROM generate_series(1, 40); ROLLBACK");
  EXPECT_THAT(pair.home.try_rgsci(kCutover, {"--json"}).out,
              AllOf(HasSubstr(R"("go":true)"), HasSubstr(R"("sequences":3)"), HasSubstr(R"("reasons":[])")));
  pair.home.rgsci("KILL ER *\nSTART ER *\n" + kWait);
  EXPECT_EQ(pair.target.sql("SELECT nextval('ticket_id_seq'), nextval('down_id_seq'), nextval('fresh_id_seq')"),
            "43|-3|1");
}

TEST(Cutover, BringsUnloggedTablesAndThenViewsInTheirOrder) {
  const FlowingPair pair{kTickets + R"(
      CREATE UNLOGGED TABLE cart (id int PRIMARY KEY);
      CREATE FUNCTION hidden_read() RETURNS int8 LANGUAGE plpgsql AS 'BEGIN RETURN (TABLE public.a_outer); END';
      CREATE MATERIALIZED VIEW by_function AS SELECT hidden_read() WITH NO DATA;
      CREATE VIEW between_them AS SELECT 0::int8 AS n;
      CREATE MATERIALIZED VIEW a_outer AS SELECT n + 1 AS n FROM between_them;
      CREATE MATERIALIZED VIEW b_inner AS SELECT (SELECT count(*) FROM ticket) + (SELECT count(*) FROM cart) AS n;
      CREATE OR REPLACE VIEW between_them AS SELECT n FROM b_inner;
      CREATE MATERIALIZED VIEW c_unfilled AS TABLE ticket;)"};
  pair.target.sql("INSERT INTO cart VALUES (9)");
  pair.source.sql(kOneTicket + R"(INSERT INTO cart VALUES (1), (2); REFRESH MATERIALIZED VIEW b_inner;
                                  REFRESH MATERIALIZED VIEW a_outer; REFRESH MATERIALIZED VIEW c_unfilled WITH NO DATA;
                                  REFRESH MATERIALIZED VIEW by_function)");
  EXPECT_THAT(pair.home.rgsci(kCutover), HasSubstr("\nGO"));
  EXPECT_EQ(pair.target.sql("SELECT * FROM cart ORDER BY 1"), "1 2");
  EXPECT_EQ(pair.target.sql("SELECT * FROM a_outer, by_function"), "4|4");

  pair.target.sql("INSERT INTO cart VALUES (3)");  // The application has moved.
  expect_no_go(pair.home.try_rgsci(kCutover), "confirm");
  EXPECT_EQ(pair.target.sql("SELECT * FROM cart ORDER BY 1"), "1 2 3");
  EXPECT_THAT(pair.home.rgsci(kCutover + " !"), HasSubstr("\nGO"));
  EXPECT_EQ(pair.target.sql("SELECT ispopulated FROM pg_matviews WHERE matviewname = 'c_unfilled'"), "f");
}

TEST(Cutover, NamesOpenAndPreparedWritersWithNoSuperuser) {
  const FlowingPair pair;
  const std::string role = "watcher_" + pair.source.name;
  pair.source.sql(fmt::format("CREATE ROLE {} LOGIN IN ROLE pg_read_all_data, pg_read_all_settings", role));
  write_file(
      pair.home / "dirprm/ext.prm",
      fmt::format("EXTRACT ext\nSOURCEDB \"{}\"\nEXTTRAIL ./dirdat/aa\nTABLE public.*;\n", pair.source.conninfo(role)));
  postgres::Connection reader = pair.source.connect();
  reader.execute("BEGIN; TABLE ticket");
  postgres::Connection writer = pair.source.connect();
  pair.open_transaction(writer, "SET application_name = till;" + kOneTicket);
  expect_no_go(pair.home.try_rgsci(kCutover), "application till");
  writer.execute("PREPARE TRANSACTION 'sale'");
  EXPECT_THAT(pair.home.try_rgsci(kCutover, {"--json"}).out, AllOf(HasSubstr(R"("go":false)"), HasSubstr("'sale'")));
  writer.execute("COMMIT PREPARED 'sale'");
  EXPECT_THAT(pair.home.rgsci(kCutover), HasSubstr("\nGO"));
  EXPECT_TRUE(pair.is_equal());
}

TEST(Cutover, NoticesWhatIsWrittenWhileItRuns) {
  const FlowingPair pair{kTickets +
                         "CREATE UNLOGGED TABLE cart (id int PRIMARY KEY, n int); INSERT INTO cart VALUES (1, 1)"};
  expect_no_go(pair.cut_over_during("UPDATE ticket SET note = 'late'"), "after CUTOVER began: public.ticket");
  expect_no_go(pair.cut_over_during("SELECT nextval('ticket_id_seq')"), "public.ticket_id_seq");
  expect_no_go(pair.cut_over_during("UPDATE cart SET n = 2"), "CUTOVER began: public.cart");
  // The pair can go on: the numbers that the source has set aside are still free on the target.
  EXPECT_EQ(pair.target.sql("SELECT last_value > 30 FROM ticket_id_seq"), "t");
  EXPECT_EQ(pair.cut_over_during("UPDATE cart SET n = 3", ", EXCLUDE public.cart").status, 0);
}

TEST(Cutover, SaysNoGoIfTheTargetDiffersOrLags) {
  const FlowingPair pair{kTickets + kLedger};
  pair.target.sql("INSERT INTO ledger VALUES (7, 'stray')");
  expect_no_go(pair.home.try_rgsci(kCutover), "public.ledger");
  EXPECT_THAT(pair.home.rgsci(kCutover + ", EXCLUDE public.ledger"), HasSubstr("\nGO"));
  postgres::Connection obstacle = pair.target.connect();
  obstacle.execute("BEGIN; LOCK ticket");
  pair.source.sql(kOneTicket);
  expect_no_go(pair.home.try_rgsci("CUTOVER " + kPair + ", TIMEOUT 2 SECONDS"), "NO GO");
  obstacle.execute("COMMIT");
  pair.home.rgsci("STOP rep");
  pair.source.sql(kOneTicket);
  expect_no_go(pair.home.try_rgsci(kCutover + ", EXCLUDE public.ledger"), "REPLICAT REP");
}

TEST(Cutover, WorksWithSqlite) {
  const Database source = Cluster::shared_source().create(kTickets + "CREATE UNLOGGED TABLE cart (id int PRIMARY KEY)");
  const TestHome home;
  home.add_extract(source);
  home.add_replicat("sqlite:copy.db", "", "MAP public.*, TARGET *;");
  home.rgsci("INSTANTIATE " + kPair + "\nSTART ER *");
  source.sql(kOneTicket + "INSERT INTO cart VALUES (1), (2)");
  expect_no_go(home.try_rgsci(kCutover + ", REVERSE"), "no extract can capture from SQLite");
  EXPECT_THAT(home.rgsci(kCutover), AllOf(HasSubstr("cart: 2 row(s), equal"), HasSubstr("\nGO")));
}

TEST(Cutover, GoesThereAndBackWithWritesOnBothLegs) {
  const Database source = Cluster::shared_source().create(kTickets);
  const Database target = Cluster::shared_target().create("CREATE SCHEMA \"New\"; CREATE TABLE \"New\".own (id int)");
  const TestHome home;
  home.add_extract(source, "DDL INCLUDE MAPPED");
  home.add_replicat(target.conninfo(), "USERID postgres, PASSWORD \"two words\"\nDDL INCLUDE MAPPED",
                    "MAP public.*, TARGET \"New\".*;");
  home.rgsci("INSTANTIATE " + kPair + "\nSTART ER *");
  source.sql(kOneTicket + kOneTicket + "UPDATE ticket SET note = 'old' WHERE id = 1");
  EXPECT_THAT(home.rgsci(kCutover + ", REVERSE"), HasSubstr("CUTOVER REPLICAT backrep, FROM EXTRACT backext"));
  EXPECT_TRUE(home.shows("rep", "STOPPED"));
  EXPECT_THAT(read_file(home / "dirprm/backext.prm"), HasSubstr("USERID postgres, PASSWORD \"two words\""));
  EXPECT_EQ(std::filesystem::status(home / "dirprm/backext.prm").permissions(),
            std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);

  target.sql(
      "SET search_path = \"New\";" + kOneTicket +
      "UPDATE ticket SET note = 'new' WHERE id = 2; DELETE FROM ticket WHERE id = 1; INSERT INTO own VALUES (1)");
  target.sql("ALTER TABLE \"New\".ticket ADD paid bool DEFAULT true");
  home.rgsci("CUTOVER REPLICAT backrep, FROM EXTRACT backext, REVERSE");
  source.sql(kOneTicket + "UPDATE ticket SET note = 'back' WHERE id = 3");
  home.rgsci("WAIT REPLICAT backrep2, FROM EXTRACT backext2");
  EXPECT_EQ(source.sql("SELECT * FROM ticket ORDER BY id"), "2|new|t 3|back|t 4|one|t");
  EXPECT_EQ(target.sql("SELECT * FROM \"New\".ticket ORDER BY id"), "2|new|t 3|back|t 4|one|t");
}

TEST(Cutover, RefusesAReversePairThatCannotWorkBeforeItChangesAnything) {
  const FlowingPair pair{kTickets + kLedger};
  const auto expect_refusal = [&](const std::string& maps, const std::string& reason) {
    pair.home.replicat_parameters(pair.target.conninfo(), "", maps);
    expect_no_go(pair.home.try_rgsci(kCutover + ", REVERSE"), reason);
    EXPECT_THAT(pair.home.files_in("dirprm"), Not(testing::Contains("backext.prm")));
    EXPECT_TRUE(pair.home.shows("rep", "RUNNING"));
  };
  expect_refusal("MAP public.ticket, TARGET public.ticket, WHERE (id > 3);", "filters, reshapes or renames");
  expect_refusal("IGNOREDELETES\nMAP public.*, TARGET public.*;", "leaves out or converts");
  expect_refusal("MAP public.*, TARGET public.*_copy;", "what a wildcard matches");
  expect_refusal("MAP public.ticket, TARGET public.ledger;\nMAP public.ledger, TARGET public.ledger;",
                 "go to public.ledger");

  const std::string role = "reader_" + pair.source.name;
  pair.source.sql(
      fmt::format("CREATE ROLE {0} LOGIN IN ROLE pg_read_all_data;"
                  "ALTER ROLE {0} SET session_replication_role = replica",
                  role));
  write_file(
      pair.home / "dirprm/ext.prm",
      fmt::format("EXTRACT ext\nSOURCEDB \"{}\"\nEXTTRAIL ./dirdat/aa\nTABLE public.*;\n", pair.source.conninfo(role)));
  expect_refusal("MAP public.*, TARGET public.*;", "may not change public.ledger");
}

TEST(Cutover, PutsEverythingBackIfTheReversePairFailsToStart) {
  const FlowingPair pair;
  const std::string role = "no_creator_" + pair.source.name;
  pair.source.sql(kOneTicket + fmt::format("CREATE ROLE {0} LOGIN IN ROLE pg_read_all_data; GRANT ALL ON ticket TO {0};"
                                           "ALTER ROLE {0} SET session_replication_role = replica",
                                           role));
  pair.log_in_as(role);
  expect_no_go(pair.home.try_rgsci(kCutover + ", REVERSE"), "no reverse pair");
  EXPECT_THAT(pair.home.rgsci("INFO ALL"), Not(HasSubstr("BACK")));
  EXPECT_THAT(pair.home.files_in("dirprm"), Not(testing::Contains("backext.prm")));
  EXPECT_EQ(pair.target.sql("SELECT last_value FROM ticket_id_seq"), "33");
  pair.source.sql(kOneTicket);
  pair.wait_until_equal();
}

TEST(Cutover, RefusesAReversePairFromAServerThatLogsTooLittle) {
  Cluster sparing{{{"wal_level", "replica"}}};
  const Database source = Cluster::shared_source().create(kLedger);
  const TestHome home;
  home.add_extract(source);
  home.add_replicat(sparing.create(kLedger).conninfo());
  expect_no_go(home.try_rgsci(kCutover + ", REVERSE"), "wal_level");
}

}  // namespace
}  // namespace redogate::test
