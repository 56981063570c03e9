// Text that the log does not hold as the trail has it: objects' names, and other encodings than UTF-8.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "common/base/byte_reader.h"
#include "common/base/json.h"
#include "extract/sources/postgres_wal/datum/transcoder.h"
#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::HasSubstr;

Database create_in(const std::string& encoding, const std::string& setup) {
  static int count = 0;
  Database database{&Cluster::shared_source(), fmt::format("encoded{}", ++count)};
  database.cluster->admin().sql(
      fmt::format("CREATE DATABASE {} TEMPLATE template0 ENCODING {}", database.name, encoding));
  database.sql(setup);
  return database;
}

TEST(NamesAndEncodings, ReferencesToObjectsHaveTheServersText) {
  const Database source = Cluster::shared_source().create();
  const TestHome home;
  home.add_extract(source);
  source.sql(
      R"(CREATE SCHEMA "user"; CREATE TABLE "user"."Odd one" (); CREATE TABLE public.pg_class (); CREATE TYPE public.text AS ENUM ();
                CREATE FUNCTION lower(text) RETURNS int RETURN 1; CREATE FUNCTION "user".f(int[], "user"."Odd one") RETURNS int RETURN 1;
                CREATE TABLE "json" ())");
  source.cluster->admin().sql("VACUUM FULL pg_authid");
  source.cluster->admin().sql(
      R"(BEGIN; SAVEPOINT s; CREATE TABLE first (); CREATE ROLE "made elsewhere" PASSWORD 'secret'; COMMIT)");
  std::vector<std::string> expected;
  for (const auto& [type, catalog] : std::vector<std::pair<std::string, std::string>>{{"regclass", "pg_class"},
                                                                                      {"regtype", "pg_type"},
                                                                                      {"regproc", "pg_proc"},
                                                                                      {"regprocedure", "pg_proc"},
                                                                                      {"regoper", "pg_operator"},
                                                                                      {"regoperator", "pg_operator"},
                                                                                      {"regconfig", "pg_ts_config"},
                                                                                      {"regdictionary", "pg_ts_dict"},
                                                                                      {"regnamespace", "pg_namespace"},
                                                                                      {"regrole", "pg_roles"}}) {
    source.sql(fmt::format("CREATE TABLE of_{0} (v {0}[])", type));
    expected.push_back(source.sql(fmt::format(
        "INSERT INTO of_{0} SELECT array_agg(oid::{0}) || '{{0,4000000000}}' FROM {1} RETURNING v", type, catalog)));
  }
  source.sql("CREATE TABLE others (c regcollation, a aclitem[], r pg_am)");
  source.sql(
      R"(GRANT SELECT, TRIGGER ON others TO "made elsewhere" WITH GRANT OPTION; GRANT UPDATE ON others TO PUBLIC)");
  source.sql(
      R"(INSERT INTO others SELECT '"POSIX"', relacl, (SELECT m FROM pg_am m WHERE amname = 'heap') FROM pg_class WHERE oid = 'others'::regclass)");
  for (const char* column : {"c", "a", "r"})
    expected.push_back(source.sql(fmt::format("SELECT {} FROM others", column)));
  home.once("ext");
  const std::string trail = home.trail();
  for (const std::string& text : expected) EXPECT_TRUE(has(trail, json_string(text))) << text.substr(0, 300);
  for (const auto& file : std::filesystem::recursive_directory_iterator{home / "BR"}) {
    EXPECT_FALSE(file.is_regular_file() && has(read_file(file), "SCRAM-SHA")) << file;
  }
}

TEST(NamesAndEncodings, ADatabaseInAnotherEncodingReachesAUtf8Target) {
  const std::string setup = R"(CREATE TYPE "größe" AS ENUM ('très'); CREATE TYPE pair AS (s "größe", t text);
                               CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (0); ALTER TABLE t REPLICA IDENTITY FULL;
                               ALTER TABLE t ADD old text DEFAULT 'früh', ADD olds text[] DEFAULT '{früh}')";
  const Database source = create_in("WIN1252", setup);
  const Database target = Cluster::shared_target().create(setup);
  const TestHome home;
  home.add_extract(source, "DDL");
  home.add_replicat(target.conninfo());
  source.sql(
      R"(ALTER TYPE "größe" ADD VALUE 'œuf'; ALTER TABLE t ADD new varchar(3) DEFAULT '€€€'; UPDATE t SET id = 1)");
  source.sql(
      R"(CREATE TABLE "Zoë" (n name, j jsonb DEFAULT '{"ä": "ß"}', p pair[], v tsvector, x xml, b bytea, big text);
                INSERT INTO "Zoë" VALUES ('é', DEFAULT, ARRAY[('œuf', 'à b')::pair], 'ñ:1', '<ü/>', '\xe4', repeat('ÿ', 100000)))");
  home.once("ext");
  home.once("rep");
  const std::string rows = R"(SELECT * FROM t, "Zoë")";
  EXPECT_EQ(target.sql(rows), source.sql(rows));
  source.sql(R"(UPDATE t SET old = E'\x81')");
  EXPECT_THAT(home.abend_of("ext"), HasSubstr("column old of public.t"));
}

TEST(NamesAndEncodings, EveryCharacterConvertsAsOnTheServer) {
  postgres::Connection server = Cluster::shared_source()
                                    .create(R"(
      CREATE FUNCTION converted(c bytea, encoding name) RETURNS bytea LANGUAGE plpgsql AS
      'BEGIN RETURN convert(c, encoding, ''UTF8''); EXCEPTION WHEN OTHERS THEN RETURN NULL; END')")
                                    .connect();
  const postgres::Result names =
      server.query("SELECT pg_encoding_to_char(n) FROM generate_series(1, 34) n WHERE n NOT IN (6, 7)");
  for (int index = 0; index < names.rows(); ++index) {
    const std::string encoding = names.text(index, 0);
    const postgres::Result characters = server.query(
        R"(SELECT * FROM (SELECT c, converted(c, $1) u FROM (
             SELECT substr(int4send(a), 4) FROM generate_series(128, 255) a UNION ALL
             SELECT lead || substr(int4send(a * 256 + b), 3)
             FROM generate_series(142, 254) a, generate_series(161, 254) b, unnest(ARRAY['', '\x8f', '\x8ea2', '\x8ea3']::bytea[]) lead
             WHERE $1 LIKE 'EUC%' AND (lead = '' OR a > 160)) all_ (c)) x WHERE u IS NOT NULL)",
        {encoding}, postgres::ResultFormat::kBinary);
    EXPECT_GT(characters.rows(), 70) << encoding;
    const auto transcoder = extract::Transcoder::from(encoding);
    std::string wrong;
    for (int row = 0; row < characters.rows(); ++row) {
      std::string text = characters.text(row, 0);
      try {
        transcoder->convert(text);
      } catch (const Malformed&) {
        text = "refused";
      }
      if (text == characters.value(row, 1)) continue;
      for (const char byte : characters.value(row, 0)) wrong += fmt::format("{:02X}", static_cast<std::uint8_t>(byte));
      wrong += fmt::format(" is {} and not {}; ", characters.value(row, 1), text);
    }
    EXPECT_EQ(wrong, "") << encoding;
  }
}

}  // namespace
}  // namespace redogate::test
