// The archives of pgBackRest, Barman and pg_receivewal, made by those tools, and restore commands.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <fstream>

#include "common/params/secrets.h"
#include "extract/sources/postgres_wal/log/archive_folder.h"
#include "tests/support/messages.h"
#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string only_from(const Path& folder) {
  return "TRANLOGOPTIONS ARCHIVEDLOGONLY, ALTARCHIVELOGDEST " + folder.string();
}

std::string only_by(const std::string& command) {
  return fmt::format("TRANLOGOPTIONS ARCHIVEDLOGONLY, RESTORECOMMAND \"{}\"", command);
}

void archive_with(Cluster& cluster, const std::string& command) {
  cluster.configure({{"archive_mode", "on"}, {"archive_command", command}});
  cluster.restart(SIGINT);
}

void expect_to_follow(const Pair& pair, const std::string& options, int first_row, int rows = 10) {
  SCOPED_TRACE(options);
  pair.home.extract_parameters(pair.source, options);
  pair.source.sql(ledger_rows(first_row, first_row + rows - 1));
  pair.source.cluster->archive_current_segment();
  pair.catch_up();
  EXPECT_TRUE(pair.is_equal());
}

// Debian's pgBackRest and Barman know the server of their own release, and no later one.
class BackupTools : public testing::Test {
 protected:
  void SetUp() override {
    if (sources.major() > 15) GTEST_SKIP() << "the tools are older than the server";
  }

  // Returns the command for the stanza.
  std::string add_stanza(const std::string& name, Cluster& cluster, const std::string& more = "") const {
    write_file(
        folder / (name + ".conf"),
        fmt::format("[global]\nrepo1-path={0}/repo\nlock-path={0}/lock\nlog-level-file=off\n{1}\n[{2}]\npg1-path={3}\n",
                    folder.path().string(), more, name, cluster.data_folder().string()));
    std::filesystem::permissions(folder / (name + ".conf"), std::filesystem::perms::others_read,
                                 std::filesystem::perm_options::add);
    std::string command = fmt::format("pgbackrest --config={}/{}.conf --stanza={}", folder.path().string(), name, name);
    cluster.stop(SIGINT);
    run_well({.words = {"sh", "-c", command + " --no-online stanza-create"}, .as_server_user = true});
    archive_with(cluster, command + " archive-push %p");
    return command;
  }

  ScratchFolder folder{true};
  Cluster sources;
};

TEST_F(BackupTools, PgBackRestsRepositoryIsReadAtEachLevelInEachCompressionAndThroughAFailover) {
  Cluster other;
  add_stanza("another", other);
  other.archive_current_segment();
  const std::string tool = add_stanza("main", sources);
  const Path stanza = folder / "repo/archive/main";
  const Path version = stanza / fmt::format("{}-1", sources.major());
  Pair pair{only_from(folder / "repo"), sources};
  int row = 0;
  for (const auto& [compression, level] : std::vector<std::pair<std::string, Path>>{{"gz", folder / "repo"},
                                                                                    {"bz2", stanza.parent_path()},
                                                                                    {"lz4", stanza},
                                                                                    {"zst", version},
                                                                                    {"none", stanza / ""}}) {
    archive_with(sources, fmt::format("{} --compress-type={} archive-push %p", tool, compression));
    expect_to_follow(pair, only_from(level), row += 100);
  }
  pair.home.extract_parameters(pair.source, only_from(folder / "repo/archive/another"));
  EXPECT_THAT(pair.home.abend_of("ext"), has_message(Code::kOtherCluster, "another"));

  Cluster standby{{{"archive_mode", "on"}}, &sources};
  archive_with(standby, fmt::format("{} --pg1-path={} archive-push %p", tool, standby.data_folder().string()));
  sources.stop(SIGINT);
  standby.admin().sql("SELECT pg_promote()");
  pair.source.cluster = &standby;
  expect_to_follow(pair, only_from(folder / "repo"), 1000);

  std::filesystem::copy(stanza, folder / "repo/archive/clone", std::filesystem::copy_options::recursive);
  EXPECT_THAT(pair.home.abend_of("ext"), has_message(Code::kArchiveUnusable, "clone"));
}

