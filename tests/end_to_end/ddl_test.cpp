#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/schema_text.h"
#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

struct DdlPair : Pair {
  explicit DdlPair(const std::string& setup = kLedger, const std::string& ddl = "DDL INCLUDE MAPPED")
      : Pair{ddl, Cluster::shared_source(), setup} {}

  // Each is a transaction. Returns the replicat's messages.
  std::string run(const std::vector<std::string>& transactions) const {
    for (const std::string& statements : transactions) source.sql(statements);
    home.once("ext");
    return home.once("rep");
  }
  std::string abend_after(const std::string& statements) const {
    source.sql(statements);
    home.once("ext");
    return home.abend_of("rep");
  }
};

#define EXPECT_SAME(pair) EXPECT_EQ(schema_and_rows((pair).target), schema_and_rows((pair).source))

TEST(Ddl, ExpressionsOfBuiltInPartsComeOutAsTheSourceHasThem) {
  const DdlPair pair;
  const std::string messages = pair.run({R"(
      CREATE TYPE mood AS ENUM ('calm', 'it''s \ odd');
      CREATE TYPE span AS RANGE (subtype = text, collation = "C");
      CREATE DOMAIN code AS varchar(5) COLLATE "C" NOT NULL DEFAULT 'x' CHECK (VALUE ~ '^[a-z]+$');
      CREATE TABLE t (
        id bigint GENERATED ALWAYS AS IDENTITY (START 10 INCREMENT -1 MAXVALUE 10) PRIMARY KEY,
        a text DEFAULT 'x' || to_char(now(), 'YYYY') CHECK (a IN ('x', 'y') OR NOT a LIKE 'z%' AND length(a) BETWEEN 1 AND 9),
        b timestamp(2) DEFAULT localtimestamp(2), c mood DEFAULT 'it''s \ odd', d code, e span_multirange,
        f numeric(5, 2) DEFAULT -1.5 CHECK (coalesce(nullif(f, 0), greatest(1, id)) IS DISTINCT FROM 7),
        g int GENERATED ALWAYS AS (CASE c WHEN 'calm' THEN 1 ELSE CASE WHEN f > 0 IS TRUE THEN 2 END END) STORED,
        h jsonb DEFAULT '{"a": [1]}', i bit(3) DEFAULT B'101', j "char", k int4range, l interval year to month DEFAULT '1 year',
        m text DEFAULT concat('a', 1) || concat(VARIADIC '{b}'::text[]), n regclass DEFAULT 'ledger',
        UNIQUE (a, d) INCLUDE (b) DEFERRABLE INITIALLY DEFERRED, EXCLUDE USING gist (k WITH &&) WHERE (f > 1));
      CREATE INDEX ON t (lower(a) COLLATE "POSIX" text_pattern_ops DESC NULLS LAST, b NULLS FIRST) INCLUDE (f) WHERE h ? 'a';
      CREATE INDEX ON t (extract(year FROM b), (b AT TIME ZONE 'UTC'), trim(leading 'x' FROM a), trim(a), substring(a FROM 2 FOR 1),
                         position('x' IN a), overlay(a PLACING 'y' FROM 1), normalize(a, NFKC)) WHERE a IS NFD NORMALIZED;
      CREATE INDEX ON t USING gin (to_tsvector('english', a), h jsonb_path_ops);
      CREATE TABLE hashed (id int REFERENCES ledger MATCH FULL ON UPDATE CASCADE, s text) PARTITION BY HASH (id, lower(s));
      CREATE TABLE hashed_0 PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 0) PARTITION BY LIST (s);
      CREATE TABLE hashed_0a PARTITION OF hashed_0 FOR VALUES IN ('a''b', NULL);
      INSERT INTO t DEFAULT VALUES)"});
  EXPECT_SAME(pair);
  EXPECT_THAT(messages, Not(HasSubstr("not replicated")));
}

