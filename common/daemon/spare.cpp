#include "common/daemon/spare.h"

#include <fmt/core.h>
#include <unistd.h>

#include "common/daemon/log.h"
#include "common/daemon/mounts.h"
#include "common/daemon/supervisor.h"
#include "common/daemon/tenure.h"

namespace redogate {
namespace {

using namespace std::chrono_literals;

constexpr Duration kSpareLookInterval = 200ms;

std::string prefix_of_seats(const Group& group) { return group.name + ".spare."; }
Path stop_mark(const Home& home, const Group& group) { return home.lock_file(group.name).replace_extension(".down"); }

std::unique_ptr<Tenure> take_seat(const Home& home, const Group& group, const std::function<void()>& start_over) {
  for (int number = 1;; ++number) {
    const Group seat{group.kind, prefix_of_seats(group) + std::to_string(number)};
    if (auto lock = GroupLock::try_to_take(home, seat))
      return std::make_unique<Tenure>(home, seat, std::move(*lock), start_over);
  }
}

// STOP leaves its mark and then looks for a holder. This does the two the other way round, so one sees the other.
std::optional<GroupLock> take_unless_kept_down(const Home& home, const Group& group) {
  if (is_kept_down(home, group)) return std::nullopt;  // Nor for a moment, which could fail an ALTER.
  auto lock = GroupLock::try_to_take(home, group);
  if (lock && is_kept_down(home, group)) lock.reset();
  return lock;
}

}  // namespace

std::vector<Spare> list_spares(const Home& home, const Group& group) {
  std::vector<Spare> spares;
  for (const Path file : home.files().list(home.lock_file(group.name).parent_path())) {
    if (!file.native().starts_with(prefix_of_seats(group)) || file.extension() != ".lock") continue;
    const Group seat{group.kind, file.stem()};
    if (const auto holder = GroupLock::find_holder(home, seat.name)) spares.push_back({seat, *holder});
  }
  return spares;
}

void keep_down(const Home& home, const Group& group) {
  const Path mark = stop_mark(home, group);
  home.files().open(mark, OpenMode::kReplace);
  home.files().sync_directory(mark.parent_path());
}

void let_run(const Home& home, const Group& group) {
  if (!is_kept_down(home, group)) return;
  const Path mark = stop_mark(home, group);
  home.files().remove(mark);
  home.files().sync_directory(mark.parent_path());
}

bool is_kept_down(const Home& home, const Group& group) { return home.files().exists(stop_mark(home, group)); }

bool may_be_shared(const Home& home) { return !mount_of(home.root() / "dirpcs").is_local(); }

void check_home_for_spare(const Home& home, const Settings& settings) {
  if (!settings.load_file.path.empty())
    throw Error{Code::kSpareUnfit, "an initial load runs once, so it has no spare", "Start it as usual."};
  const Mount locks = mount_of(home.root() / "dirpcs");
  if (const auto obstacle = obstacle_to_spares(locks)) throw Error{*obstacle};

  std::vector<Path> written{"dirchk", "direrr"};
  if (settings.kind == GroupKind::kExtract && settings.extract.hosts.empty()) {
    written.emplace_back(settings.extract.bounded_recovery.folder);
    if (!mount_of(home.resolve(settings.extract.cache.folder)).is_local())
      written.emplace_back(settings.extract.cache.folder);
    for (const std::string& trail : settings.extract.trails) written.push_back(home.resolve(trail).parent_path());
  }
  for (const Path& folder : written) {
    const Mount mount = mount_of(home.resolve(folder));
    if (mount.folder == locks.folder || (mount.is_local() && locks.is_local())) continue;
    throw Error{Code::kSpareUnfit,
                fmt::format("{} is in the mount {} and the group's lock in {}, so the lock cannot guard it",
                            home.resolve(folder).string(), mount.folder.string(), locks.folder.string()),
                "Put the whole home, with its trails, in one shared mount."};
  }
}

std::optional<Takeover> wait_as_spare(const Home& home, const Group& group, const Signal& stop,
                                      const std::function<void()>& start_over) {
  std::unique_ptr<Tenure> seat;
  std::optional<LockHolder> last_holder;
  std::string last_said;
  const auto say = [&](std::string_view what) {
    const std::string text = fmt::format("process {}, a spare of {}, {}", ::getpid(), to_string(group), what);
    if (std::exchange(last_said, text) == text) return;
    log_info(Code::kSpare, text);
    supervisor::say_status(fmt::format("spare: {}", what));
  };
  do {
    if (group.kind != GroupKind::kManager && !home.files().exists(home.checkpoint_file(group))) {
      say("ends, since the group was deleted");
      return std::nullopt;
    }
    if (auto lock = take_unless_kept_down(home, group)) return Takeover{std::move(*lock), last_holder};
    if (!seat) {
      seat = take_seat(home, group, start_over);
      supervisor::say_ready();
    }
    if (is_kept_down(home, group)) {
      last_holder.reset();
      say(fmt::format("waits for START {} in rgsci, since an operator has stopped the group", group.name));
    } else if (const auto holder = GroupLock::find_holder(home, group.name)) {
      last_holder = holder;
      say("waits behind " + to_string(*holder));
    }
    supervisor::feed_watchdog();
  } while (!stop.wait_for(kSpareLookInterval));
  say("stopped normally");
  return std::nullopt;
}

}  // namespace redogate
