#include "tests/simulation/two_sites.h"

#include <fmt/core.h>
#include <unistd.h>

#include <sstream>

#include "admin/manager/purge.h"
#include "admin/receiver/reception.h"
#include "common/trail/reader.h"
#include "extract/pump/pump_checkpoint.h"
#include "extract/run/checkpoint.h"
#include "extract/run/extract_group.h"
#include "extract/run/run_extract.h"
#include "extract/sources/postgres_wal/recovery/page_file.h"
#include "extract/sources/postgres_wal/upgrade/ended_xids.h"
#include "replicat/run/checkpoint.h"
#include "replicat/run/error_queue.h"
#include "replicat/run/replicat.h"
#include "replicat/targets/sqlite/database.h"
#include "tests/simulation/links.h"
#include "tests/simulation/recording.h"
#include "tests/simulation/sqlite_on_disk.h"

namespace redogate::simulation {
namespace {

using namespace std::chrono_literals;

std::shared_ptr<Inode> durable(const std::string& content) { return std::make_shared<Inode>(content, content); }

struct Site {
  Site(const Recording& recording, const char* name) : home{disk, recording.root / name} {
    for (const Path& folder : home.subdirectories()) disk.create_directories(folder);
    for (const auto& [path, content] : recording.files) {
      if (path.native().starts_with(home.root().native())) disk.put(path, durable(content));
    }
  }