TEST(Ddl, WhatTheLogHasNoTextForComesFromTheServerAndStaysText) {
  const DdlPair pair;
  const std::string messages = pair.run({R"(
      CREATE FUNCTION twice(int) RETURNS int IMMUTABLE RETURN $1 * 2;
      CREATE FUNCTION noted() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
      CREATE TABLE t (id int PRIMARY KEY, d int DEFAULT twice(1), g int GENERATED ALWAYS AS (twice(id)) STORED,
                      s text DEFAULT current_setting('port'), CONSTRAINT sly CHECK (pg_backend_pid() > 0),
                      "x""; DROP TABLE ledger; --" text DEFAULT '''; DROP TABLE ledger; --\');
      CREATE INDEX doubled ON t (twice(id));
      CREATE VIEW v AS TABLE t;
      CREATE TRIGGER note BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION noted();
      SELECT pg_logical_emit_message(true, 'redogate', 'DROP TABLE ledger');
      INSERT INTO t (id) VALUES (4))"});
  EXPECT_SAME(pair);
  EXPECT_THAT(messages, Not(HasSubstr("RG-1026")));
  pair.run({"DROP VIEW v; DROP INDEX doubled; ALTER TABLE t DROP CONSTRAINT sly; DROP FUNCTION twice CASCADE"});
  EXPECT_SAME(pair);
}

TEST(Ddl, ARewriteBringsTheSourcesValuesPastForeignKeysAndViews) {
  const DdlPair pair{kLedger + R"(
      CREATE TABLE part (id int PRIMARY KEY, owner int REFERENCES ledger, big text, n int) PARTITION BY RANGE (id);
      CREATE TABLE part_0 PARTITION OF part FOR VALUES FROM (-9) TO (0);
      CREATE TABLE part_1 PARTITION OF part FOR VALUES FROM (0) TO (5);
      CREATE TABLE part_2 PARTITION OF part DEFAULT;
      CREATE UNLOGGED TABLE loose (id int);
      CREATE VIEW keys AS SELECT id FROM ledger)"};
  pair.source.sql(ledger_rows(1, 9) + R"(
      INSERT INTO loose VALUES (1);
      INSERT INTO part SELECT i, i, (SELECT string_agg(md5(i || 'x' || k), '') FROM generate_series(1, 400) k), i
      FROM generate_series(1, 9) i)");
  pair.run({"ALTER TABLE part ADD CHECK (n > 5) NOT VALID",
            "DROP VIEW keys; ALTER TABLE ledger ALTER id TYPE bigint, ADD drawn float8 NOT NULL DEFAULT random()",
            "ALTER TABLE part ALTER big TYPE bytea USING decode(big, 'hex'), ADD s serial",
            "ALTER TABLE part ALTER n TYPE int USING n + 1", "ALTER TABLE loose SET LOGGED", "VACUUM FULL ledger",
            "REINDEX TABLE CONCURRENTLY ledger", "CREATE UNIQUE INDEX CONCURRENTLY late ON ledger (drawn)",
            "ALTER TABLE ledger ADD kept int DEFAULT 7; CLUSTER ledger USING late"});
  EXPECT_SAME(pair);
  EXPECT_THAT(pair.home.trail(), HasSubstr(R"("reload":true)"));
}

TEST(Ddl, NamesAreMappedAndTypesOfOtherSchemasComeWhenNeeded) {
  const Database source = Cluster::shared_source().create("CREATE SCHEMA app; CREATE SCHEMA kinds");
  const Database target = Cluster::shared_target().create("CREATE SCHEMA copy");
  const TestHome home;
  home.add_extract(source, "DDL", "TABLE app.*;");
  home.add_replicat(target.conninfo(), "DDL", "MAP app.b, TARGET copy.other;\nMAP app.a*, TARGET copy.*;");
  source.sql(
      "CREATE TYPE kinds.used AS ENUM ('x'); CREATE TYPE kinds.unused AS ENUM ('x'); CREATE TABLE public.elsewhere ()");
  source.sql(
      "CREATE TABLE app.b (id serial PRIMARY KEY); CREATE TABLE app.a (id int REFERENCES app.b, k kinds.used[]); "
      "CREATE TABLE app.c ()");
  source.sql("ALTER TYPE kinds.used ADD VALUE 'y'");
  source.sql("ALTER TABLE app.a RENAME TO a2; INSERT INTO app.b DEFAULT VALUES; INSERT INTO app.a2 VALUES (1, '{y}')");
  home.once("ext");
  home.once("rep");
  EXPECT_EQ(target.sql("SELECT oid::regclass FROM pg_class WHERE relkind IN ('r', 'S') AND oid >= 16384 AND relname !~ "
                       "'^checkpoint' ORDER BY relname"),
            "copy.a2 copy.b_id_seq copy.other");
  EXPECT_EQ(
      target.sql(
          "SELECT k, to_regtype('kinds.unused'), nextval('copy.b_id_seq') > 1 FROM copy.a2 JOIN copy.other USING (id)"),
      "{y}|NULL|t");
}

TEST(Ddl, ClausesChooseOnBothSides) {
  const DdlPair pair{kLedger,
                     "DDL INCLUDE MAPPED EXCLUDE OBJNAME 'public.work_*' EXCLUDE OBJTYPE 'index', OPTYPE create"};
  pair.home.replicat_parameters(pair.target.conninfo(), "DDL INCLUDE ALL &\n EXCLUDE OPTYPE DROP\nDDLOPTIONS REPORT");
  const std::string messages =
      pair.run({"CREATE TABLE work_1 (); CREATE TABLE kept (id int); CREATE INDEX ON kept (id)", "DROP TABLE kept"});
  EXPECT_EQ(pair.target.sql("SELECT relname FROM pg_class WHERE relname ~ '^(work_|kept)'"), "kept");
  EXPECT_THAT(messages, AllOf(HasSubstr("DDL applied"), HasSubstr("DDL left out by the parameters")));
  EXPECT_THAT(pair.home.trail(),
              HasSubstr(R"("command_type":"DROP TABLE","object_type":"TABLE","base_table_owner":"public",)"
                        R"("base_table_name":"kept","ddl_text":"DROP TABLE \"public\".\"kept\"")"));
}

TEST(Ddl, AFailureUndoesItsTransactionUnlessDdlerrorSaysOtherwise) {
  const DdlPair pair;
  pair.target.sql("ALTER TABLE ledger ADD more int DEFAULT 1; CREATE TABLE t ()");
  pair.source.sql(ledger_rows(1, 1));
  EXPECT_THAT(pair.abend_after(ledger_rows(2, 2) + "ALTER TABLE ledger ADD more int;" + ledger_rows(3, 3) +
                               "CREATE TABLE t ()"),
              AllOf(HasSubstr("ALTER TABLE public.ledger"), HasSubstr("RG-1320")));
  EXPECT_EQ(pair.target.sql("SELECT id FROM ledger"), "1");
  pair.home.replicat_parameters(pair.target.conninfo(),
                                "DDLERROR 1430 IGNORE\nDDLERROR DEFAULT DISCARD RETRYOP MAXRETRIES 2 RETRYDELAY 0");
  EXPECT_THAT(pair.home.once("rep"),
              AllOf(HasSubstr("It is ignored"), HasSubstr("2 of 2 times"), HasSubstr("It is discarded")));
  pair.target.sql("UPDATE ledger SET more = NULL");
  EXPECT_TRUE(pair.is_equal());
  EXPECT_THAT(read_file(pair.home / "dirrpt/rep.dsc"), HasSubstr(R"(CREATE TABLE "public"."t")"));
  EXPECT_THAT(pair.home.rgsci("STATS rep, TOTAL"), testing::ContainsRegex("Total inserts +3"));
}

TEST(Ddl, ATableThatHoldsOtherRowsIsNotDropped) {
  const DdlPair pair{kLedger + "CREATE TABLE log_1 (id int); CREATE TABLE log_2 (id int)"};
  pair.home.replicat_parameters(pair.target.conninfo(), "", "MAP public.log_*, TARGET public.log_1;");
  EXPECT_THAT(pair.abend_after("DROP TABLE log_2"), HasSubstr("hold the rows of other tables too"));
  pair.home.replicat_parameters(pair.target.conninfo(), "IGNOREDELETES");
  EXPECT_THAT(pair.home.abend_of("rep"), HasSubstr("keeps deleted or truncated rows"));
}

TEST(Ddl, AReloadNeverCostsTheTargetWhatTheSourceCannotBringBack) {
  const DdlPair pair{kLedger + "CREATE TABLE other (id int PRIMARY KEY, note text)"};
  pair.run({ledger_rows(1, 2)});
  pair.target.sql("ALTER TABLE ledger ADD own text; UPDATE ledger SET own = 'kept'");
  EXPECT_THAT(pair.abend_after("ALTER TABLE ledger ALTER id TYPE bigint"),
              AllOf(HasSubstr(R"(own columns "own")"), HasSubstr("IGNORERELOADS")));
  pair.home.replicat_parameters(pair.target.conninfo(), "GETTRUNCATES",
                                "MAP public.ledger, TARGET public.ledger;\nMAP public.other, TARGET public.ledger;");
  EXPECT_THAT(pair.home.abend_of("rep"), HasSubstr("RG-1330"));
  pair.home.replicat_parameters(pair.target.conninfo(), "IGNORERELOADS");
  pair.home.once("rep");
  EXPECT_EQ(pair.target.sql("SELECT DISTINCT own, pg_typeof(id) FROM ledger"), "kept|bigint");
}

TEST(Ddl, ATableWhoseChangesWereSkippedDoesNotSlipUnderAMap) {
  const DdlPair pair;
  pair.home.replicat_parameters(pair.target.conninfo(), "", "MAP public.ledger, TARGET public.ledger;");
  pair.run({"ALTER TABLE ledger RENAME TO away; INSERT INTO away VALUES (1)"});
  pair.home.replicat_parameters(pair.target.conninfo(), "DDL", "MAP public.ledger, TARGET public.ledger;");
  EXPECT_THAT(pair.abend_after("ALTER TABLE away RENAME TO ledger"), HasSubstr("the target lacks its changes"));
}

TEST(Ddl, ATypeStaysUpToDateWhileNoCapturedTableUsesIt) {
  const DdlPair pair{
      "CREATE SCHEMA kinds; CREATE DOMAIN kinds.price AS numeric(9, 2); CREATE TABLE t (id int PRIMARY KEY, p "
      "kinds.price)"};
  pair.run({"ALTER TABLE t ALTER p TYPE numeric", "DROP DOMAIN kinds.price",
            "CREATE DOMAIN kinds.price AS numeric(9, 4)",
            "ALTER TABLE t ALTER p TYPE kinds.price; INSERT INTO t VALUES (1, 1.2345)"});
  EXPECT_SAME(pair);
}

TEST(Ddl, WhatTheSourceOnlyRebuildsOrRelabelsStaysOnTheTarget) {
  const DdlPair pair{kLedger +
                     "CREATE EXTENSION citext; CREATE FUNCTION f(int) RETURNS int IMMUTABLE RETURN $1; CREATE UNIQUE "
                     "INDEX i ON ledger (f(id))"};
  pair.run(
      {"REINDEX INDEX CONCURRENTLY i", "ALTER EXTENSION citext ADD TABLE ledger", "ALTER TABLE ledger ADD more int"});
  EXPECT_SAME(pair);
}

TEST(Ddl, OlderRowsGetOnlyValuesThatTheSourceHas) {
  const DdlPair pair{
      "CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);"
      "CREATE TABLE p2 (id int PRIMARY KEY);" +
      kLedger};
  pair.run({"INSERT INTO p VALUES (1); INSERT INTO p2 VALUES (2); ALTER TABLE p2 ADD src text DEFAULT 'import';" +
                ledger_rows(1, 2),
            "ALTER TABLE p ADD src text; ALTER TABLE p ATTACH PARTITION p2 FOR VALUES IN (2)",
            "ALTER TABLE ledger SET UNLOGGED", "DELETE FROM ledger", "ALTER TABLE ledger SET LOGGED"});
  EXPECT_SAME(pair);
}

TEST(Ddl, AHistoryTableKeepsItsRowsThroughARewrite) {
  const DdlPair pair;
  pair.home.replicat_parameters(pair.target.conninfo(), "IGNOREDELETES");
  pair.run({ledger_rows(1, 3), "DELETE FROM ledger WHERE id = 1"});
  EXPECT_THAT(pair.abend_after("ALTER TABLE ledger ALTER id TYPE bigint"), HasSubstr("IGNORERELOADS"));
  pair.home.replicat_parameters(pair.target.conninfo(), "IGNOREDELETES\nIGNORERELOADS");
  pair.home.once("rep");
  EXPECT_EQ(pair.target.sql("SELECT sum(id), pg_typeof(min(id)) FROM ledger"), "6|bigint");
}

TEST(Ddl, ATargetWithoutPartitionsTakesTheirRowsAndTheParentsDdl) {
  const DdlPair pair{
      "CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE t_1 PARTITION OF t FOR VALUES FROM "
      "(0) TO (10)"};
  pair.target.sql("DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY)");
  pair.run({"CREATE TABLE t_2 PARTITION OF t FOR VALUES FROM (10) TO (20); INSERT INTO t VALUES (1), (11)",
            "ALTER TABLE t ADD a text DEFAULT 'old'", "ALTER TABLE t ADD b float8 DEFAULT random()",
            "UPDATE t SET id = 12 WHERE id = 1"});
  EXPECT_EQ(pair.target.sql("SELECT * FROM ONLY t ORDER BY id"), pair.source.sql("SELECT * FROM t ORDER BY id"));
  EXPECT_THAT(pair.abend_after("DROP TABLE t_2"), HasSubstr("adds the partition's rows to its parent or removes them"));
}

TEST(Ddl, ATargetWithOtherPartitionsRoutesTheRowsItself) {
  const DdlPair pair{"CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id)"};
  pair.target.sql(
      "DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY) PARTITION BY HASH (id); CREATE TABLE h PARTITION OF t FOR "
      "VALUES WITH (MODULUS 1, REMAINDER 0)");
  EXPECT_THAT(pair.run({"CREATE TABLE t_1 PARTITION OF t FOR VALUES FROM (0) TO (10); INSERT INTO t VALUES (1)"}),
              HasSubstr("its rows go to its parent"));
  EXPECT_EQ(pair.target.sql("TABLE h"), "1");
}

TEST(Ddl, SurvivesRestartsInsideAPreparedTransaction) {
  const DdlPair pair{kLedger, "DDL\nCACHEMGR CACHESIZE 64KB"};
  pair.run({ledger_rows(1, 3000),
            "BEGIN; ALTER TABLE ledger ADD drawn float8 DEFAULT random(); CREATE TABLE t (id serial); "
            "INSERT INTO t DEFAULT VALUES; PREPARE TRANSACTION 'ddl'"});
  EXPECT_EQ(pair.target.sql("SELECT to_regclass('t')"), "NULL");
  pair.run({"COMMIT PREPARED 'ddl'"});
  EXPECT_SAME(pair);
  EXPECT_EQ(pair.target.sql("SELECT nextval('t_id_seq') > 1"), "t");
}

TEST(Ddl, SqliteFollowsAsFarAsItCan) {
  const Database source = Cluster::shared_source().create();
  const TestHome home;
  home.add_extract(source, "DDL");
  home.add_replicat("sqlite:copy.db", "", "MAP public.*, TARGET *;");
  for (const char* statements :
       {"CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE t (id int PRIMARY KEY, m mood, ms mood[], code int, gone "
        "int); CREATE INDEX by_gone ON t (gone)",
        "INSERT INTO t VALUES (1, 'calm', '{calm}', 7, 0)",
        "ALTER TABLE t ADD photo bytea DEFAULT '\\x00ff', DROP gone",
        "ALTER TABLE t ALTER code TYPE text USING '00' || code", "CREATE UNIQUE INDEX by_code ON t (code)",
        "ALTER TYPE mood RENAME VALUE 'calm' TO 'still'",
        "ALTER TABLE t DROP CONSTRAINT t_pkey; ALTER TABLE t RENAME TO u; ALTER INDEX by_code RENAME TO codes; INSERT "
        "INTO u (id) VALUES (1)"}) {
    source.sql(statements);
  }
  home.once("ext");
  home.once("rep");
  EXPECT_EQ(run_well({{"sqlite3", home / "copy.db",
                       "SELECT id, m, ms, quote(code), hex(photo) FROM u; SELECT name FROM pragma_index_list('u')"}}),
            "1|still|{still}|'007'|00FF\n1|||NULL|00FF\npublic.codes\n");
}

TEST(Ddl, SqliteNeitherMakesUpNorKeepsAnOutdatedValue) {
  for (const std::string ddl : {"DDL", ""}) {
    const Database source = Cluster::shared_source().create();
    const TestHome home;
    home.add_extract(source, ddl);
    home.add_replicat("sqlite:copy.db", "", "MAP public.*, TARGET *;");
    source.sql("CREATE TABLE t (id int NOT NULL UNIQUE, at timestamp); INSERT INTO t VALUES (1, '2020-01-01')");
    source.sql("ALTER TABLE t ALTER id DROP NOT NULL, ALTER at TYPE timestamptz; INSERT INTO t VALUES (NULL, NULL)");
    home.once("ext");
    if (ddl.empty()) {
      EXPECT_THAT(home.abend_of("rep"), AllOf(HasSubstr("RG-1331"), HasSubstr("column at")));
      continue;
    }
    home.once("rep");
    EXPECT_EQ(run_well({{"sqlite3", home / "copy.db", "SELECT quote(id), at FROM t"}}),
              "1|2020-01-01 00:00:00+00\nNULL|\n");
  }
}

}  // namespace
}  // namespace redogate::test
