// The trail against PostgreSQL's own logical decoding of the same WAL, value by value.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "common/base/text.h"
#include "common/change/row_image.h"
#include "common/change/value_text.h"
#include "common/trail/reader.h"

#include "tests/support/messages.h"
#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// Each type with expressions for its values. random() is seeded for each connection.
const std::vector<std::pair<std::string, std::vector<std::string>>>& types() {
  static const std::string noise = "(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 300))";
  static const bool lz4 = is_built_with("lz4") && is_built_with("lz4", target_programs());
  static const std::vector<std::pair<std::string, std::vector<std::string>>> all{
      {"bool", {"random() < 0.5"}},
      {"int2", {"-32768", "random() * 32767"}},
      {"int4", {"-2147483648", "random() * 1e9"}},
      {"int8", {"9223372036854775807", "random() * -1e18"}},
      {"oid", {"4294967295"}},
      {"float4", {"'NaN'", "'-0'", "'1e-45'", "random() * 10 ^ (random() * 60 - 30)"}},
      {"float8", {"'-Infinity'", "1e23", "random() * 10 ^ (random() * 600 - 300)"}},
      {"numeric",
       {"'NaN'", "'Infinity'", "0.000", "1e-100", "-1e200",
        "round(random()::numeric * 10 ^ (random() * 40 - 20)::int::numeric, 25)"}},
      {"numeric(12,2)", {"random() * -1000"}},
      {"text", {"''", "E'it''s\\n\\\\ Zoë 🙂'", "repeat('ab', 9000)", noise, "repeat(" + noise + ", 9)"}},
      {lz4 ? "text COMPRESSION lz4" : "text", {"repeat('lz4 ', 4000)", "repeat(" + noise + ", 20)"}},
      {"varchar(20)", {"left(md5(random()::text), 7)"}},
      {"char(5)", {"'a'", "''"}},
      {"name", {"'a name'"}},
      {"\"char\"", {"'x'", "''", "'\\351'"}},
      {"bytea", {"''", "'\\x00ff'", "decode(" + noise + ", 'hex')"}},
      {"uuid", {"md5(random()::text)::uuid"}},
      {"date", {"'infinity'", "'4713-01-01 BC'", "'5874897-12-31'", "date '2000-01-01' + (random() * 2e6 - 1e6)::int"}},
      {"time", {"'24:00'", "time '0:00' + random() * interval '1 day'"}},
      {"timetz", {"'01:02:03.5-03:30'", "'23:59+15:59:59'"}},
      {"timestamp",
       {"'-infinity'", "'0001-12-31 23:59:59.000001 BC'", "timestamp '1900-01-01' + random() * interval '300 years'"}},
      {"timestamptz",
       {"'294276-12-31 23:59:59+00'", "timestamptz '2020-01-01 00:00+05' + random() * interval '9 days'"}},
      {"interval",
       {"'0'", "'-1 year +2 days -03:04:05.6'", "'1 mon -1 day'",
        "(random() - 0.5) * interval '1000 days 9000 hours'"}},
      {"json", {"'{\"b\": 1,  \"b\": 2.50}'"}},
      {"jsonb",
       {"'null'", "'\"\\u0001\\t\\\"\"'", "'{\"k\": {\"a\": [1.10, -2e40, true, {}], \"\": []}}'",
        "(SELECT jsonb_object_agg(md5(random()::text), i / 8.0) FROM generate_series(1, 200) i)"}},
  };
  return all;
}

// Several connections with open transactions, savepoints, two-phase commits and DDL. What would wait, fails.
class Workload {
 public:
  Workload(const Database& source, unsigned seed) : dice_{seed} {
    for (int count = 0; count < 4; ++count) {
      connections_.push_back(source.connect());
      connections_.back().execute(fmt::format("SET lock_timeout = '1ms'; SELECT setseed(0.{}{})", seed, count));
    }
  }

  static std::string setup() {
    std::string columns;
    for (std::size_t index = 0; index < types().size(); ++index)
      columns += fmt::format(", c{} {}", index, types()[index].first);
    return fmt::format(
        "CREATE TABLE t0 (id int PRIMARY KEY{0}); CREATE TABLE t1 (id int PRIMARY KEY{0}) PARTITION BY HASH (id);"
        "CREATE TABLE p0 PARTITION OF t1 FOR VALUES WITH (MODULUS 2, REMAINDER 0);"
        "CREATE TABLE p1 PARTITION OF t1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);"
        "CREATE TABLE whole (id int, n numeric); ALTER TABLE whole REPLICA IDENTITY FULL",
        columns);
  }

