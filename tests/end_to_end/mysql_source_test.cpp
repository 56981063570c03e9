// From MySQL to PostgreSQL: what is checked, values with no equal, cascades, changes of schema, and the cutover.
#include <gmock/gmock.h>

#include "tests/support/mysql_server.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string kIds = "SELECT id FROM ledger ORDER BY id";

TEST(MysqlSource, NamesEachFaultOfTheServerWithItsRemedy) {
  MysqlServer server{{"--binlog-format=MIXED", "--binlog-row-metadata=MINIMAL", "--sync-binlog=0"}};
  const MysqlDatabase source = server.create("CREATE TABLE old (id int) ENGINE = MyISAM");
  const TestHome home;
  set_mysql_extract(home, source);
  const auto add = [&] { return home.try_rgsci("ADD EXTRACT ext, TRANLOG, BEGIN NOW").err; };
  EXPECT_THAT(add(), AllOf(HasSubstr("binlog_format = ROW"), HasSubstr("binlog_row_metadata = FULL"),
                           HasSubstr("sync_binlog = 1")));
  source.sql("SET GLOBAL binlog_format = ROW, GLOBAL binlog_row_metadata = FULL, GLOBAL sync_binlog = 1");
  EXPECT_THAT(add(), HasSubstr("ENGINE = InnoDB"));
  source.sql("ALTER TABLE old ENGINE = InnoDB");
  EXPECT_EQ(add(), "");
}

TEST(MysqlSource, AChangeThatIsLoggedAsTextIsAnAbendThatLosesNothing) {
  const MysqlToPostgres pair{kLedger};
  pair.source.sql(
      "INSERT INTO ledger VALUES (1, ''); SET binlog_format = STATEMENT; INSERT INTO ledger VALUES (2, '')");
  for (int run = 0; run < 2; ++run) EXPECT_THAT(pair.home.abend_of("ext"), HasSubstr("logged as a statement"));
  pair.home.once("rep");
  EXPECT_THAT(pair.target.sql(kIds), Not(HasSubstr("2")));
}

TEST(MysqlSource, WhatTheLogDoesNotTellStopsTheReplicatUntilTheTableIsCopied) {
  const MysqlToPostgres pair{kLedger + "INSERT INTO ledger VALUES (1, ' a '), (2, 'b')"};
  for (const char* change : {"SET binlog_row_image = MINIMAL; UPDATE ledger SET note = ' c '",
                             "ALTER TABLE ledger MODIFY note char(9)", "ALTER TABLE ledger ADD twice int AS (id * 2)",
                             "ALTER TABLE ledger ADD at datetime DEFAULT CURRENT_TIMESTAMP"}) {
    SCOPED_TRACE(change);
    pair.source.sql(change);
    pair.home.once("ext");
    EXPECT_THAT(pair.home.abend_of("rep"), AllOf(HasSubstr("ledger"), HasSubstr("INSTANTIATE")));
    pair.home.rgsci(fmt::format("INSTANTIATE {}, TABLE {}.ledger, REPLACE", kPair, pair.source.name));
    pair.source.sql("INSERT INTO ledger (id) SELECT max(id) + 1 FROM ledger");
    pair.catch_up();
    pair.both("SELECT * FROM ledger ORDER BY id");
  }
}

TEST(MysqlSource, AValueWithNoEqualIsRefusedUntilAParameterSaysWhatItBecomes) {
  const std::string table = "CREATE TABLE t (id int PRIMARY KEY, day date NOT NULL, note text);";
  const std::string rows =
      R"(SET sql_mode = ''; INSERT INTO t VALUES (1, '2024-00-00', ''), (2, '2024-01-01', 'a\0b'))";
  const MysqlToPostgres plain{table};
  plain.source.sql(rows);
  plain.home.once("ext");
  EXPECT_THAT(plain.home.abend_of("rep"), HasSubstr("id = 1"));
  plain.home.replicat_parameters(plain.target.conninfo(), "REPERROR (DEFAULT, DISCARD)", "MAP *.*, TARGET public.*;");
  plain.home.once("rep");
  EXPECT_THAT(read_file(plain.home / "dirrpt/rep.dsc"), AllOf(HasSubstr("2024-00-00"), HasSubstr("id = 2")));
  EXPECT_EQ(plain.target.sql("SELECT count(*) FROM t"), "0");

  const MysqlToPostgres told{table + rows, "ZERODATES NULL\nNULCHARACTERS SPACE"};
  told.source.sql("SET sql_mode = ''; INSERT INTO t SELECT id + 2, day, note FROM t");
  told.catch_up();
  EXPECT_EQ(told.target.sql("SELECT * FROM t ORDER BY id"), "1|NULL| 2|2024-01-01|a b 3|NULL| 4|2024-01-01|a b");
  told.home.rgsci("VERIFY " + kPair);
}

TEST(MysqlSource, ReadsEachCharacterSetAsTheServerDoes) {
  const MysqlToPostgres pair{kLedger};
  std::vector<std::string> tables;
  for (const auto& row : pair.source.connect().query(
           "SELECT character_set_name FROM information_schema.character_sets WHERE character_set_name <> 'binary'")) {
    tables.push_back("in_" + row[0]);
    pair.source.sql(fmt::format(
        "CREATE TABLE in_{0} (id int PRIMARY KEY, v varchar(40) CHARACTER SET {0}, c char(40) CHARACTER SET {0});"
        "SET sql_mode = '', @text = CONVERT('a€ñЖאعΩğłก中日한ｱ😀 ' USING {0}); INSERT INTO in_{0} VALUES (1, @text, "
        "@text)",
        row[0]));
  }
  pair.catch_up();
  EXPECT_GT(tables.size(), 30);
  for (const std::string& table : tables) pair.both("SELECT * FROM " + table);
  pair.home.rgsci("VERIFY " + kPair);
}