TEST_F(BackupTools, AnEncryptedRepositoryIsReadThroughItsTool) {
  const std::string tool = add_stanza("main", sources, "repo1-cipher-type=aes-256-cbc\nrepo1-cipher-pass=sesame");
  const Pair pair{only_by(tool + " archive-get %f %p"), sources};
  expect_to_follow(pair, only_by(tool + " archive-get %f %p"), 1, 20'000);
  for (const Path& level : {folder / "repo", folder / fmt::format("repo/archive/main/{}-1", sources.major())}) {
    pair.home.extract_parameters(pair.source, only_from(level));
    EXPECT_THAT(pair.home.abend_of("ext"),
                AllOf(has_message(Code::kArchiveUnusable, "encrypted"), HasSubstr("archive-get")));
  }
  EXPECT_THAT(pair.home.try_rgsci("DELETE ext\nADD EXTRACT ext, TRANLOG, BEGIN NOW").err, HasSubstr("encrypted"));
}

TEST_F(BackupTools, BarmansFoldersAreReadWhereverASegmentIsOnItsWay) {
  const Path server = folder / "home/main";
  const std::string user = run_well({.words = {"id", "-un"}, .as_server_user = true});
  const auto barman = [&](const std::string& compression, const std::string& command) {
    const Path file = folder / "barman.conf";
    write_file(file,
               fmt::format(
                   "[barman]\nbarman_user={4}barman_home={0}/home\nlog_file={0}/log\ncompression={1}\npath_prefix={2}\n"
                   "[main]\ndescription=test\nconninfo={3}\nbackup_method=postgres\narchiver=on\n"
                   "streaming_archiver=on\n",
                   folder.path().string(), compression, source_programs().string(), sources.admin().conninfo(), user));
    std::filesystem::permissions(file, std::filesystem::perms::others_read, std::filesystem::perm_options::add);
    return Launch{.words = {"barman", "-c", file, command, "main"}, .as_server_user = true};
  };
  run_well({.words = {"mkdir", "-p", server / "incoming", server / "wals"}, .as_server_user = true});
  archive_with(sources, fmt::format("cp %p {0}/%f.tmp && mv {0}/%f.tmp {0}/%f", (server / "incoming").string()));
  const Pair pair{only_from(server), sources};
  expect_to_follow(pair, only_from(server), 1);
  int row = 0;
  for (const auto& [compression, level] :
       std::vector<std::pair<std::string, Path>>{{"bzip2", server / "wals"}, {"gzip", folder / "home"}}) {
    row += 100;
    pair.source.sql(ledger_rows(row, row + 9));
    sources.archive_current_segment();
    run_well(barman(compression, "archive-wal"));
    ASSERT_THAT(local_file_system().list(server / "incoming"), testing::IsEmpty());
    pair.home.extract_parameters(pair.source, only_from(level));
    pair.catch_up();
    EXPECT_TRUE(pair.is_equal());
  }
  Process receiver{barman("gzip", "receive-wal")};
  pair.home.rgsci("START ER *");
  pair.source.sql(ledger_rows(500, 509));
  pair.wait_until_equal();
  receiver.end(SIGINT);
}

TEST(PartialSegments, AreFollowedAsPgReceivewalFillsThem) {
  for (const char* compression : {"0", "1"}) {
    Cluster sources;
    const ScratchFolder received{true};
    const Process receiver{{.words = {sources.program("pg_receivewal"), "-d", sources.admin().conninfo(), "-D",
                                      received.path(), "--synchronous", "-Z", compression},
                            .as_server_user = true}};
    wait_for("the receiver", [&] { return !local_file_system().list(received.path()).empty(); });
    const Pair pair{only_from(received.path()) + ", LOGRETENTION DISABLED", sources};
    pair.home.rgsci("START ER *");
    for (const auto& [first, last] : {std::pair{1, 1}, {2, 9000}, {9001, 9001}}) {
      pair.source.sql(ledger_rows(first, last));
      pair.wait_until_equal();
    }
    pair.source.sql("SELECT pg_switch_wal();" + ledger_rows(0, 0));
    pair.wait_until_equal();
    EXPECT_THAT(read_file(pair.home / "dirrpt/ext.rpt"), Not(HasSubstr("ERROR")));
  }
}

TEST(PartialSegments, CountOnlyUpToTheirLastWholeRecord) {
  Cluster sources{{{"archive_mode", "on"}}};
  const Pair pair{only_from(sources.archive()), sources};
  pair.source.sql(ledger_rows(1, 9000));
  pair.source.sql(ledger_rows(0, 0));
  const auto end =
      std::stoull(pair.source.sql("SELECT (pg_walfile_name_offset(pg_current_wal_insert_lsn())).file_offset"));
  const Path whole = sources.archive() / sources.current_segment();
  sources.archive_current_segment();
  const std::string content = read_file(whole);
  std::filesystem::remove(whole);
  const Path partial = Path{whole} += ".partial";
  write_file(partial, content.substr(0, end - 20).append(content.size() - end + 20, '\0'));  // In the commit.
  pair.catch_up();
  EXPECT_EQ(pair.target.sql("SELECT count(*) FROM ledger"), "9000");
  write_file(partial, content.substr(0, end).append(content.size() - end, '\x5A'));
  pair.catch_up();
  EXPECT_TRUE(pair.is_equal());
}

TEST(ArchiveFolders, OneThatHoldsNothingUsableIsAnAbend) {
  const ScratchFolder archive;
  const Pair pair{only_from(archive.path())};
  const std::string segment = "000000010000007700000001";
  for (const auto& [name, content] : std::vector<std::pair<std::string, std::string>>{{"dump.tar", "x"},
                                                                                      {"some/where", "x"},
                                                                                      {segment + ".br", "x"},
                                                                                      {segment, std::string(99, 'x')},
                                                                                      {segment, "\3757zXZ"}}) {
    std::filesystem::create_directories((archive / name).parent_path());
    write_file(archive / name, content);
    std::filesystem::last_write_time(archive / name, std::filesystem::file_time_type::clock::now() - 1h);
    EXPECT_THAT(pair.home.abend_of("ext"), has_message(Code::kArchiveUnusable, name));
    std::filesystem::remove(archive / name);
  }
  write_file(archive / (segment + ".tmp"), "x");
  pair.home.once("ext");
}

// It counts the names that are listed.
class CountingFiles final : public FileSystem {
 public:
  std::unique_ptr<File> open(const Path& file, OpenMode mode) override { return real_.open(file, mode); }
  void rename(const Path& from, const Path& to) override { real_.rename(from, to); }
  bool link(const Path& existing, const Path& added) override { return real_.link(existing, added); }
  void remove(const Path& file) override { real_.remove(file); }
  void create_directories(const Path& directory) override { real_.create_directories(directory); }
  void sync_directory(const Path& directory) override { real_.sync_directory(directory); }
  std::vector<std::string> list(const Path& directory) override {
    std::vector<std::string> names = folders[directory];
    listed += names.size();
    return names;
  }

  std::map<Path, std::vector<std::string>> folders;
  std::size_t listed = 0;

 private:
  FileSystem& real_ = local_file_system();
};

TEST(ArchiveFolders, AHundredThousandSegmentsAreNotListedForEachQuestion) {
  const ScratchFolder root;
  for (const bool is_nested : {false, true}) {
    CountingFiles files;
    std::string name;
    for (unsigned number = 0; number < 100'000; ++number) {
      name = fmt::format("{:08X}{:08X}{:08X}", 1, number / 256, number % 256);
      if (is_nested && number % 256 == 0) files.folders[root.path()].push_back(name.substr(0, 16));
      files.folders[is_nested ? root / name.substr(0, 16) : root.path()].push_back(name);
    }
    extract::ArchiveFolder archive{files, root.path(), 1};
    EXPECT_EQ(*archive.survey().segments.rbegin(), name);
    EXPECT_LT(archive.survey().segments.size(), 50U);
    for (int question = 0; question < 20; ++question) {
      std::vector<extract::LogFile> copies;
      archive.add_copies("000000010000018700000000", copies);
    }
    EXPECT_LE(files.listed, is_nested ? 30'000U : 100'000U);
  }
}

TEST(RestoreCommands, FetchWhatIsNeededLeaveNothingBehindAndKeepTheirSecrets) {
  Cluster sources{{{"archive_mode", "on"}, {"wal_keep_size", "0"}}};
  const std::string command =
      fmt::format("echo sesame 100%% >&2; echo %f >> asked; cp '{}/%f' \"\"%p\"\"", sources.archive().string());
  const std::string secrets = "\nSETENV (AWS_SECRET_ACCESS_KEY = \"sesame\")";
  Pair pair{only_by(command) + secrets, sources};
  expect_to_follow(pair, only_by(command) + secrets, 1, 30'000);
  EXPECT_THAT(read_file(pair.home / "dirtmp/ext.restore.out"), HasSubstr("sesame 100%\n"));
  EXPECT_THAT(pair.home.files_in("dirtmp"), testing::ElementsAre("ext.restore.out"));
  EXPECT_THAT(
      pair.home.rgsci("VIEW PARAMS ext\nVIEW REPORT ext\nINFO ext, DETAIL") + read_file(pair.home / "ggserr.log"),
      AllOf(HasSubstr("RESTORECOMMAND ****"), Not(HasSubstr("sesame"))));

  for (const char* live : {"TRANLOGOPTIONS STREAM, ", "TRANLOGOPTIONS "}) {
    pair.source.sql("UPDATE ledger SET note = md5(note) WHERE id < 9");
    sources.archive_current_segment();
    ASSERT_TRUE(sources.recycle_wal());
    pair.home.extract_parameters(pair.source, fmt::format("{}RESTORECOMMAND \"{}\"", live, command));
    pair.catch_up();
    EXPECT_TRUE(pair.is_equal());
  }

  Cluster standby{{{"archive_command", sources.admin().sql("SHOW archive_command")}}, &sources};
  sources.stop(SIGINT);
  standby.admin().sql("SELECT pg_promote()");
  pair.source.cluster = &standby;
  expect_to_follow(pair, only_by(command), -20);

  // A home whose name means something to the shell.
  const Path odd = pair.home / "a b'$(touch c)";
  std::filesystem::create_directory(odd);
  for (const char* folder : {"dirprm", "dirchk", "dirdat", "dirrpt", "dirpcs", "BR"}) {
    if (std::filesystem::exists(pair.home / folder))
      std::filesystem::create_directory_symlink(pair.home / folder, odd / folder);
  }
  pair.source.sql(ledger_rows(-40, -30));
  standby.archive_current_segment();
  run_well({{Path{PROGRAM_DIR} / "redogate-extract", "ext", "--once", "--home", odd}});
  pair.home.once("rep");
  EXPECT_TRUE(pair.is_equal());
  EXPECT_FALSE(std::filesystem::exists(odd / "c"));
}

TEST(RestoreCommands, OneThatFailsIsNeverTakenForTheEndOfTheLog) {
  Cluster sources{{{"archive_mode", "on"}}};
  const std::string copy = fmt::format("cp {}/%f %p", sources.archive().string());
  const Pair pair{only_by(copy), sources};
  expect_to_follow(pair, only_by(copy), 1);
  for (const auto& [command, sign] : {std::pair{"no-such-program %f %p", "status 127"},
                                      {"kill -SEGV $$ %f %p", "signal 11"},
                                      {"head -c 9000000 /dev/zero > %p; : %f", "far more"}}) {
    pair.home.extract_parameters(pair.source, only_by(command));
    EXPECT_THAT(pair.home.abend_of("ext"), has_message(Code::kRestoreCommand, sign));
  }
  for (const char* command : {"cp %f", "cp %f %p %x"}) {
    pair.home.extract_parameters(pair.source, only_by(command));
    EXPECT_THAT(pair.home.try_rgsci("CHECKPARAMS ext").err, has_message(Code::kParameter, "ext.prm:4"));
  }

  pair.home.extract_parameters(pair.source, only_by("test -e works && " + copy));
  Process extract{pair.home.daemon("ext")};
  wait_for("the warning", [&] { return has(extract.errors_so_far(), "RG-1115"); });
  EXPECT_THAT(pair.home.try_rgsci("SEND ext, LOGEND").out, Not(HasSubstr("YES")));
  write_file(pair.home / "works", "");
  pair.wait_until_captured();
  extract.end(SIGTERM);

  pair.home.extract_parameters(pair.source, only_by("touch began; sleep 600; : %f %p"));
  Process stuck{pair.home.daemon("ext")};
  wait_for("the command", [&] { return std::filesystem::exists(pair.home / "began"); });
  wait_for("the status", [&] { return has(pair.home.rgsci("SEND ext, STATUS"), "RESTORECOMMAND gets no further"); });
  EXPECT_EQ(stuck.end(SIGTERM).status, 0);
  pair.home.rgsci("DELETE ext");
  EXPECT_THAT(pair.home.files_in("dirtmp"), testing::IsEmpty());
}

TEST(RestoreCommands, AreHiddenHoweverTheyAreWritten) {
  for (const char* text :
       {"TRANLOGOPTIONS RESTORECOMMAND \"a \"\"sesame\"\" %f\", STREAM", "restorecommand 'a &\n sesame'",
        "RESTORECOMMAND get sesame %f", "RESTORECOMMAND \"a\\\" sesame", "RESTORECOMMAND &\n \"sesame\"",
        "SETENV (WALG_LIBSODIUM_KEY='sesame')"})
    EXPECT_THAT(params::without_passwords(std::string{text} + "\nTABLE t;"),
                AllOf(Not(HasSubstr("sesame")), HasSubstr("TABLE t;")));
}

TEST(LogTrials, AddExtractRefusesAWayToTheLogThatDoesNotWork) {
  Cluster sources;
  const Database source = sources.create(kLedger);
  const TestHome home;
  const auto refusal = [&](const std::string& options) {
    home.extract_parameters(source, options);
    const Outcome outcome = home.try_rgsci("ADD EXTRACT ext, TRANLOG, BEGIN NOW");
    EXPECT_NE(outcome.status, 0) << options;
    return outcome.err;
  };
  std::ofstream{sources.data_folder() / "pg_hba.conf"} << "host all all 127.0.0.1/32 trust\n";
  sources.restart(SIGINT);
  EXPECT_THAT(refusal("TRANLOGOPTIONS STREAM, LOGRETENTION ENABLED"),
              has_message(Code::kSourceUnfit, "host replication postgres 127.0.0.1/32"));
  EXPECT_EQ(source.sql("SELECT count(*) FROM pg_replication_slots"), "0");
  EXPECT_THAT(refusal("TRANLOGOPTIONS RESTORECOMMAND \"no-such-program %f %p\""),
              has_message(Code::kRestoreCommand, "127"));

  const ScratchFolder others;
  Cluster& other = Cluster::shared_source();
  for (const std::string& name : local_file_system().list(sources.wal_folder()))
    std::filesystem::create_symlink(other.wal_folder() / other.current_segment(), others / name);
  EXPECT_THAT(refusal("TRANLOGOPTIONS ALTLOGDEST " + others.path().string()), HasSubstr("another cluster"));
  EXPECT_THAT(refusal(only_from(others.path())), HasSubstr("another cluster"));
}

}  // namespace
}  // namespace redogate::test
