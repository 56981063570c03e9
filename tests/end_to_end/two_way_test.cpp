// Two servers that are both written to, each with a home whose extract reads it and whose replicat writes the other.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>
#include <thread>

#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string kBins = R"(
    CREATE TABLE bin (id int PRIMARY KEY, on_hand int NOT NULL, label text, touched timestamptz); ALTER TABLE bin REPLICA IDENTITY FULL;
    INSERT INTO bin SELECT i, 0, '', '2020-01-01' FROM generate_series(1, 5) i;
    CREATE TABLE latest (id int PRIMARY KEY, label text, touched timestamptz); ALTER TABLE latest REPLICA IDENTITY FULL;)";

const std::string kMaps = R"(
    MAP public.bin, TARGET public.bin, COMPARECOLS (ON UPDATE ALL),
      RESOLVECONFLICT (UPDATEROWEXISTS, (counts, USEDELTA, COLS (on_hand)), (DEFAULT, USEMAX (touched)));
    MAP public.latest, TARGET public.latest,
      RESOLVECONFLICT (INSERTROWEXISTS, (DEFAULT, USEMAX (touched))), RESOLVECONFLICT (UPDATEROWEXISTS, (DEFAULT, USEMAX (touched)));)";

class TwoWay : public testing::TestWithParam<std::pair<const char*, const char*>> {};

TEST_P(TwoWay, BothSidesConvergeThroughKillsWithNoLoop) {
  Cluster other;
  const std::array sides{Cluster::shared_source().create(kBins), other.create(kBins)};
  const std::array<TestHome, 2> homes;
  std::vector<std::unique_ptr<Process>> loads;
  for (const std::size_t side : {0U, 1U}) {
    sides[side].cluster->admin().sql("CHECKPOINT");
    homes[side].add_extract(sides[side], GetParam().first);
    homes[side].add_replicat(sides[1 - side].conninfo(), GetParam().second, kMaps);
  }
  for (const std::size_t side : {0U, 1U}) {
    homes[side].rgsci("START ER *");
    loads.push_back(std::make_unique<Process>(
        Launch{sides[side].pgbench({"-n", "-R", "150", "-t", "600", "-f", "-"}),
               {},
               "\\set id random(1, 5)\n\\set key random(1, 200)\n"
               "UPDATE bin SET on_hand = on_hand + 1, label = md5(random()::text), touched = clock_timestamp() WHERE "
               "id = :id;\n"
               "INSERT INTO latest VALUES (:key, md5(random()::text), clock_timestamp()) ON CONFLICT (id) DO UPDATE "
               "SET label = excluded.label, touched = clock_timestamp();"}));
  }
  std::mt19937 dice{1};
  for (int kill = 0; kill < 10; ++kill) {
    std::this_thread::sleep_for(300ms);
    homes[dice() % 2].rgsci(fmt::format("KILL {0}\nSTART {0}", dice() % 2 == 0 ? "ext" : "rep"));
  }
  for (const auto& load : loads) ASSERT_EQ(load->wait().status, 0);
  for (const TestHome& home : homes) home.rgsci(kWait);
  EXPECT_EQ(sides[0].contents(), sides[1].contents());
  EXPECT_EQ(sides[0].sql("SELECT sum(on_hand) FROM bin"), "1200");
  for (const TestHome& home : homes) {
    home.rgsci(kWait);
    EXPECT_EQ(std::ranges::count(home.trail(), '\n'), 1200);
  }
  EXPECT_THAT(read_file(homes[0] / "dirrpt/rep.dsc") + read_file(homes[1] / "dirrpt/rep.dsc"),
              HasSubstr("USEDELTA added the difference"));
}

INSTANTIATE_TEST_SUITE_P(Each, TwoWay,
                         testing::Values(std::pair{"TRANLOGOPTIONS EXCLUDETAG 0A", "DBOPTIONS SETTAG a"},
                                         std::pair{"IGNOREREPLICATES", ""}));

TEST(TagsOfTwoWay, ChangesCascadeWithTheirTagAndAnExcludedOneKeepsTheDictionaryTrue) {
  const Database first = Cluster::shared_source().create(kLedger);
  const Database middle = Cluster::shared_source().create(kLedger);
  const TestHome feeder;
  const TestHome cascading;
  const TestHome excluding;
  feeder.add_extract(first, "DDL");
  feeder.add_replicat(middle.conninfo(), "DBOPTIONS SETTAG 01");
  cascading.add_extract(middle, "DDL\nTRANLOGOPTIONS EXCLUDETAG 02");
  excluding.add_extract(middle, "DDL\nTRANLOGOPTIONS EXCLUDETAG +");
  first.sql("ALTER TABLE ledger ADD more serial;" + ledger_rows(1, 1));
  feeder.once("ext");
  feeder.once("rep");
  middle.sql("INSERT INTO ledger VALUES (2, 'own')");
  cascading.once("ext");
  excluding.once("ext");
  EXPECT_THAT(cascading.trail(), AllOf(HasSubstr(R"("tag":"01")"), HasSubstr(R"("op":"DDL")"), HasSubstr("SEQUENCE")));
  EXPECT_THAT(excluding.trail(), AllOf(HasSubstr(R"("note":"own","more")"), Not(HasSubstr(R"("id":"1")")),
                                       Not(HasSubstr("DDL")), Not(HasSubstr("SEQUENCE"))));
}

}  // namespace
}  // namespace redogate::test
