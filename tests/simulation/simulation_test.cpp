// Records a workload's WAL from a real server, and has the simulator replay it under faults.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "tests/simulation/recording.h"
#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using namespace simulation;
using testing::HasSubstr;

std::string tables(const std::string& check) {
  return fmt::format(
      "CREATE TABLE ledger (id integer PRIMARY KEY, note text, units integer); CREATE TABLE event (n integer);"
      "CREATE TABLE picky (n integer PRIMARY KEY {0}); CREATE TABLE fussy (n integer PRIMARY KEY {0});",
      check);
}

// Small transactions, and across the segments' ends two that are long and large, one of them partly rolled back.
void write_workload(const Database& source, const Path& folder) {
  std::string commits;
  std::string states = source.sql(kStateQuery) + '\n';
  const auto commit = [&](postgres::Connection& connection, const std::string& statements) {
    const postgres::Result open = connection.execute(
        statements +
        "; INSERT INTO event VALUES (1); SELECT pg_current_xact_id(), pg_current_wal_insert_lsn() - '0/0'");
    commits += fmt::format("{} {}\n", open.text(0, 0), open.text(0, 1));
    connection.execute("COMMIT");
    states += source.sql(kStateQuery) + '\n';
  };
  const auto rows = [](int first, int count, int width) {
    return fmt::format("INSERT INTO ledger SELECT i, repeat('x', {}), i FROM generate_series({}, {}) i;", width, first,
                       first + count - 1);
  };
  postgres::Connection brief = source.connect();
  postgres::Connection shared = source.connect();
  std::mt19937 dice{1};
  for (int segment = 0; segment < 10; ++segment) {
    if (segment % 5 == 0) shared.execute("BEGIN");
    shared.execute(segment == 7 ? "SAVEPOINT s;" + rows(9000, 40, 1500) + "ROLLBACK TO s"
                                : rows(1000 + segment * 100, 25, 1500));
    for (int turn = 0; turn < 3; ++turn) {
      commit(brief, fmt::format("BEGIN; {} UPDATE ledger SET units = units + 1 WHERE id % 7 = {} AND id < 1000; DELETE "
                                "FROM ledger WHERE id = {}",
                                rows(segment * 30 + turn * 10, 5, 200), dice() % 7, dice() % 300));
    }
    if (segment % 5 == 4) commit(shared, "SELECT 1");
    if (segment % 5 == 2)
      source.sql(fmt::format("INSERT INTO picky VALUES ({})", kParked.at(static_cast<std::size_t>(segment / 5))));
    if (segment % 5 == 3)
      source.sql(fmt::format("INSERT INTO fussy VALUES ({})", kDiscarded.at(static_cast<std::size_t>(segment / 5))));
    if (segment == 5) {
      write_file(folder / "ddl", source.sql("SELECT pg_current_wal_insert_lsn() - '0/0'"));
      commit(brief, fmt::format("BEGIN; ALTER TABLE event ADD {} integer", kAddedColumn));
    }
    if (segment % 3 == 1) source.sql("CHECKPOINT");
    source.cluster->archive_current_segment();
  }
  source.sql("CHECKPOINT");  // So that the extract's restart point passes the DDL.
  source.cluster->archive_current_segment();
  write_file(folder / "states", states);
  write_file(folder / "commits", commits);
}

// It stays, so that a seed can be replayed.
const Path& recording() {
  static const Path folder = [] {
    Cluster cluster{{{"archive_mode", "on"}, {"autovacuum", "off"}}};
    const Database source = cluster.create(tables(""));
    cluster.archive_current_segment();
    source.sql("CHECKPOINT");
    const std::string first_segment = cluster.current_segment();
    const TestHome near;
    const TestHome far;
    near.add_extract(source, "DDL\nTRANLOGOPTIONS ARCHIVEDLOGONLY, ALTARCHIVELOGDEST " + cluster.archive().string());
    near.extract_parameters(source, "DDL\nTRANLOGOPTIONS ARCHIVEDLOGONLY, ALTARCHIVELOGDEST ./archive");
    write_file(near / "dirprm/pump.prm", "EXTRACT pump\nRMTHOST far\nRMTTRAIL ./dirdat/aa\nTABLE public.*;");
    near.rgsci("ADD EXTRACT pump, EXTTRAILSOURCE ./dirdat/aa\nADD RMTTRAIL ./dirdat/aa, EXTRACT pump");
    const Path kept = Path{SIMULATOR}.parent_path() / "recording";
    std::filesystem::remove_all(kept);
    std::filesystem::create_directories(kept / "wal");
    for (const auto& [home, name] : {std::pair{&near, "near"}, {&far, "far"}}) {
      home->add_replicat("sqlite:replica.db", "",
                         "MAP public.ledger, TARGET ledger; MAP public.event, TARGET event;\n"
                         "MAP public.picky, TARGET picky, REPERROR (DEFAULT, TRANSDISCARD);\n"
                         "MAP public.fussy, TARGET fussy, REPERROR (DEFAULT, DISCARD);");
      run_well({{"sqlite3", *home / "replica.db", "PRAGMA journal_mode = WAL;" + tables("CHECK (n > 0)")}});
      std::filesystem::copy(home->path(), kept / name, std::filesystem::copy_options::recursive);
    }
    write_workload(source, kept);
    for (const std::string& name : local_file_system().list(cluster.archive())) {
      if (name >= first_segment) std::filesystem::copy(cluster.archive() / name, kept / "wal");
    }
    return kept;
  }();
  return folder;
}

std::string simulate(const std::string& first, const std::string& count, const std::string& mode = "") {
  const Outcome outcome = run({{SIMULATOR, recording(), first, count, mode}});
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  return outcome.out;
}

TEST(Simulation, OneSeedGivesOneRun) {
  const std::string first = simulate("7", "3");
  EXPECT_THAT(first, HasSubstr("power loss"));
  EXPECT_EQ(simulate("7", "3"), first);
  EXPECT_NE(simulate("8", "3").substr(first.find("Faults")), first.substr(first.find("Faults")));
}

TEST(Simulation, TheTargetsAreAlwaysAPrefixAndInTheEndHaveAll) {
  EXPECT_THAT(simulate("1", "1000"), HasSubstr("1000 seeds from 1: 0 failed"));
}

// A few syncs matter only after a kill at one place and then a power loss, which takes scripts/simulate to meet.
TEST(Simulation, ASyncThatIsLeftOutIsNoticed) {
  const std::string verdicts = simulate("1", "50", "syncs");
  for (const char* site : {"sync by FileSystem::replace_durably", "sync folder by FileSystem::replace_durably",
                           "sync by DiscardFile::write_pending", "sync folder by DiscardFile::write_pending",
                           "sync by admin::receive_from", "sync folder by admin::purge_trails",
                           "sync by extract::BoundedRecovery::sync_new_places", "sync by extract::TrailSet::sync",
                           "sync by replicat::ErrorQueue::finish", "sync folder by replicat::ErrorQueue::remove",
                           "sync by replicat::Session::make_durable", "sync by trail::LocalOutput::begin_file"})
    EXPECT_THAT(verdicts, HasSubstr(std::string{site} + ": noticed"));
}

}  // namespace
}  // namespace redogate::test