  void run(int steps) {
    for (; steps > 0; --steps) {
      postgres::Connection& connection = connections_[roll(connections_.size())];
      try {
        connection.execute(roll(100) < 65 ? change() : roll(100) < 72 ? control() : definition());
      } catch (const postgres::SqlError&) {
        connection.execute("ROLLBACK");
      }
    }
  }

  void finish() {
    for (postgres::Connection& connection : connections_) connection.execute("COMMIT");
    const postgres::Result left =
        connections_[0].query("SELECT gid FROM pg_prepared_xacts WHERE database = current_database()");
    for (int row = 0; row < left.rows(); ++row) connections_[0].execute("COMMIT PREPARED '" + left.text(row, 0) + "'");
  }

 private:
  std::size_t roll(std::size_t sides) { return dice_() % sides; }
  std::string one_of(const std::vector<std::string>& choices) { return choices[roll(choices.size())]; }

  std::string value(std::size_t column) {
    const auto& [type, expressions] = types()[column];
    return fmt::format("({})::{}", roll(6) == 0 ? "NULL" : one_of(expressions), type.substr(0, type.find(' ')));
  }

  std::string change() {
    std::vector<std::string> names;
    std::vector<std::string> values;
    for (std::size_t column = 0; column < types().size(); ++column) {
      names.push_back(fmt::format("c{}", column));
      values.push_back(value(column));
    }
    const std::string table = one_of({"t0", "t1"});
    const std::size_t id = roll(60);
    const std::size_t column = roll(types().size());
    return one_of({
        fmt::format("INSERT INTO {} (id, {}) VALUES ({}, {}) ON CONFLICT DO NOTHING", table, join(names, ","), id,
                    join(values, ",")),
        fmt::format("INSERT INTO {} (id, {}) VALUES ({}, {}) ON CONFLICT (id) DO UPDATE SET c9 = excluded.c9", table,
                    join(names, ","), id, join(values, ",")),
        fmt::format(
            "COPY {} (id, c9) FROM PROGRAM 'for i in 1 2 3; do echo {}$i,$(seq -s- $((i * i * 400))); done' CSV", table,
            100 + roll(9999)),
        fmt::format("UPDATE {} SET c{} = {} WHERE id % 20 = {}", table, column, values[column], id % 20),
        fmt::format("UPDATE {} SET id = {} WHERE id = {}", table, roll(200), id),
        fmt::format("DELETE FROM {} WHERE id % 30 = {}", table, id % 30),
        fmt::format("INSERT INTO whole (id, n) VALUES ({0}, {0}.5), ({0}, NULL)", id % 9),
        one_of({"UPDATE whole SET n = n + 1 WHERE id = ", "DELETE FROM whole WHERE id = "}) + std::to_string(id % 9),
    });
  }

  std::string control() {
    const std::size_t name = roll(3);
    return one_of({"BEGIN; SAVEPOINT a", "BEGIN; SAVEPOINT a; SAVEPOINT b", "ROLLBACK TO a", "RELEASE a; SAVEPOINT a",
                   "COMMIT", "COMMIT", "COMMIT", "ROLLBACK", fmt::format("PREPARE TRANSACTION 'g{}'", name),
                   fmt::format("COMMIT PREPARED 'g{}'", name), fmt::format("COMMIT PREPARED 'g{}'", name),
                   fmt::format("ROLLBACK PREPARED 'g{}'", name)});
  }

