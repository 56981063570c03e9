#include "tests/fuzz/scenes.h"

#include <fmt/core.h>

namespace redogate::fuzz {

// The types of pgvector are known by their names, so a stand-in that stores any bytes serves.
std::string extensions_sql() {
  std::string sql = "CREATE SCHEMA added;";
  for (const char* name : {"citext", "cube", "hstore", "ltree", "postgis"})
    sql += fmt::format("CREATE EXTENSION {} SCHEMA added;", name);
  for (const char* name : {"vector", "halfvec", "sparsevec"}) {
    sql += fmt::format(R"(
        CREATE TYPE added.{0};
        CREATE FUNCTION {0}_in(cstring) RETURNS added.{0} LANGUAGE internal STRICT AS 'byteain';
        CREATE FUNCTION {0}_out(added.{0}) RETURNS cstring LANGUAGE internal STRICT AS 'byteaout';
        CREATE TYPE added.{0} (INPUT = {0}_in, OUTPUT = {0}_out);)",
                       name);
  }
  return sql;
}

std::string tables_sql() {
  std::string columns;
  for (const Sample& sample : samples()) columns += fmt::format(R"(,"{}" {})", sample.name, sample.type);
  return fmt::format(R"(
      CREATE TYPE mood AS ENUM ('sad', 'fine', 'NULL'); CREATE TYPE shade AS ENUM ('red');
      CREATE TYPE pair AS (n int, words text[], m mood); CREATE DOMAIN small AS int CHECK (VALUE < 9);
      CREATE TABLE sample ({});
      CREATE TABLE keyed (id int PRIMARY KEY, note text, amount numeric);
      CREATE TABLE whole (id int, note text COMPRESSION lz4, p pair); ALTER TABLE whole REPLICA IDENTITY FULL;
      CREATE TABLE outside (id int PRIMARY KEY, note text) WITH (toast_tuple_target = 128);
      ALTER TABLE outside ALTER note SET STORAGE EXTERNAL;
      CREATE TABLE parted (id int) PARTITION BY RANGE (id);
      CREATE TABLE part PARTITION OF parted FOR VALUES FROM (0) TO (9);
      CREATE TABLE widened (id int); CREATE TABLE retyped (id int); CREATE TABLE renamed (id int PRIMARY KEY);
      CREATE TABLE dropped (id serial); CREATE TABLE emptied (id int); CREATE TABLE checked (id int, note text);
      CREATE SEQUENCE counter; INSERT INTO retyped VALUES (1), (2); SELECT lo_from_bytea(1, 'first'))",
                     columns.substr(1));
}

std::vector<Scene> scenes() {
  return {
      {"rows",
       "INSERT INTO keyed VALUES (1, 'one', 1.5), (2, NULL, -20); UPDATE keyed SET note = 'two' WHERE id = 2;"
       "UPDATE keyed SET id = 3 WHERE id = 1; DELETE FROM keyed WHERE id = 2"},
      {"upsert", "INSERT INTO keyed VALUES (3), (4) ON CONFLICT (id) DO UPDATE SET amount = 0"},
      {"copy", "COPY keyed (id) FROM PROGRAM 'seq 10 14'"},
      {"whole-rows",
       "INSERT INTO whole VALUES (1, repeat('ab', 2000), (1, '{a}', 'sad')); UPDATE whole SET id = 2; DELETE FROM "
       "whole"},
      {"toast", "INSERT INTO outside VALUES (1, repeat('x', 2100)); UPDATE outside SET id = 2"},
      {"savepoints",
       "BEGIN; INSERT INTO part VALUES (1); SAVEPOINT a; INSERT INTO part VALUES (2); ROLLBACK TO a;"
       "INSERT INTO part VALUES (3); COMMIT; BEGIN; INSERT INTO part VALUES (4); ROLLBACK"},
      {"prepared", "BEGIN; INSERT INTO keyed VALUES (20); PREPARE TRANSACTION 'p'\nCOMMIT PREPARED 'p'"},
      {"sequence", "SELECT nextval('counter'); INSERT INTO keyed VALUES (30)"},
      {"large-objects", "SELECT lo_from_bytea(2, 'second'), lo_put(1, 3, 'more'); SELECT lo_unlink(2)"},
      {"truncate", "TRUNCATE emptied"},
      {"create", "CREATE TABLE made (id int PRIMARY KEY, s small DEFAULT 1 + 2); INSERT INTO made VALUES (1)"},
      {"add-column", "ALTER TABLE widened ADD m mood DEFAULT 'fine'; INSERT INTO widened VALUES (1)"},
      {"rewrite", "ALTER TABLE retyped ALTER id TYPE bigint"},
      {"rename", "ALTER TABLE renamed RENAME id TO key; ALTER TABLE renamed RENAME TO named"},
      {"constraint",
       "ALTER TABLE checked ADD CHECK (id IN (1, 2) OR CASE WHEN note IS NULL THEN true ELSE coalesce(id, 0) > 1 END);"
       "CREATE INDEX ON checked (lower(note)) WHERE id > 0"},
      {"partition", "CREATE TABLE later PARTITION OF parted FOR VALUES FROM (9) TO (MAXVALUE)"},
      {"types", "ALTER TYPE shade ADD VALUE 'blue'; CREATE DOMAIN brief AS varchar(5) NOT NULL; CREATE SCHEMA more"},
      {"drop", "DROP TABLE dropped"},
      {"checkpoint", "CHECKPOINT"},
  };
}

