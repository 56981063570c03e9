// Each job runs with exactly the rights of docs/privileges.md, and without any one of them it says what grants it.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::HasSubstr;

// The table's name and the roles' need quotes.
const std::string kOwnedShop = R"(CREATE SCHEMA shop; CREATE TABLE shop."order" (id serial PRIMARY KEY, note text);)";
const std::string kRows = R"(SELECT * FROM shop."order" ORDER BY id)";

struct Right {
  const Database* database;
  std::string grant;
  std::string revoke;
};
using Rights = std::vector<Right>;

Rights operator+(Rights some, const Rights& more) {
  some.insert(some.end(), more.begin(), more.end());
  return some;
}

// A database in which PUBLIC may do nothing, and a role that may only log in.
struct Side {
  Side(Cluster& cluster, const std::string& setup) : database{cluster.create(setup)} {
    database.sql(
        fmt::format("CREATE ROLE {} LOGIN; REVOKE ALL ON DATABASE {} FROM PUBLIC; REVOKE ALL ON SCHEMA public "
                    "FROM PUBLIC",
                    role, database.name));
  }

  Right may(const std::string& what) const {
    return {&database, fmt::format("GRANT {} TO {};", what, role), fmt::format("REVOKE {} FROM {}", what, role)};
  }
  Right may_in_database(const std::string& what) const { return may(what + " ON DATABASE " + database.name); }
  Right is(const std::string& attribute) const {
    return {&database, fmt::format("ALTER ROLE {} {};", role, attribute),
            fmt::format("ALTER ROLE {} NO{}", role, attribute)};
  }
  Right keeps_triggers_off() const {
    if (database.cluster->major() >= 15) return may("SET ON PARAMETER session_replication_role");
    return {&database, fmt::format("ALTER ROLE {} SET session_replication_role = replica;", role),
            fmt::format("ALTER ROLE {} RESET ALL", role)};
  }
  std::string conninfo() const { return database.conninfo("Role-" + database.name); }

  Database database;
  std::string role = fmt::format(R"("Role-{}")", database.name);
};

void grant(const Rights& rights) {
  for (const Right& right : rights) right.database->sql(right.grant);
}

// The job must leave its work undone when it fails. The rights are gone again afterwards.
void expect_needs(const Rights& rights, const std::function<Outcome()>& job) {
  grant(rights);
  for (const Right& right : rights) {
    right.database->sql(right.revoke);
    const Outcome refused = job();
    EXPECT_EQ(refused.status, 1) << right.revoke;
    EXPECT_THAT(refused.out + refused.err, testing::AllOf(HasSubstr(right.grant), Not(HasSubstr("unexpected"))));
    right.database->sql(right.grant);
  }
  const Outcome allowed = job();
  EXPECT_EQ(allowed.status, 0) << allowed.out << allowed.err;
  for (const Right& right : rights) right.database->sql(right.revoke);
}

class Privileges : public testing::Test {
 protected:
  void write_extract(const std::string& more = "") const {
    write_file(
        home / "dirprm/ext.prm",
        fmt::format("EXTRACT ext\nSOURCEDB \"{}\"\n{}\nEXTTRAIL ./dirdat/aa\nTABLE shop.*;", source.conninfo(), more));
  }
  // With all that the extract needs, and a schema for the replicat.
  void add_pair(const std::string& of_extract = "", const std::string& of_replicat = "") const {
    grant({source.may_in_database("CONNECT"), source.may("pg_read_all_settings")});
    source.database.sql("CHECKPOINT");
    write_extract(of_extract);
    home.rgsci("ADD EXTRACT ext, TRANLOG, BEGIN NOW\nADD EXTTRAIL ./dirdat/aa, EXTRACT ext");
    target.database.sql("CREATE SCHEMA redogate AUTHORIZATION " + target.role);
    home.add_replicat(target.conninfo(), of_replicat, "MAP shop.*, TARGET shop.*;");
  }
  void capture(const std::string& statements) const {
    source.database.sql(statements);
    home.once("ext");
  }
  std::function<Outcome()> command(const std::string& line) const {
    return [this, line] { return home.try_rgsci(line); };
  }
  std::function<Outcome()> run_of(const std::string& group) const {
    return [this, group] { return home.try_once(group); };
  }
  Rights to_log_in() const { return {target.may_in_database("CONNECT"), target.keeps_triggers_off()}; }
  Rights to_read() const { return {source.may("USAGE ON SCHEMA shop"), source.may(R"(SELECT ON shop."order")")}; }
  Rights on_orders(std::initializer_list<const char*> actions) const {
    Rights rights{target.may("USAGE ON SCHEMA shop")};
    for (const char* action : actions) rights.push_back(target.may(fmt::format(R"({} ON shop."order")", action)));
    return rights;
  }
  Rights to_set_sequence() const {
    return {target.may("SELECT ON SEQUENCE shop.order_id_seq"), target.may("UPDATE ON SEQUENCE shop.order_id_seq")};
  }