  std::string definition() {
    const std::string table = one_of({"t0", "t1", "whole"});
    const std::size_t name = roll(3);
    const std::size_t column = roll(types().size());
    const std::string type = types()[column].first;
    return one_of({
        fmt::format("ALTER TABLE {} ADD x{} {} DEFAULT '{}'", table, name, one_of({"int8", "numeric", "text", "jsonb"}),
                    roll(1000)),
        fmt::format("ALTER TABLE t0 ADD x{} {}", name, type),
        fmt::format("ALTER TABLE {} DROP x{}", table, name),
        fmt::format("ALTER TABLE {} RENAME x{} TO x{}", table, name, roll(3)),
        fmt::format("ALTER TABLE {} ALTER x{} TYPE varchar(9) USING 'new'", table, name),
        "ALTER TABLE t0 RENAME TO away; UPDATE away SET c0 = true WHERE id < 9; ALTER TABLE away RENAME TO t0",
        fmt::format("CREATE TABLE made AS SELECT 1 id, {} v; INSERT INTO made (id) VALUES (2); DROP TABLE made",
                    value(column)),
        "VACUUM FULL " +
            one_of({"t0", "t1", "whole", "pg_class", "pg_attribute", "pg_type", "pg_index", "pg_namespace"}),
        one_of({"VACUUM", "ANALYZE", "CHECKPOINT", "TRUNCATE whole",
                "CREATE TEMP TABLE mine AS SELECT 1; DROP TABLE mine"}),
    });
  }

  std::mt19937 dice_;
  std::vector<postgres::Connection> connections_;
};

std::string as_test_decoding_prints(const TableDefinition& table, Bytes image, bool is_old) {
  using enum ValueType;
  std::string text;
  ImageReader values{image};
  for (const ColumnDefinition& column : table.columns) {
    const Value value = values.next();
    if (is_old && !value.present()) continue;
    std::string printed = value.state == ValueState::kNull ? "null" : "unchanged-toast-datum";
    if (value.present()) {
      printed = value_text(column.type, value.bytes);
      const bool number =
          std::ranges::count(std::array{kInt2, kInt4, kInt8, kOid, kFloat4, kFloat8, kNumeric}, column.type) != 0;
      printed = column.type == kBool ? (printed == "t" ? "true" : "false") : number ? printed : enclose(printed, '\'');
    }
    text += fmt::format(" {}:{}", column.name, printed);
  }
  return text;
}

std::vector<std::string> changes_in_trail(const TestHome& home) {
  std::vector<std::string> lines;
  trail::Reader reader{local_file_system(), home / "dirdat/aa", Csn{}};
  for (auto event = reader.next(); event != trail::Reader::Event::kDry; event = reader.next()) {
    if (event != trail::Reader::Event::kChange) continue;
    const Change& change = reader.change();
    if (change.reloads) continue;  // The oracle does not show what a rewrite computes.
    std::string line = fmt::format("table {}: {}:", to_string(change.table->name), to_string(change.operation));
    const std::string old =
        change.old_image.empty() ? "" : as_test_decoding_prints(*change.table, change.old_image, true);
    line += change.operation == Operation::kUpdate && !old.empty() ? " old-key:" + old + " new-tuple:" : old;
    if (!change.new_image.empty()) line += as_test_decoding_prints(*change.table, change.new_image, false);
    lines.push_back(line + (change.operation == Operation::kTruncate ? " (no-flags)" : ""));
  }
  return lines;
}

class Decoding : public testing::TestWithParam<std::pair<unsigned, std::string>> {};

TEST_P(Decoding, ARandomWorkloadAgreesWithTestDecoding) {
  const auto& [seed, wal_compression] = GetParam();
  Cluster cluster{{{"wal_compression", wal_compression_for(wal_compression).value_or("off")}}};
  const Database source = cluster.create(Workload::setup());
  const TestHome home;
  source.sql("SELECT pg_create_logical_replication_slot('oracle', 'test_decoding')");
  home.add_extract(source, seed % 2 == 0 ? "BR BROFF" : "CACHEMGR CACHESIZE 64KB");
  Workload workload{source, seed};
  for (int round = 0; round < 8; ++round) {
    workload.run(250);
    home.once("ext");
  }
  workload.finish();
  cluster.flush();
  home.once("ext");

  const postgres::Result theirs = source.connect().query(
      R"(SELECT regexp_replace(data, '\[[a-z" ]+\]:', ':', 'g') FROM pg_logical_slot_get_changes('oracle', NULL, NULL) WHERE data LIKE 'table %')");
  const std::vector<std::string> ours = changes_in_trail(home);
  ASSERT_GT(theirs.rows(), 300);
  for (int row = 0; row < theirs.rows(); ++row)
    ASSERT_EQ(ours.at(static_cast<std::size_t>(row)), theirs.value(row, 0)) << "change " << row;
  EXPECT_EQ(ours.size(), theirs.rows());
}

