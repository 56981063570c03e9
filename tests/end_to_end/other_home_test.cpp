// INSTANTIATE, VERIFY, WAIT and CUTOVER with the replicat in another home.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

struct TwoHomes {
  explicit TwoHomes(const std::string& setup, const std::string& pump_tables = "TABLE public.*;")
      : source{Cluster::shared_source().create(setup)}, target{Cluster::shared_target().create()} {
    source.cluster->admin().sql("CHECKPOINT");
    near.add_extract(source);
    write_file(near / "dirprm/pump.prm",
               fmt::format("EXTRACT pump\nRMTHOST 127.0.0.1, MGRPORT {}, COMPRESS\nRMTTRAIL ./dirdat/ra\n{}\n", port,
                           pump_tables));
    near.rgsci(
        "ADD EXTRACT pump, EXTTRAILSOURCE ./dirdat/aa\nADD RMTTRAIL ./dirdat/ra, EXTRACT pump\n"
        "ADD CERTIFICATES near.example, 127.0.0.1");
    std::filesystem::create_directories(far / "dircrd");
    std::filesystem::rename(near / "dircrd/tls/for/127.0.0.1", far / "dircrd/tls");
    far.replicat_parameters(target.conninfo());
    far.rgsci("ADD REPLICAT rep, EXTTRAIL ./dirdat/ra");
    start_manager("");
    near.rgsci("START ER *");
  }

  void start_manager(const std::string& rules) const {
    far.try_rgsci("STOP MGR");
    write_file(far / "dirprm/mgr.prm", fmt::format("PORT {}\n{}\n", port, rules));
    far.rgsci("START MGR");
  }

  Database source;
  Database target;
  TestHome near;
  TestHome far;
  std::uint16_t port = free_port();
};

TEST(OtherHome, AWholeMigrationIsRunFromTheExtractsHome) {
  const TwoHomes homes{kLedger + ledger_rows(1, 150'000) + R"(
      CREATE TABLE scan (id serial PRIMARY KEY, image oid); CREATE INDEX ON scan (image);
      INSERT INTO scan (image) VALUES (lo_from_bytea(0, repeat('ab', 2000000)::bytea));
      CREATE UNLOGGED TABLE cart (id int PRIMARY KEY); INSERT INTO cart VALUES (1);
      CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM scan;)"};
  EXPECT_THAT(homes.near.rgsci("INSTANTIATE " + kPair), HasSubstr("Copied"));
  homes.far.rgsci("START rep");
  homes.source.sql("DELETE FROM ledger WHERE id > 1000; INSERT INTO scan (image) VALUES (NULL)");
  homes.near.rgsci(kWait);
  EXPECT_EQ(homes.target.contents(), homes.source.contents());

  homes.target.sql("UPDATE ledger SET note = 'wrong' WHERE id = 7");
  const Outcome verdict = homes.near.try_rgsci("VERIFY REPLICAT rep, FROM EXTRACT pump", {"--json"});
  EXPECT_EQ(verdict.status, 1);
  EXPECT_THAT(verdict.out, AllOf(HasSubstr(R"("key":"id = 7")"), HasSubstr(R"("ok":false)"), HasSubstr("RG-1031")));
  homes.near.rgsci("VERIFY " + kPair + ", REPAIR");

  homes.source.sql("INSERT INTO cart VALUES (2); REFRESH MATERIALIZED VIEW total");
  EXPECT_THAT(homes.near.try_rgsci("CUTOVER " + kPair + ", REVERSE").out, HasSubstr("one home"));
  EXPECT_THAT(homes.near.rgsci("CUTOVER " + kPair), HasSubstr("\nGO"));
  EXPECT_EQ(homes.target.contents(), homes.source.contents());
  EXPECT_EQ(
      homes.target.sql("SELECT nextval('scan_id_seq'), length(lo_get(image)), (TABLE total) FROM scan WHERE id = 1"),
      "3|4000000|2");
}

TEST(OtherHome, GetsOnlyWhatThePumpSends) {
  const TwoHomes homes{R"(CREATE TABLE person (id int PRIMARY KEY, land text, pin text DEFAULT 'hush');
                          INSERT INTO person VALUES (1, 'NO'), (2, 'SE');
                          CREATE TABLE secret (id serial PRIMARY KEY); CREATE VIEW of_secret AS TABLE secret;
                          CREATE UNLOGGED TABLE secret_cart AS SELECT 1 AS id;)" +
                           kLedger,
                       "TABLEEXCLUDE public.secret*\nTABLE public.person, COLSEXCEPT (pin), WHERE (land = 'NO');\n"
                       "TABLE public.*;"};
  EXPECT_THAT(homes.near.rgsci("INSTANTIATE " + kPair), Not(HasSubstr("hush")));
  homes.far.rgsci("START rep");
  homes.source.sql("INSERT INTO person VALUES (3, 'NO'), (4, 'DK'); INSERT INTO secret DEFAULT VALUES");
  EXPECT_THAT(homes.near.rgsci("CUTOVER " + kPair),
              AllOf(HasSubstr("person: 2 row(s), equal"), Not(HasSubstr("secret"))));
  EXPECT_EQ(homes.target.sql("SELECT * FROM person ORDER BY id"), "1|NO 3|NO");
  EXPECT_EQ(homes.target.sql("SELECT count(*) FROM pg_class WHERE relname LIKE '%secret%'"), "0");
}