  Side source{Cluster::shared_source(), kOwnedShop};
  Side target{Cluster::shared_target(), kOwnedShop};
  TestHome home;
};

TEST_F(Privileges, OfAnExtractThatReadsFiles) {
  write_extract();
  const Rights rights{source.may_in_database("CONNECT"), source.may("pg_read_all_settings")};
  expect_needs(rights, command("ADD EXTRACT ext, TRANLOG, BEGIN NOW\nADD EXTTRAIL ./dirdat/aa, EXTRACT ext"));
  source.database.sql(R"(INSERT INTO shop."order" VALUES (1, 'first'))");
  expect_needs(rights, run_of("ext"));
  write_extract(fmt::format("TRANLOGOPTIONS ALTLOGDEST \"{}\"", source.database.cluster->wal_folder().string()));
  source.database.sql(R"(INSERT INTO shop."order" VALUES (2, 'second'))");
  expect_needs({rights.front()}, run_of("ext"));
  EXPECT_THAT(home.trail(), testing::AllOf(HasSubstr("first"), HasSubstr("second")));
}

TEST_F(Privileges, OfAnExtractThatStreamsAndHoldsTheLog) {
  write_extract("TRANLOGOPTIONS STREAM, LOGRETENTION ENABLED");
  const Rights rights{source.is("LOGIN"), source.may_in_database("CONNECT"), source.is("REPLICATION")};
  expect_needs(rights, command("REGISTER EXTRACT ext LOGRETENTION"));
  expect_needs(rights, command("ADD EXTRACT ext, TRANLOG, BEGIN NOW\nADD EXTTRAIL ./dirdat/aa, EXTRACT ext"));
  expect_needs(rights, run_of("ext"));
  expect_needs(rights, command("UNREGISTER EXTRACT ext LOGRETENTION"));
}

TEST_F(Privileges, ThatPublicHasUnlessTheyWereRevoked) {
  write_extract();
  grant({source.may_in_database("CONNECT"), source.may("pg_read_all_settings")});
  source.database.sql("REVOKE ALL ON FUNCTION pg_control_system, pg_control_checkpoint FROM PUBLIC");
  expect_needs({source.may("EXECUTE ON FUNCTION pg_control_system()"),
                source.may("EXECUTE ON FUNCTION pg_control_checkpoint()")},
               command("ADD EXTRACT ext, TRANLOG, BEGIN NOW"));
}

TEST_F(Privileges, OfAReplicat) {
  add_pair();
  target.database.sql(R"(CREATE SCHEMA other; CREATE TABLE other."order" ())");
  capture(R"(INSERT INTO shop."order" (note) VALUES ('a'); TRUNCATE shop."order";
             INSERT INTO shop."order" (note) SELECT 'b' FROM generate_series(1, 300))");
  expect_needs(to_set_sequence() + to_log_in() + on_orders({"INSERT", "TRUNCATE"}), run_of("rep"));
  capture(R"(UPDATE shop."order" SET note = 'c' WHERE id < 9; DELETE FROM shop."order" WHERE id > 99)");
  grant(to_log_in());
  EXPECT_THAT(home.abend_of("rep"), Not(HasSubstr("other.")));
  expect_needs(on_orders({"SELECT", "UPDATE", "DELETE"}), run_of("rep"));
  EXPECT_EQ(target.database.sql(kRows), source.database.sql(kRows));
}

