// Names and values full of quotes, line breaks and control characters stay text, wherever they go.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <sstream>

#include "common/base/json.h"
#include "common/base/text.h"
#include "tests/support/feed_rig.h"

namespace redogate::test {
namespace {

using testing::HasSubstr;

const std::string kOdd = "o'\"\\{}%s$1?;--\nforged\r\t\x1b[2J\x7f\xc2\x9b";
const std::string kName = enclose(kOdd, '"');
const std::string kValue = enclose(kOdd, '\'');
const std::string kSetUp =
    fmt::format("CREATE TABLE {0} ({0} text PRIMARY KEY, note text); ALTER TABLE {0} REPLICA IDENTITY FULL;", kName);

std::string odd_rows(int first, int last) {
  return fmt::format("INSERT INTO {0} SELECT {1} || i, {1} FROM generate_series({2}, {3}) i;", kName, kValue, first,
                     last);
}

// It has the odd text, but neither its line break nor anything that a terminal would act on.
void expect_only_text(const std::string& output) {
  EXPECT_THAT(output, HasSubstr("forged"));
  for (const char* raw : {"\nforged", "\r", "\t", "\x1b", "\x7f", "\xc2\x9b"}) EXPECT_FALSE(has(output, raw)) << output;
}

class OddText : public testing::TestWithParam<bool> {
 protected:
  // What a command prints, whether or not it fails. The server judges its JSON.
  static void expect_text_from(const FeedRig& rig, const std::string& command) {
    SCOPED_TRACE(command);
    const Outcome outcome = rig.home.try_rgsci(command);
    expect_only_text(outcome.out + outcome.err);
    expect_json(rig, rig.home.try_rgsci(command, {"--json"}).out);
  }

  static void expect_json(const FeedRig& rig, const std::string& output) {
    expect_only_text(output);
    postgres::Connection server = rig.source.connect();
    std::istringstream lines{output};
    for (std::string line; std::getline(lines, line);)
      EXPECT_EQ(server.query("SELECT jsonb_typeof($1)", {line}).text(0, 0), "object");
  }