TEST(OtherHome, APeerActsOnlyOnReplicatsOfItsOwnTrail) {
  const TwoHomes homes{kLedger};
  write_file(homes.far / "dirprm/rep2.prm", "REPLICAT rep2\nTARGETDB \"sqlite:other.db\"\nMAP public.*, TARGET *;\n");
  homes.far.rgsci("ADD REPLICAT rep2, EXTTRAIL ./dirdat/rb");
  EXPECT_THAT(homes.near.try_rgsci("INSTANTIATE REPLICAT rep2, FROM EXTRACT ext").err,
              AllOf(HasSubstr("RG-1208"), HasSubstr("no REPLICAT REP2 reads ./dirdat/ra")));

  write_file(
      homes.near / "dirprm/pump2.prm",
      fmt::format("EXTRACT pump2\nRMTHOST 127.0.0.1, MGRPORT {}\nRMTTRAIL ./dirdat/ra\nTABLE public.*;\n", homes.port));
  homes.near.rgsci("ADD EXTRACT pump2, EXTTRAILSOURCE ./dirdat/aa");
  EXPECT_THAT(homes.near.try_rgsci("INSTANTIATE " + kPair).err, HasSubstr("FROM EXTRACT pump2, RMTHOST 127.0.0.1"));
  EXPECT_THAT(homes.near.try_rgsci("INSTANTIATE REPLICAT rep, FROM EXTRACT pump2").err, HasSubstr("another pump's"));

  const std::string by_pump = fmt::format(
      "INSTANTIATE REPLICAT rep, FROM EXTRACT pump, RMTHOST 127.0.0.1, MGRPORT {}, RMTTRAIL ./dirdat/ra", homes.port);
  homes.near.rgsci("STOP pump");
  homes.start_manager("ACCESSRULE, PROG SERVER, NAME near.example, TRAIL ./dirdat/rb, ALLOW");
  EXPECT_THAT(homes.near.try_rgsci(by_pump).err, HasSubstr("no ACCESSRULE allows it"));
  EXPECT_EQ(homes.target.sql("SELECT to_regclass('ledger') IS NULL"), "t");
  homes.start_manager("ACCESSRULE, PROG SERVER, NAME near.example, TRAIL ./dirdat/ra, ALLOW");
  EXPECT_THAT(homes.near.rgsci(by_pump), HasSubstr("Copied 1 table(s)"));
}

TEST(OtherHome, WaitFailsWhileThePumpOrTheManagerIsDown) {
  const TwoHomes homes{kLedger};
  homes.near.rgsci("INSTANTIATE " + kPair + "\nSTOP pump");
  homes.far.rgsci("START rep");
  homes.source.sql(ledger_rows(1, 5));
  EXPECT_THAT(homes.near.try_rgsci(kWait).err, HasSubstr("EXTRACT PUMP"));
  EXPECT_THAT(homes.near.rgsci("VERIFY " + kPair), HasSubstr("5 row(s), equal"));  // It runs the pump once.
  homes.far.rgsci("STOP MGR");
  EXPECT_THAT(homes.near.try_rgsci(kWait).err, HasSubstr("cannot reach REPLICAT rep at 127.0.0.1"));
}

}  // namespace
}  // namespace redogate::test