INSTANTIATE_TEST_SUITE_P(Seeded, Decoding,
                         testing::Values(std::pair{1U, "off"}, std::pair{2U, "pglz"}, std::pair{3U, "lz4"},
                                         std::pair{4U, "zstd"}));

TEST(ValueDecoding, EveryTypeReachesPostgresUnaltered) {
  std::string setup;
  std::string rows;
  for (std::size_t index = 0; index < types().size(); ++index) {
    const auto& [type, expressions] = types()[index];
    setup += fmt::format("CREATE TABLE t{0} (n int, v {1}); ALTER TABLE t{0} REPLICA IDENTITY FULL;", index, type);
    for (const std::string& value : expressions)
      rows += fmt::format("INSERT INTO t{} VALUES (1, ({})::{});", index, value, type.substr(0, type.find(' ')));
    rows += fmt::format("UPDATE t{} SET n = 2;", index);  // With no key the target must find each row by its value.
  }
  const Pair pair{"", Cluster::shared_source(), setup};
  pair.source.sql(rows);
  pair.catch_up();
  EXPECT_EQ(pair.target.contents(), pair.source.contents());
}

TEST(ValueDecoding, SqliteGetsNativeValuesAndNoRoundedDecimal) {
  const Database source = Cluster::shared_source().create(
      "CREATE TABLE t (id int8 PRIMARY KEY, n numeric, f float4, b bool, y bytea, d date)");
  const TestHome home;
  home.add_extract(source);
  home.add_replicat("sqlite:copy.db", "", "MAP public.*, TARGET *;");
  source.sql(
      "INSERT INTO t VALUES (1, 12.50, 0.1, true, '', '2025-03-01'), (2, 0.12345678901234567890, 'NaN', false, "
      "'\\x00', NULL),"
      "(3, 9007199254740993, 'Infinity', NULL, NULL, 'infinity')");
  home.once("ext");
  home.once("rep");
  EXPECT_EQ(run_well({{"sqlite3", home / "copy.db", "SELECT quote(n), quote(f), quote(b), quote(y), quote(d) FROM t"}}),
            "12.5|0.1|1|X''|'2025-03-01'\n'0.12345678901234567890'|'NaN'|0|X'00'|NULL\n9007199254740993|Inf|NULL|NULL|'"
            "infinity'\n");
}

TEST(ValueDecoding, AnUnsupportedTypeIsRefusedByColumnAndLosesNothing) {
  const Pair pair;
  pair.source.sql(ledger_rows(1, 3) + kOddType +
                  "CREATE TABLE shapes (id int, kinds odd[]); INSERT INTO shapes VALUES (1, '{1}')");
  EXPECT_THAT(pair.home.abend_of("ext"),
              AllOf(has_message(Code::kTypeUnsupported, "public.shapes"), HasSubstr("kinds (odd[])")));
  pair.home.extract_parameters(pair.source, "TABLEEXCLUDE public.shapes");
  pair.catch_up();
  EXPECT_EQ(pair.target.sql("SELECT count(*) FROM ledger"), "3");
}

TEST(ValueDecoding, TogglesLeaveOutAndTrimChanges) {
  const Pair pair{"COMPRESSUPDATES\nCOMPRESSDELETES\nIGNORETRUNCATES", Cluster::shared_source(),
                  "CREATE TABLE t (id int PRIMARY KEY, a text, b text); ALTER TABLE t REPLICA IDENTITY FULL"};
  pair.source.sql(
      "INSERT INTO t VALUES (1, 'a', 'b'), (2, 'a', 'b'); UPDATE t SET b = 'c' WHERE id = 1; DELETE FROM t WHERE id = "
      "2; TRUNCATE t");
  EXPECT_THAT(pair.home.once("ext"), HasSubstr("TRUNCATE of public.t"));
  EXPECT_THAT(pair.home.trail(), testing::AllOf(HasSubstr(R"("old":{"id":"1"},"new":{"id":"1","b":"c"})"),
                                                HasSubstr(R"("old":{"id":"2"},"new":{})")));
  pair.home.replicat_parameters(pair.target.conninfo(), "IGNOREDELETES");
  pair.home.once("rep");
  EXPECT_EQ(pair.target.sql("SELECT * FROM t ORDER BY id"), "1|a|c 2|a|b");
}

}  // namespace
}  // namespace redogate::test