  static std::string maps() { return fmt::format("MAP public.*, TARGET {}*;", GetParam() ? "public." : ""); }
};

TEST_P(OddText, InRowsDdlAndWhatTheShellPrints) {
  const FeedRig rig{GetParam(), maps(), "DDL INCLUDE MAPPED", kSetUp};
  rig.source.sql(odd_rows(1, 300));
  rig.home.rgsci("INSTANTIATE " + kPair);
  rig.source.sql(
      odd_rows(301, 600) +
      fmt::format("UPDATE {0} SET note = note || note WHERE {0} LIKE '%1'; DELETE FROM {0} WHERE {0} LIKE '%2'",
                  kName));
  rig.source.sql(fmt::format("ALTER TABLE {} ADD {} text DEFAULT {}; CREATE INDEX ON {} (note)", kName,
                             enclose(kOdd + '2', '"'), kValue, kName));
  rig.catch_up();
  const std::string rows = fmt::format("SELECT * FROM {} ORDER BY 1", kName);
  EXPECT_EQ(rig.ask(rows), rig.source.sql(rows));
  EXPECT_EQ(
      rig.source.connect()
          .query("SELECT $1::jsonb -> 'new' ->> $2", {rig.home.trail().substr(0, rig.home.trail().find('\n')), kOdd})
          .text(0, 0),
      kOdd + '1');

  rig.ask(fmt::format("UPDATE {0} SET note = {1} || 'x' WHERE {0} = {1} || '3'", kName, kValue));
  for (const std::string& command :
       {"VERIFY " + kPair, std::string{"STATS rep"}, std::string{"STATS ext"}, std::string{"DUMP TRAIL ./dirdat/aa"},
        std::string{"VIEW REPORT rep"}, std::string{"VIEW GGSEVT"},
        fmt::format("DBLOGIN SOURCEDB \"{}\"\nINFO TRANDATA public.*", rig.source.conninfo())})
    expect_text_from(rig, command);
  expect_only_text(rig.home.rgsci("VERIFY " + kPair + ", REPAIR"));
  EXPECT_EQ(rig.ask(rows), rig.source.sql(rows));
}

TEST_P(OddText, InAbendsDiscardsAndTheErrorQueue) {
  const FeedRig rig{GetParam(), maps(), "TRACE VALUES", kSetUp};
  rig.source.sql(odd_rows(1, 1));
  rig.catch_up();
  rig.ask("DELETE FROM " + kName);
  rig.source.sql(fmt::format("UPDATE {} SET note = 'new'", kName));
  rig.home.once("ext");
  expect_only_text(rig.home.try_once("rep").err);
  for (const char* file : {"dirrpt/rep.rpt", "dirrpt/rep.dsc", "dirrpt/rep.trc", "ggserr.log"}) {
    SCOPED_TRACE(file);
    expect_only_text(read_file(rig.home / file));
  }
  expect_text_from(rig, "INFO rep");

  write_file(rig.home / "redogate.yaml", "log:\n  format: json\n");
  rig.home.replicat_parameters(GetParam() ? rig.target.conninfo() : "sqlite:replica.db",
                               "REPERROR (DEFAULT, TRANSDISCARD)", maps());
  expect_json(rig, rig.home.once("rep"));
  expect_text_from(rig, "LIST ERRORS rep");
  expect_text_from(rig, "SHOW ERROR rep, ALL");
}

TEST_P(OddText, InChangeTablesAndMetrics) {
  const FeedRig rig{GetParam(), "MAP public.*, TARGET public.log, CHANGETABLE (BOTH);", "", kSetUp};
  rig.home.once("rep");
  const std::string job = R"("j""\{}")";
  rig.home.rgsci(fmt::format("ADD SUBSCRIPTION rep, {0}, TABLE public.log\nACTIVATE SUBSCRIPTION rep, {0}", job));
  rig.source.sql(odd_rows(1, 1));
  rig.catch_up();
  EXPECT_EQ(rig.ask(fmt::format("SELECT {}, note FROM log", kName)), kOdd + "1|" + kOdd);
  expect_text_from(rig, fmt::format("EXTEND WINDOW rep, {0}\nVIEW WINDOW rep, {0}", job));

  const std::uint16_t port = free_port();
  write_file(rig.home / "redogate.yaml", fmt::format("metrics:\n  port: {}\n", port));
  write_file(rig.home / "dirprm/mgr.prm", "LAGINFOSECONDS 0");
  rig.home.rgsci("START rep\nSTART MGR");
  std::string metrics;
  wait_for("the subscriber's metric", [&] {
    metrics = run_well({{"curl", "-sS", "--noproxy", "*", fmt::format("http://127.0.0.1:{}/metrics", port)}});
    return has(metrics, "held_back_seconds{");
  });
  EXPECT_THAT(metrics, HasSubstr(R"(,by="subscription \"j\"\"\\{}\""} )"));
}

INSTANTIATE_TEST_SUITE_P(InPostgresOrSqlite, OddText, testing::Bool());

TEST(SafeJson, HasOnlyWholeCharactersAndNoControls) {
  EXPECT_EQ(safe_json("a\u00A0\u0800\uD7FF\U00010000\U0010FFFF"), "a\u00A0\u0800\uD7FF\U00010000\U0010FFFF");
  EXPECT_EQ(safe_json("\x7f\xc2\x9b"), R"(\u007f\u009b)");
  for (const std::string_view broken : {"\x9b", "\xc3", "\xe2\x82", "\xc0\xa2", "\xe0\x80\xa2", "\xed\xa0\x80",
                                        "\xf4\x90\x80\x80", "\xff\x80\x80\x80"}) {
    std::string replaced;
    for (std::size_t byte = 0; byte < broken.size(); ++byte) replaced += "\uFFFD";
    EXPECT_EQ(safe_json(broken), replaced);
  }
}

}  // namespace
}  // namespace redogate::test
