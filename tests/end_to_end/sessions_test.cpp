// Poolers, and what a role or a database may set for a session.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string conninfo_at(std::uint16_t port, const Database& database) {
  return fmt::format("host=127.0.0.1 port={} user=postgres dbname={}", port, database.name);
}

Outcome psql(const Database& database, const std::string& conninfo, const std::string& statement) {
  return run({{database.cluster->program("psql"), "-XAt", "-c", statement, conninfo}});
}

// With one session, which it never resets: whatever is left there shows.
Launch pgbouncer(const ScratchFolder& folder, std::uint16_t port, const Database& database, const char* mode) {
  write_file(folder / "pool.ini",
             fmt::format("[databases]\n* = host=127.0.0.1 port={} user=postgres\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
                         "listen_port = {}\nunix_socket_dir =\nauth_type = any\npool_mode = {}\ndefault_pool_size = 1\n"
                         "server_reset_query =\n",
                         database.cluster->port(), port, mode));
  std::filesystem::permissions(folder / "pool.ini", std::filesystem::perms::others_read,
                               std::filesystem::perm_options::add);
  return {.words = {"/usr/sbin/pgbouncer", folder / "pool.ini"}, .as_server_user = true};
}

void set_for(const Database& database, std::initializer_list<const char*> settings) {
  std::string statements;
  for (const char* setting : settings) statements += fmt::format("ALTER DATABASE {} SET {};", database.name, setting);
  database.sql(statements);
}

TEST(Sessions, APoolerIsRefusedInEveryModeAndItsSessionStaysAsItWas) {
  const Pair pair;
  const std::string state =
      "SELECT pg_backend_pid(), pg_replication_origin_session_is_setup(), pg_my_temp_schema(), (SELECT count(*) FROM "
      "pg_prepared_statements), (SELECT string_agg(name || setting, ',' ORDER BY name) FROM pg_settings)";
  for (const char* mode : {"session", "transaction", "statement"}) {
    const ScratchFolder folder{true};
    const std::uint16_t port = free_port();
    const Process pooler{pgbouncer(folder, port, pair.target, mode)};
    const std::string pool = conninfo_at(port, pair.target);
    wait_for("the pooler", [&] { return psql(pair.target, pool, "SELECT 1").status == 0; });
    const std::string before = psql(pair.target, pool, state).out;
    ASSERT_THAT(before, HasSubstr("search_path"));
    pair.home.replicat_parameters(pool, "DBOPTIONS SETTAG 01");
    EXPECT_THAT(pair.home.abend_of("rep"), AllOf(HasSubstr("RG-1034"), HasSubstr(std::to_string(port))));
    EXPECT_THAT(pair.home.try_once("rep", {{"PGOPTIONS", "-c jit=off"}}).err, HasSubstr("RG-1034"));
    EXPECT_THAT(pair.home.try_rgsci(fmt::format("DBLOGIN SOURCEDB \"{}\"", pool)).err, HasSubstr("RG-1034"));
    write_file(pair.home / "dirprm/other.prm",
               fmt::format("EXTRACT other\nSOURCEDB \"{}\"\nEXTTRAIL ./dirdat/bb\nTABLE public.*;", pool));
    EXPECT_THAT(pair.home.try_rgsci("ADD EXTRACT other, TRANLOG, BEGIN NOW").err, HasSubstr("RG-1034"));
    EXPECT_EQ(psql(pair.target, pool, state).out, before) << mode;
  }
}

TEST(Sessions, APlainProxyWorks) {
  const Pair pair;
  const std::uint16_t port = free_port();
  const Process proxy{{{DELAY_PROXY, std::to_string(port), std::to_string(pair.target.cluster->port()), "0"}}};
  pair.home.replicat_parameters(conninfo_at(port, pair.target));
  pair.source.sql(ledger_rows(1, 3));
  pair.catch_up();
  EXPECT_TRUE(pair.is_equal());
}