TEST_F(Privileges, OnTheCheckpointTables) {
  add_pair();
  grant(to_log_in());
  target.database.sql("DROP SCHEMA redogate");
  EXPECT_THAT(home.abend_of("rep"), HasSubstr("CREATE SCHEMA redogate AUTHORIZATION " + target.role));
  expect_needs({target.may_in_database("CREATE")}, run_of("rep"));
  target.database.sql(fmt::format("REASSIGN OWNED BY {} TO postgres", target.role));
  EXPECT_THAT(home.abend_of("rep"), HasSubstr(target.may("USAGE ON SCHEMA redogate").grant));
  grant({target.may("USAGE ON SCHEMA redogate")});
  EXPECT_THAT(home.abend_of("rep"), HasSubstr(target.may("SELECT, UPDATE ON redogate.checkpoint").grant));
  grant(on_orders({"INSERT"}) + Rights{target.may("SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA redogate")});
  capture(R"(INSERT INTO shop."order" VALUES (1, 'a'))");
  home.once("rep");
  EXPECT_EQ(target.database.sql(kRows), "1|a");
}

TEST_F(Privileges, ForPoliciesDefaultsAndTags) {
  add_pair("", "DBOPTIONS SETTAG 07");
  grant(to_log_in() + on_orders({"INSERT"}));
  target.database.sql(R"(ALTER TABLE shop."order" ADD arrival serial, ENABLE ROW LEVEL SECURITY)");
  capture(R"(INSERT INTO shop."order" VALUES (1, 'a'))");
  expect_needs({target.is("BYPASSRLS"), target.may("USAGE ON SEQUENCE shop.order_arrival_seq"),
                target.may("EXECUTE ON FUNCTION pg_replication_origin_create, pg_replication_origin_oid, "
                           "pg_replication_origin_session_setup, pg_replication_origin_xact_setup")},
               run_of("rep"));
}

TEST_F(Privileges, ForDdl) {
  add_pair("DDL", "DDL INCLUDE MAPPED\nDDLOPTIONS IGNOREOWNERS");
  grant(to_log_in());
  capture(R"(ALTER TABLE shop."order" ADD more int; CREATE TABLE shop.item (id int))");
  expect_needs({target.may("USAGE ON SCHEMA shop"),
                target.may("CREATE ON SCHEMA shop"),
                {&target.database, fmt::format(R"(ALTER TABLE shop."order" OWNER TO {};)", target.role),
                 R"(ALTER TABLE shop."order" OWNER TO postgres)"}},
               run_of("rep"));

  home.replicat_parameters(target.conninfo(), "DDL INCLUDE MAPPED", "MAP shop.*, TARGET shop.*;");
  grant({target.may("USAGE, CREATE ON SCHEMA shop")});
  capture("CREATE TABLE shop.owned (id int)");
  EXPECT_THAT(home.abend_of("rep"), HasSubstr(" TO " + target.role));
}

TEST_F(Privileges, ForLargeObjects) {
  source.database.sql("SELECT lo_from_bytea(7000, 'a')");
  add_pair("GETLARGEOBJECTS");
  grant(to_log_in() + to_read() + on_orders({"SELECT"}) + to_set_sequence() +
        Rights{source.may("SELECT ON SEQUENCE shop.order_id_seq")});
  expect_needs({source.may("SELECT ON LARGE OBJECT 7000")}, command("INSTANTIATE " + kPair));
  home.once("ext");
  home.once("rep");  // The changes to its grants.
  capture("SELECT lo_put(7000, 1, 'b')");
  target.database.sql("ALTER LARGE OBJECT 7000 OWNER TO postgres");
  expect_needs({target.may("SELECT, UPDATE ON LARGE OBJECT 7000")}, run_of("rep"));
  EXPECT_EQ(target.database.sql("SELECT encode(lo_get(7000), 'escape')"), "ab");
}

TEST_F(Privileges, ForChangeTables) {
  add_pair();
  grant(to_log_in());
  target.database.sql("CREATE SCHEMA cdc");
  home.replicat_parameters(target.conninfo(), "", R"(MAP shop."order", TARGET cdc.orders, CHANGETABLE (NEW);)");
  capture(R"(INSERT INTO shop."order" VALUES (1, 'a'))");
  expect_needs({target.may("CREATE ON SCHEMA cdc"), target.may("USAGE ON SCHEMA cdc")}, run_of("rep"));
}