  Disk disk;
  Home home;
  bool may_lack_an_error = false;
  bool has_deleted_an_error = false;
};

class TwoSites {
 public:
  explicit TwoSites(const Recording& recording)
      : recording_{recording}, near_{recording, "near"}, far_{recording, "far"} {
    put_sqlite_on([this](const Path& file) -> FileSystem& {
      return world().current() == nullptr                           ? *copy_
             : file.native().starts_with(far_.home.root().native()) ? far_.disk
                                                                    : near_.disk;
    });
    forget_connections();
    world().far_disk = &far_.disk;
    world().far_clock_ahead = std::chrono::hours(world().below(3));
    near_.disk.create_directories(archive_);
    // Sizes and intervals are far below what the parameters take, so that a short run has many of everything.
    extract::alter_trail(near_.home, "ext", "./dirdat/aa", 1000 + world().below(30'000));
    extract::PumpCheckpoint pump = extract::read_pump_checkpoint(near_.home, "pump");
    pump.file_bytes.begin()->second = 1000 + world().below(30'000);
    extract::write_pump_checkpoint(near_.home, "pump", pump);
    add_daemon(near_, {GroupKind::kExtract, "ext"}, [this](Daemon& daemon) {
      has_room_for_pages_ = daemon.settings().extract.cache.memory_bytes > 128 * kKiB;
      world().unobserved([&] { check_side_files(); });
      extract::run_extract(daemon);
    });
    add_daemon(near_, {GroupKind::kExtract, "pump"}, extract::run_extract);
    world().add_process("receiver", far_.disk, [this] { receive(); });
    world().add_process("archiver", *outside_, [this] { archive_next_segment(); });
    world().add_process("operator", near_.disk, [this] { remove_old_segments(); });
    world().add_process("far operator", far_.disk, [this] { delete_an_error(); });
    for (Site* site : {&near_, &far_}) {
      add_daemon(*site, {GroupKind::kReplicat, "rep"}, [this, site](Daemon& daemon) {
        world().unobserved([&] { check_prefix(*site); });
        replicat::run_replicat(daemon);
      });
      world().add_process(site == &near_ ? "purger" : "far purger", site->disk, [this, site] {
        world().spend(Duration{world().below(300'000)});
        world().unobserved([&] { check_oldest_file(*site); });
        if (world().one_in(3)) world().unobserved([&] { check_heartbeats(*site); });
        const PurgeRule rule{"./dirdat/*"};
        admin::purge_trails(site->home, rule, {rule});
      });
    }
  }

  void run() {
    World& all = world();
    all.run_until([&] { return next_segment_ == recording_.segments.end(); }, 1min);
    all.run_until([] { return false; }, Duration{all.below(1'500'000)});
    all.has_faults = false;
    for (int round = 0; round < 2 && all.failure().empty(); ++round) {  // What has arrived must also last.
      all.run_until([] { return false; }, round * 500ms);
      if (!all.run_until([&] { return has_all(near_) && has_all(far_); }, 20s)) all.fail("the targets never got all");
      if (round == 1 && !all.run_until([&] { return knows_of_all(near_) && knows_of_all(far_); }, 20s))
        all.fail("a replicat never got a heartbeat that covers the last commit");
      all.run_until([] { return false; }, Duration{all.below(1'000'000)});
      for (Site* site : {&near_, &far_}) all.cut_power(site->disk);
    }
    all.end_processes();
    all.unobserved([&] {
      check_side_files();
      check_records(near_);
      check_records(far_);
    });
  }

 private:
  void add_daemon(Site& site, const Group& group, const std::function<void(Daemon&)>& run) {
    Settings settings = site.home.read_settings(group.name, group.kind);
    settings.checkpoint_interval = Duration{100'000 + world().below(900'000)};
    settings.extract.bounded_recovery.interval = Duration{200'000 + world().below(2'000'000)};
    settings.extract.cache.memory_bytes = (32 + world().below(300)) * kKiB;
    settings.replicat.batch_bytes = (16 + world().below(300)) * kKiB;
    world().add_process((&site == &far_ ? "far " : "") + group.name, site.disk, [&site, settings, run] {
      const Signal stop;
      RequestQueue requests;
      Daemon daemon{site.home, settings, false, stop, requests};
      run(daemon);
    });
  }

  void receive() {
    ManagerSettings settings;
    admin::ReceptionDesk desk{far_.home, settings, std::nullopt};
    for (std::atomic<bool> is_admitted = false;;) {
      await_connection();
      admin::receive_from(UniqueFd{}, "near", desk, is_admitted);
    }
  }

  void archive_next_segment() {
    world().spend(next_segment_ == recording_.segments.end() ? 1s : Duration{world().below(500'000)});
    if (next_segment_ == recording_.segments.end()) return;
    near_.disk.put(archive_ / next_segment_->first, next_segment_->second);
    ++next_segment_;
    world().announce_news();
  }

  // As soon as INFO says that they are not needed, and for good.
  void remove_old_segments() {
    world().spend(700ms);
    const std::string needed = extract::inspect_extract(near_.home, "ext").oldest_needed.segment;
    world().unobserved([&] {
      for (const std::string& name : near_.disk.list(archive_)) {
        if (name < needed) near_.disk.remove(archive_ / name);
      }
      near_.disk.sync_directory(archive_);
    });
  }

  // The last of them, once the target is past it for good.
  void delete_an_error() {
    world().spend(300ms);
    const replicat::ErrorQueue queue{far_.home, "rep"};
    const auto parked = queue.list();
    if (parked.size() < kParked.size()) return;
    if (far_.has_deleted_an_error) world().fail("a deleted transaction is back in the error queue");
    if (parked.back().transaction.csn > replicat::read_checkpoint(far_.home, "rep").durable.csn) return;
    far_.may_lack_an_error = true;
    queue.remove(parked.back().transaction.csn);
    world().check_alive();
    far_.has_deleted_an_error = true;
  }

  // A reader that is added later begins there. A torn tail is no failure, since its writer will mend it.
  static void check_oldest_file(Site& site) {
    try {
      trail::Reader{site.disk, site.home.resolve("dirdat/aa"), std::nullopt}.next();
    } catch (const Error& error) {
      if (error.cause().find("out of place") != std::string::npos)
        world().fail("a purge took a beginning that was needed");
    }
  }

  // No transaction follows a heartbeat that claims it, and no clock makes a heartbeat seem younger than it is.
  void check_heartbeats(Site& site) {
    const Duration clock_ahead = &site == &far_ ? world().far_clock_ahead : Duration{};
    Timestamp claimed{};  // By the source's clock, which is the near one.
    trail::Reader reader{site.disk, site.home.resolve("dirdat/aa"), std::nullopt};
    reader.on_heartbeat([&](const Heartbeat& heartbeat) {
      claimed = std::max(claimed, heartbeat.complete_until + heartbeat.source_ahead);
      if (-heartbeat.source_ahead > clock_ahead || -heartbeat.source_ahead < clock_ahead - 1min)
        world().fail("a heartbeat is not by the clock of its site");
    });
    try {
      for (auto event = reader.next(); event != trail::Reader::Event::kDry; event = reader.next()) {
        if (event != trail::Reader::Event::kCommit) continue;
        last_commit_time_ = std::max(last_commit_time_, reader.transaction().commit_time);
        if (reader.transaction().commit_time < claimed) world().fail("a heartbeat claims a commit that follows it");
      }
    } catch (const Error& error) {
      if (error.code() != Code::kTrailDamaged) throw;  // A torn tail.
    }
  }

  // Those beside the extract's checkpoint, which only an upgrade or a promotion would put to the test.
  void check_side_files() {
    const extract::WalState state = extract::decode_wal_state(
        extract::read_checkpoint(near_.disk, near_.home.checkpoint_file({GroupKind::kExtract, "ext"})).source);
    const std::vector<std::uint64_t> unseen = extract::EndedXids{near_.home, "ext", state}
                                                  .unseen_below(recording_.commits.rbegin()->first + 1, SIZE_MAX)
                                                  .value();
    for (const auto& [xid, before_commit] : recording_.commits) {
      if (before_commit >= state.progress.read.end && std::ranges::count(unseen, xid) == 0)
        world().fail("a transaction counts as ended that the checkpoint has not reached");
    }

    const extract::PageCache pages =
        extract::read_page_file(near_.disk, extract::page_file_of(near_.home, "ext"), state);
    const bool has_column = std::ranges::any_of(
        pages.save(), [](const Blob& page) { return page->find(kAddedColumn) != std::string::npos; });
    const bool is_after_ddl = state.restart.lsn > recording_.before_ddl;
    if (has_column && !is_after_ddl) world().fail("a saved catalog page is from after the restart point");
    if (!has_column && is_after_ddl && has_room_for_pages_) world().fail("a catalog page has been lost");
  }

  bool knows_of_all(Site& site) {
    bool knows = false;
    world().unobserved([&] {
      const Timestamp last =
          std::max(last_commit_time_, replicat::read_checkpoint(site.home, "rep").durable.commit_time);
      const std::optional<Heartbeat> heartbeat = read_status(site.home, "rep").progress.heartbeat;
      knows = heartbeat && heartbeat->complete_until + heartbeat->source_ahead >= last;
    });
    return knows;
  }

  // On a copy, since opening a database may sync it.
  std::size_t check_prefix(Site& site) {
    const auto sequences = trail::list_files(site.disk, site.home.resolve("dirdat/aa"));
    if (!sequences.empty() && sequences.back() - sequences.front() >= sequences.size())
      world().fail("a trail has a gap");
    const Path file = site.home.resolve("replica.db");
    copy_ = std::make_unique<Disk>();
    for (const Path& part : {file, Path{file} += "-wal"})
      copy_->put(part, durable(site.disk.read_whole(part, kGiB).value_or("")));
    const replicat::sqlite::Database database{file, false};
    replicat::sqlite::Statement query = database.prepare(kStateQuery);
    const std::string state = query.next_row() ? query.text(0) : "";
    const auto found = std::ranges::find(recording_.states, state);
    if (found == recording_.states.end())
      world().fail(fmt::format("{} is in a state that the source never had: {}", file.string(), state));
    return static_cast<std::size_t>(found - recording_.states.begin());
  }

  bool has_all(Site& site) {
    std::size_t commits = 0;
    world().unobserved([&] { commits = check_prefix(site); });
    return commits + 1 == recording_.states.size();
  }

  static void check_records(Site& site) {
    const std::string discards = site.disk.read_whole(site.home.discard_file("rep"), kGiB).value_or("");
    for (const int value : kDiscarded) {
      if (discards.find(std::to_string(value)) == std::string::npos) world().fail("a discarded row has no record");
    }
    const replicat::ErrorQueue queue{site.home, "rep"};
    const auto parked = queue.list();
    if (parked.size() > kParked.size() || parked.size() + (site.may_lack_an_error ? 1 : 0) < kParked.size())
      world().fail(fmt::format("{} transactions are parked", parked.size()));
    for (const replicat::Parked& some : parked) {
      trail::Reader reader{site.disk, queue.trail_of(some.transaction.csn), std::nullopt};
      for (const auto event :
           {trail::Reader::Event::kBegin, trail::Reader::Event::kChange, trail::Reader::Event::kCommit}) {
        if (reader.next() != event) world().fail("a parked transaction is not whole");
      }
    }
  }

  const Recording& recording_;
  Site near_;
  Site far_;
  std::unique_ptr<Disk> outside_ = std::make_unique<Disk>();
  std::unique_ptr<Disk> copy_;
  Timestamp last_commit_time_{};
  bool has_room_for_pages_ = false;
  const Path archive_ = near_.home.resolve("archive");
  decltype(Recording::segments)::const_iterator next_segment_ = recording_.segments.begin();
};

}  // namespace

Recording::Recording(const Path& folder) : root{std::filesystem::canonical(folder)} {
  const auto read = [](const Path& file) { return local_file_system().read_whole(file, kGiB).value(); };
  for (const auto& entry : std::filesystem::recursive_directory_iterator{root}) {
    if (!entry.is_regular_file()) continue;
    if (entry.path().parent_path() == root / "wal") {
      segments[entry.path().filename()] = durable(read(entry.path()));
    } else {
      files[entry.path()] = read(entry.path());
    }
  }
  std::istringstream lines{read(root / "states")};
  for (std::string line; std::getline(lines, line);) states.push_back(line);
  std::istringstream numbers{read(root / "commits")};
  for (std::uint64_t xid = 0, lsn = 0; numbers >> xid >> lsn;) commits[xid] = Lsn{lsn};
  before_ddl = Lsn{std::stoull(read(root / "ddl"))};
}

void run_two_sites(const Recording& recording) {
  ::alarm(120);  // A run that hangs ends the program.
  TwoSites{recording}.run();
}

}  // namespace redogate::simulation