TEST(MysqlSource, CascadesReachEachTargetThatTakesSql) {
  const MysqlToPostgres pair{R"(
      CREATE TABLE a (id bigint PRIMARY KEY, code binary(2) UNIQUE);
      CREATE TABLE b (id int PRIMARY KEY, a bigint, boss int, FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE ON UPDATE CASCADE,
                      FOREIGN KEY (boss) REFERENCES b (id) ON DELETE CASCADE);
      CREATE TABLE c (id int PRIMARY KEY, b int, code binary(2), FOREIGN KEY (b) REFERENCES b (id) ON DELETE SET NULL,
                      FOREIGN KEY (code) REFERENCES a (code) ON DELETE CASCADE);
      INSERT INTO a VALUES (9007199254740992, 'x'), (9007199254740993, 'y'), (3, 'z');
      INSERT INTO b VALUES (1, 9007199254740992, NULL), (2, 9007199254740993, NULL), (3, 3, 2), (4, 3, 3), (5, 3, 1);
      INSERT INTO c VALUES (1, 1, 'x'), (2, 2, 'y'), (3, 4, 'z'), (4, 5, NULL))"};
  const MysqlDatabase copy = MysqlServer::shared_target().create();
  add_mysql_replicat(pair.home, pair.source.name, copy, "", "rep2");
  pair.home.rgsci("INSTANTIATE REPLICAT rep2, FROM EXTRACT ext");
  pair.source.sql(
      "DELETE FROM a WHERE code = x'7900'; UPDATE a SET id = 4 WHERE id = 3; SET foreign_key_checks = 0; DELETE FROM b "
      "WHERE id = 1");
  pair.catch_up();
  pair.home.once("rep2");
  const std::string rows = "SELECT id, a, boss FROM b UNION ALL SELECT -id, b, NULL FROM c ORDER BY 1";
  EXPECT_EQ(pair.both(rows), "-4|5|NULL -3|NULL|NULL -1|1|NULL 5|4|1");
  EXPECT_EQ(copy.sql(rows), pair.source.sql(rows));
}

TEST(MysqlSource, ACascadeThatComparesTextNeverLeavesTheTargetWrongAndRunning) {
  const MysqlToPostgres pair{R"(
      CREATE TABLE land (code varchar(2) PRIMARY KEY);
      CREATE TABLE town (id int PRIMARY KEY, code varchar(2), FOREIGN KEY (code) REFERENCES land (code) ON DELETE CASCADE))"};
  pair.source.sql("INSERT INTO land VALUES ('de'); INSERT INTO town VALUES (1, 'DE'); DELETE FROM land");
  pair.home.once("ext");
  const Outcome applied = pair.home.try_once("rep");
  if (applied.status != 0) {
    EXPECT_THAT(applied.err, HasSubstr("collation"));
  } else {
    EXPECT_EQ(pair.both("SELECT count(*) FROM town"), "0");
  }
}

TEST(MysqlSource, TheSwapOfAnOnlineSchemaChangeAltersTheTable) {
  const MysqlToPostgres pair{kLedger + "INSERT INTO ledger VALUES (1, 'a'), (2, 'b')"};
  pair.source.sql(R"(
      CREATE TABLE _ledger_gho LIKE ledger; ALTER TABLE _ledger_gho ADD n int NOT NULL DEFAULT 7, CHANGE note remark text;
      INSERT IGNORE INTO _ledger_gho (id, remark) SELECT * FROM ledger;
      RENAME TABLE ledger TO _ledger_del, _ledger_gho TO ledger; DROP TABLE _ledger_del; INSERT INTO ledger VALUES (3, 'c', 8))");
  pair.catch_up();
  EXPECT_EQ(pair.both("SELECT id, remark, n FROM ledger ORDER BY id"), "1|a|7 2|b|7 3|c|8");
  EXPECT_EQ(pair.target.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"), "ledger");
}

TEST(MysqlSource, ACutoverWaitsUntilTheUserHasAcceptedWhatIsNotTranslated) {
  const MysqlToPostgres pair{R"(
      CREATE TABLE ticket (id int AUTO_INCREMENT PRIMARY KEY, state enum('new', 'done') NOT NULL DEFAULT 'new', code int UNIQUE);
      CREATE TABLE reply (ticket int, FOREIGN KEY (ticket) REFERENCES ticket (id));
      CREATE VIEW fresh AS SELECT id FROM ticket;
      CREATE TRIGGER numbering BEFORE INSERT ON ticket FOR EACH ROW SET NEW.code = NEW.code)"};
  pair.source.sql("INSERT INTO ticket () VALUES (); INSERT INTO ticket () VALUES (); DELETE FROM ticket WHERE id = 2");
  pair.home.rgsci("START ext\nSTART rep\n" + kWait);
  EXPECT_THAT(pair.home.rgsci("VERIFY " + kPair), HasSubstr("fresh"));
  const Outcome refused = pair.home.try_rgsci("CUTOVER " + kPair + " !");
  EXPECT_NE(refused.status, 0);
  EXPECT_THAT(refused.out, AllOf(HasSubstr("NO GO"), HasSubstr("fresh"), HasSubstr("numbering")));
  pair.home.rgsci("CUTOVER " + kPair + ", NOSCHEMA !");
  EXPECT_EQ(pair.target.sql("INSERT INTO ticket DEFAULT VALUES RETURNING id, state"), "3|new");
  EXPECT_THROW(pair.target.sql("INSERT INTO reply VALUES (9)"), Error);
  EXPECT_THROW(pair.target.sql("UPDATE ticket SET code = 1"), Error);
}

}  // namespace
}  // namespace redogate::test