TEST(Sessions, ADatabasesSettingsChangeNoResult) {
  const std::string rows =
      "INSERT INTO t SELECT i, '2024-02-01', E'a\\\\b''', '\\x00ff', 0.1::float8 + 0.2, ARRAY[NULL, 'x'], '1 day "
      "-2:00', "
      "'a<b/>' FROM generate_series";
  const Database source = Cluster::shared_source().create(
      "CREATE TABLE t (id int PRIMARY KEY, d date, s text DEFAULT E'\\\\', b bytea, f float8, a text[], i interval, x "
      "xml); CREATE TABLE p (id int PRIMARY KEY) PARTITION BY HASH (id);"
      "CREATE TABLE p0 PARTITION OF p FOR VALUES WITH (MODULUS 1, REMAINDER 0);" +
      rows + "(1, 5) i");
  const Database target = Cluster::shared_target().create();
  for (const Database& database : {source, target}) {
    database.sql(
        "CREATE SCHEMA own; CREATE FUNCTION own.never(int, int) RETURNS bool LANGUAGE sql AS 'SELECT false';"
        "CREATE OPERATOR own.= (FUNCTION = own.never, LEFTARG = int, RIGHTARG = int);"
        "CREATE DOMAIN own.text AS varchar(1); CREATE VIEW own.pg_class AS SELECT");
    set_for(database, {"search_path = own, pg_catalog, public",
                       "default_transaction_read_only = on",
                       "default_transaction_isolation = serializable",
                       "statement_timeout = 5",
                       "lock_timeout = 1",
                       "idle_in_transaction_session_timeout = 1",
                       "client_encoding = LATIN1",
                       "datestyle = 'SQL, DMY'",
                       "bytea_output = escape",
                       "extra_float_digits = -3",
                       "array_nulls = off",
                       "xmloption = document",
                       "intervalstyle = sql_standard",
                       "standard_conforming_strings = off",
                       "backslash_quote = off",
                       "transform_null_equals = on",
                       "quote_all_identifiers = on",
                       "exit_on_error = on",
                       "role = pg_monitor",
                       "default_tablespace = pg_default"});
  }
  const TestHome home;
  home.add_extract(source, "DDL");
  home.add_replicat(target.conninfo(), "DDL INCLUDE MAPPED");
  home.rgsci("INSTANTIATE REPLICAT rep, FROM EXTRACT ext");
  source.sql(rows + "(6, 9) i; UPDATE t SET s = 'é' WHERE id % 2 = 0; DELETE FROM t WHERE id = 1");
  source.sql("ALTER TABLE t ADD c text DEFAULT E'\\\\n'");
  source.cluster->flush();
  home.once("ext");
  home.once("rep");
  EXPECT_EQ(target.sql("SELECT count(*), min(c) FROM t"), "8|\\n");
  EXPECT_EQ(target.contents(), source.contents());
  home.rgsci("VERIFY REPLICAT rep, FROM EXTRACT ext");
}

TEST(Sessions, TheTargetsOwnFunctionsStillFindTheirSchemas) {
  const Pair pair;
  pair.target.sql(
      "CREATE SCHEMA own; CREATE FUNCTION own.most() RETURNS int LANGUAGE sql AS 'SELECT 9';"
      "CREATE FUNCTION own.fits(n int) RETURNS bool LANGUAGE plpgsql AS 'BEGIN RETURN n <= most(); END';"
      "ALTER TABLE ledger ADD CHECK (own.fits(id))");
  set_for(pair.target, {"search_path = pg_catalog, own"});
  pair.source.sql(ledger_rows(1, 3));
  pair.catch_up();
  EXPECT_EQ(pair.target.sql("SELECT count(*) FROM public.ledger"), "3");
}

TEST(Sessions, AddTrandataNeverHasTheSourceLogLess) {
  const Database source = Cluster::shared_source().create(
      "CREATE TABLE a (id int PRIMARY KEY); ALTER TABLE a REPLICA IDENTITY FULL;"
      "CREATE SCHEMA far; CREATE TABLE far.b () INHERITS (a);"
      "CREATE TABLE c (id int PRIMARY KEY, u int NOT NULL UNIQUE); ALTER TABLE c REPLICA IDENTITY USING INDEX c_u_key;"
      "CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE far.d PARTITION OF p DEFAULT;"
      "ALTER TABLE far.d REPLICA IDENTITY FULL; CREATE TABLE e (id int PRIMARY KEY); ALTER TABLE e REPLICA IDENTITY "
      "NOTHING");
  TestHome{}.rgsci(fmt::format("DBLOGIN SOURCEDB \"{}\"\nADD SCHEMATRANDATA public", source.conninfo()));
  EXPECT_EQ(source.sql("SELECT relname, relreplident FROM pg_class WHERE relname ~ '^[a-e]$' ORDER BY 1"),
            "a|f b|f c|i d|f e|d");
}

}  // namespace
}  // namespace redogate::test