TEST_F(Privileges, ToInstantiateTablesThatExist) {
  source.database.sql(
      R"(INSERT INTO shop."order" (note) VALUES ('a'); ALTER TABLE shop."order" ENABLE ROW LEVEL SECURITY)");
  target.database.sql(R"(ALTER TABLE shop."order" ENABLE ROW LEVEL SECURITY)");  // Only its owner could do that.
  grant({target.is("BYPASSRLS")});
  add_pair();
  // In the order of their use, since the command resumes.
  expect_needs(to_log_in() + to_read() + Rights{source.is("BYPASSRLS")} + on_orders({"TRUNCATE", "INSERT"}) +
                   to_set_sequence() + Rights{source.may("SELECT ON SEQUENCE shop.order_id_seq")},
               command("INSTANTIATE " + kPair + ", REPLACE"));
  EXPECT_EQ(target.database.sql(kRows), "1|a");
}

TEST_F(Privileges, ToInstantiateWithoutReplace) {
  source.database.sql(R"(INSERT INTO shop."order" (note) VALUES ('a'))");
  add_pair();
  grant(to_log_in() + to_read() + to_set_sequence() + Rights{source.may("SELECT ON SEQUENCE shop.order_id_seq")});
  grant(on_orders({"INSERT"}));
  expect_needs(on_orders({"SELECT"}), command("INSTANTIATE " + kPair));
  EXPECT_EQ(target.database.sql(kRows), "1|a");
}

TEST_F(Privileges, ToInstantiateIntoAnEmptyDatabase) {
  source.database.sql(R"(INSERT INTO shop."order" (note) VALUES ('a'))");
  target.database.sql("DROP SCHEMA shop CASCADE");
  add_pair("", "DDLOPTIONS IGNOREOWNERS");
  grant(to_log_in() + to_read() + Rights{source.may("SELECT ON SEQUENCE shop.order_id_seq")});
  expect_needs({target.may_in_database("CREATE")}, command("INSTANTIATE " + kPair));
  EXPECT_EQ(target.database.sql(kRows), "1|a");
}

TEST_F(Privileges, ToVerifyAndToRepair) {
  const std::string rows = R"(INSERT INTO shop."order" VALUES (1, 'a'), (2, 'b'))";
  source.database.sql(rows);
  target.database.sql(rows);
  add_pair();
  const Rights to_verify =
      to_log_in() + to_read() +
      Rights{source.may("SELECT ON SEQUENCE shop.order_id_seq"), target.may("SELECT ON SEQUENCE shop.order_id_seq")};
  expect_needs(to_verify + on_orders({"SELECT"}), command("VERIFY " + kPair));
  // One row is then different, one extra and one missing.
  target.database.sql(R"(UPDATE shop."order" SET id = id * id, note = 'c'; ALTER TABLE shop."order" ADD own int)");
  grant(to_verify);
  expect_needs(on_orders({"SELECT", "INSERT", "UPDATE", "DELETE"}), command("VERIFY " + kPair + ", REPAIR"));
  EXPECT_EQ(target.database.sql(kRows), "1|a|NULL 2|b|NULL");
}

TEST_F(Privileges, ToWait) {
  add_pair();
  grant(to_log_in());
  home.rgsci("START ER *\nWAIT " + kPair);
  expect_needs(to_log_in() + Rights{source.may_in_database("CONNECT")}, command("WAIT " + kPair));
}

TEST_F(Privileges, ASequenceThatCannotBeReadIsNotMovedBack) {
  add_pair();
  grant(to_log_in() + on_orders({"INSERT"}) + Rights{to_set_sequence().back()});
  target.database.sql("SELECT setval('shop.order_id_seq', 5000)");
  capture(R"(INSERT INTO shop."order" (note) VALUES ('a'))");
  EXPECT_THAT(home.try_once("rep").err, HasSubstr(to_set_sequence().front().grant));
  EXPECT_EQ(target.database.sql("SELECT last_value FROM shop.order_id_seq"), "5000");
}

TEST_F(Privileges, ARoleThatLogsInAsAReplicaCannotSilenceTriggersThatAreToFire) {
  add_pair("", "DBOPTIONS NOSUPPRESSTRIGGERS");
  grant({target.may_in_database("CONNECT")});
  target.database.sql(fmt::format("ALTER ROLE {} SET session_replication_role = replica", target.role));
  EXPECT_THAT(home.abend_of("rep"), HasSubstr("cannot keep the target's triggers and cascades on"));
}

}  // namespace
}  // namespace redogate::test