std::vector<Sample> samples() {
  const auto of = [](std::string type, std::string_view literal) {
    std::string name = type.substr(type.find('.') + 1);
    if (name.ends_with("[]")) name.replace(name.size() - 2, 2, "s");
    return Sample{name, std::move(type), fmt::format("$${}$$", literal)};
  };
  return {
      of("bool", "t"),
      of("bytea", "\\x00ff"),
      of("name", "a name"),
      of("int8", "-9000000000"),
      of("float4", "1.5"),
      of("float8", "-1e300"),
      of("numeric", "-12345.678"),
      {"scaled", "numeric(9, 2)", "12.5"},
      of("money", "1234.56"),
      of("date", "2024-02-29"),
      of("time", "23:59:59.5"),
      of("timetz", "10:00+05:30"),
      of("timestamp", "0044-03-15 12:00 BC"),
      of("timestamptz", "2024-02-29 10:00:00.25+00"),
      of("interval", "1 year 2 mons -3 days 04:05:06.7"),
      of("uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
      of("jsonb", R"({"a": [1, -2.5, "x", null, true], "b": {"c": {}}})"),
      of("jsonpath", R"(strict $.a[0, 2 to last].**{1 to 3} ? (@ + 1 > $v && !(@ like_regex "a" flag "i")).size())"),
      of("xml", "<?xml version='1.1' encoding='UTF-8' standalone='yes'?><a/>"),
      of("tsvector", "a:1A,2 'b c':3"),
      of("tsquery", "a:*B & !(b <2> c) | d"),
      of("inet", "2001:db8::1/64"),
      of("cidr", "10.0.0.0/8"),
      of("macaddr8", "08:00:2b:01:02:03:04:05"),
      of("varbit", "1011001110"),
      of("point", "(1,2)"),
      of("line", "{1,2,3}"),
      of("box", "(1,2),(3,4)"),
      of("path", "[(0,0),(1,1)]"),
      of("polygon", "((0,0),(1,1),(2,0))"),
      of("circle", "<(1,2),3>"),
      of("tid", "(1,2)"),
      of("pg_snapshot", "10:20:10,14"),
      of("int2vector", "1 2"),
      of("regclass", "keyed"),
      of("regtype", "int4"),
      of("regprocedure", "lower(text)"),
      of("regoperator", "+(int4,int4)"),
      of("aclitem", "postgres=r*w/postgres"),
      of("mood", "fine"),
      of("pair", R"((1,"{a,""b c""}",sad))"),
      of("numrange", "[1.5,2)"),
      of("tsmultirange", "{(,2020-01-01),[2021-01-01,2022-01-01]}"),
      of("int4[]", "[0:1][1:2]={{1,NULL},{3,4}}"),
      of("text[]", R"({"a \"b\"",NULL,""})"),
      of("pair[]", R"x({"(1,{a},sad)",NULL})x"),
      of("added.cube", "(1,2),(3,4)"),
      of("added.hstore", R"(a=>"b c", d=>NULL)"),
      of("added.ltree", "a.bb.ccc"),
      of("added.lquery", "!a|b*@.*{1,4}.c{2}"),
      of("added.ltxtquery", "(a% | b) & !c"),
      of("added.geometry", "SRID=4326;GEOMETRYCOLLECTION(POINT(1 2),POLYGON((0 0,9 0,9 9,0 0)),LINESTRING(0 0,1 1))"),
      of("added.vector", "\\x020000000000803f00000040"),
      of("added.halfvec", "\\x02000000003c0040"),
      of("added.sparsevec", "\\x050000000100000000000000020000000000c03f"),
      {"pglz", "text", "repeat('abc', 900)"},
      {"lz4", "text COMPRESSION lz4", "repeat('abc', 900)"},
  };
}

}  // namespace redogate::fuzz
