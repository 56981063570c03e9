// Two tables never share a topic or a key by accident.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/kafka_rig.h"

namespace redogate::test {
namespace {

using testing::HasSubstr;

const std::string kTwoTables = "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY);";

TEST(KafkaTopics, NamesThatKafkaCannotTellApartStayApartAfterARestart) {
  for (const auto& [first, second, topic] :
       {std::tuple{"счета", "акции", "public._____"}, {"a.b", "a_b", "public.a.b"}, {"a b", "a_b", "public.a_b"}}) {
    const KafkaRig rig{
        fmt::format(R"(CREATE TABLE "{}" (id int PRIMARY KEY); CREATE TABLE "{}" (id int PRIMARY KEY))", first, second),
        ""};
    rig.source.sql(fmt::format(R"(INSERT INTO "{}" VALUES (1))", first));
    rig.catch_up();
    rig.source.sql(fmt::format(R"(INSERT INTO "{}" VALUES (2); INSERT INTO "{}" VALUES (3))", second, first));
    rig.catch_up();
    rig.consume(topic);
    EXPECT_EQ(rig.ask("v #>> '{after,id}'"), "1 3");
    const std::string report = read_file(rig.home / "dirrpt/rep.rpt");
    const std::string words = "goes to topic " + rig.prefix + '.';
    ASSERT_THAT(report, HasSubstr(words));
    const std::size_t start = report.find(words) + words.size();
    rig.consume(report.substr(start, report.find(',', start) - start));
    EXPECT_EQ(rig.ask("v #>> '{after,id}'"), "2");
  }
}

TEST(KafkaTopics, TablesInOneTopicHaveDifferentKeys) {
  for (const char* format : {"debezium", "goldengate"}) {
    const KafkaRig rig{kTwoTables, fmt::format("format={}\ntopic.template=PREFIX.all", format)};
    rig.source.sql("INSERT INTO a VALUES (1)");
    rig.catch_up();
    rig.source.sql("INSERT INTO b VALUES (1); DELETE FROM a; DELETE FROM b");
    rig.catch_up();
    rig.consume("all");
    EXPECT_EQ(rig.reader.sql(
                  "SELECT count(*), key ~ 'public.b' FROM message WHERE value IS NOT NULL GROUP BY key ORDER BY 2"),
              "2|f 2|t");
  }
}

TEST(KafkaTopics, DatabasesOfOneNameOnTwoServersAreRefused) {
  const KafkaRig rig{kLedger, ""};
  const Database other{&Cluster::shared_target(), rig.prefix};
  const Database first{&Cluster::shared_source(), rig.prefix};
  for (const auto& [source, name] : {std::pair{first, "2"}, {other, "3"}}) {
    source.cluster->admin().sql("CREATE DATABASE " + source.name);
    source.sql(kLedger);
    write_file(rig.home / fmt::format("dirprm/ext{}.prm", name),
               fmt::format("EXTRACT ext{0}\nSOURCEDB \"{1}\"\nEXTTRAIL ./dirdat/b{0}\nTABLE public.*;", name,
                           source.conninfo()));
    write_file(rig.home / fmt::format("dirprm/rep{}.prm", name),
               fmt::format("REPLICAT rep{}\nTARGETDB \"kafka:{}\"\nMAP public.*, TARGET public.*;", name, rig.brokers));
    rig.home.rgsci(
        fmt::format("ADD EXTRACT ext{0}, TRANLOG, BEGIN NOW\nADD EXTTRAIL ./dirdat/b{0}, EXTRACT ext{0}\n"
                    "ADD REPLICAT rep{0}, EXTTRAIL ./dirdat/b{0}",
                    name));
    source.sql(ledger_rows(1, 1));
    source.cluster->flush();
    rig.home.once(fmt::format("ext{}", name));
  }
  rig.home.once("rep2");
  EXPECT_THAT(rig.home.abend_of("rep3"), testing::AllOf(HasSubstr("RG-1306"), HasSubstr("rep2")));
  first.sql(ledger_rows(2, 2));
  rig.home.once("ext2");
  rig.home.once("rep2");
}

TEST(KafkaTopics, AKeyUpdateNeverLosesALargeValue) {
  const KafkaRig rig{
      kLedger + "ALTER TABLE ledger ALTER note SET STORAGE external; INSERT INTO ledger VALUES (1, repeat('x', 9000))",
      "format=goldengate"};
  rig.source.sql("UPDATE ledger SET id = 2");
  rig.source.cluster->flush();
  rig.home.once("ext");
  EXPECT_THAT(rig.home.abend_of("rep"), HasSubstr("RG-1309"));
}

}  // namespace
}  // namespace redogate::test
