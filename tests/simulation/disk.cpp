#include "tests/simulation/disk.h"

#include <fmt/core.h>

namespace redogate::simulation {
namespace {

constexpr std::uint64_t kSectorBytes = 512;
// Of ten kinds of fault. Those before are power losses.
constexpr std::uint64_t kFirstKill = 4;
constexpr std::uint64_t kFirstError = 7;

void write_at(std::string& content, std::uint64_t offset, Bytes bytes) {
  content.resize(std::max<std::size_t>(content.size(), offset + bytes.size()));
  bytes.copy(content.data() + offset, bytes.size());
}

void apply(const Inode::Change& change, std::string& content) {
  change.bytes ? write_at(content, change.offset, *change.bytes) : content.resize(change.offset);
}

template <typename Entries>
void merge(const Entries& changes, Entries& entries) {
  for (const auto& [name, inode] : changes) inode ? void(entries[name] = inode) : void(entries.erase(name));
}

bool is_sqlite(const Path& path) { return path.native().find("replica.db") != std::string::npos; }

}  // namespace

void Inode::change(Change change) {
  simulation::apply(change, content);
  unsynced.push_back(std::move(change));
}

void Inode::sync() {
  for (const Change& change : std::exchange(unsynced, {})) simulation::apply(change, durable);
}

void Inode::lose_some_changes() {
  if (unsynced.empty()) return;
  enum Fate { kAllLost, kCutShort, kScattered };
  const std::uint64_t fate = world().below(3);
  unsynced.resize(fate == kAllLost ? 0 : fate == kCutShort ? 1 + world().below(unsynced.size()) : unsynced.size());
  if (fate == kCutShort && unsynced.back().bytes)
    unsynced.back().bytes->resize(world().below(unsynced.back().bytes->size() + 1));
  const std::uint64_t odds = 2 + world().below(30);
  for (const Change& change : std::exchange(unsynced, {})) {
    if (fate == kCutShort || (!change.bytes && world().one_in(2))) simulation::apply(change, durable);
    if (fate == kCutShort || !change.bytes) continue;
    for (std::uint64_t at = 0, size = 0; at < change.bytes->size(); at += size) {
      size = kSectorBytes - (change.offset + at) % kSectorBytes;
      if (!world().one_in(odds)) write_at(durable, change.offset + at, Bytes{*change.bytes}.substr(at, size));
    }
  }
  if (world().one_in(3)) durable.resize(std::max(durable.size(), content.size()));  // The size got there, and no data.
  content = durable;
}

class Disk::OpenFile final : public File {
 public:
  OpenFile(Disk& disk, Path path, std::shared_ptr<Inode> inode)
      : disk_{disk}, path_{std::move(path)}, inode_{std::move(inode)} {}

  std::size_t read(std::uint64_t offset, std::span<char> into) override {
    disk_.step("read", path_);
    return offset >= inode_->content.size() ? 0 : inode_->content.copy(into.data(), into.size(), offset);
  }
  void write(std::uint64_t offset, Bytes bytes) override {
    const auto put = [&](std::size_t size) {
      inode_->change({offset, std::string{bytes.substr(0, size)}});
      if (path_.native().find("/dirdat/") != std::string::npos) world().announce_news();
    };
    disk_.step("write", path_, [&] { put(world().below(bytes.size() + 1)); });
    put(bytes.size());
  }
  std::uint64_t size() override { return inode_->content.size(); }
  void truncate(std::uint64_t size) override {
    disk_.step("truncate", path_);
    inode_->change({size, std::nullopt});
  }
  // After a failure Linux writes those pages no more. The local file system then drops them, and SQLite does not.
  // Each descriptor that was open is told once, and a later one never.
  void sync() override {
    if (disk_.leaves_out("sync", path_)) return;
    disk_.step("sync", path_, [&] {
      if (!is_sqlite(path_)) inode_->lose_some_changes();
      failures_told_ = ++inode_->failed_syncs;
    });
    if (std::exchange(failures_told_, inode_->failed_syncs) != inode_->failed_syncs)
      throw_system_error(EIO, "sync", path_.string());
    inode_->sync();
  }

 private:
  Disk& disk_;
  Path path_;
  std::shared_ptr<Inode> inode_;
  std::uint64_t failures_told_ = inode_->failed_syncs;
};

void Disk::step(std::string_view action, const Path& path, const std::function<void()>& in_part) {
  World& all = world();
  Process* const process = all.current();
  if (process == nullptr) return;
  all.check_alive();
  const bool is_sync = action.starts_with("sync");
  const bool is_slight = action == "read" || action == "open" || (action == "write" && is_sqlite(path));
  // The discard files have one mutex, which the fibers of two replicats would share.
  const bool may_yield = path.native().find("/dirrpt") == std::string::npos;
  if (may_yield && (!is_slight || all.one_in(20))) all.spend(Duration{all.below(is_sync ? 8000 : 500)});
  // The others meanwhile act on what is written and not yet durable.
  const bool is_of_trail = path.parent_path().filename() == "dirdat";
  const std::uint64_t usual_odds = all.hunts_syncs() ? 200 : 20;
  if (may_yield && is_sync && all.has_faults && all.one_in(all.hunts_purges() && is_of_trail ? 2 : usual_odds)) {
    ++all.faults["slow sync"];
    all.spend(Duration{all.below(1'500'000)});
  }
  all.check_alive();
  if (!is_slight)
    all.note(fmt::format("{} {}", action,
                         std::string_view{path.native()}.substr(path.parent_path().native().rfind('/') + 1)));
  if (all.has_faults && !is_slight && steps_to_power_loss_ > 0) {
    --steps_to_power_loss_;
    if (steps_to_power_loss_ == 0) all.cut_power(*this);
  }
  all.check_alive();
  if (all.hunts_purges() && is_of_trail && action == "remove" && all.one_in(2)) steps_to_power_loss_ = 2 + all.below(4);
  const bool needs_room = action == "write" || action == "create";
  const bool is_restless = !is_slight && all.restless_steps > 0;
  if (is_restless) --all.restless_steps;
  if (needs_room && all.now() < full_until_) throw_system_error(ENOSPC, action, path.string());
  const bool is_hunted = is_sync && all.hunts_syncs() && all.one_in(15);
  if (!all.has_faults || !(is_hunted || all.one_in(is_slight ? 3000 : is_restless ? 50 : is_sync ? 80 : 300))) return;

  all.restless_steps = all.one_in(2) ? 40 : 0;
  const std::uint64_t kind = is_hunted ? kFirstKill : all.below(10);
  const bool is_full = kind == 9 && needs_room;
  const char* const name = kind < kFirstKill    ? "power loss"
                           : kind < kFirstError ? "kill"
                           : is_full            ? "full disk"
                           : is_sync            ? "failed sync"
                           : action == "write"  ? "short write"
                                                : "I/O error";
  ++all.faults[name];
  all.note(fmt::format("FAULT: {}", name));
  if (in_part && (action == "write" || kind >= kFirstError)) in_part();
  if (kind < kFirstKill) all.cut_power(*this);
  if (kind < kFirstError) process->is_dead = true;
  all.check_alive();
  if (is_full) full_until_ = all.now() + Duration{all.below(300'000)};
  throw_system_error(is_full ? ENOSPC : EIO, action, path.string());
}

void Disk::Folder::change(Entries changes) {
  merge(changes, entries);
  unsynced.push_back(std::move(changes));
}

void Disk::put(const Path& file, std::shared_ptr<Inode> inode) {
  Folder& folder = folders_[file.parent_path()];
  folder.entries[file.filename()] = folder.durable[file.filename()] = std::move(inode);
}

void Disk::lose_power() {
  for (const Path& lost : std::exchange(unsynced_folders_, {}))
    std::erase_if(folders_, [&](const auto& folder) {
      return (Path{folder.first} / "").native().starts_with((lost / "").native());
    });
  for (auto& [path, folder] : folders_) {
    const bool loses_all = world().one_in(2);
    for (const Entries& changes : std::exchange(folder.unsynced, {})) {
      if (!loses_all && world().one_in(2)) merge(changes, folder.durable);
    }
    folder.entries = folder.durable;
    for (const auto& [name, inode] : folder.entries) inode->lose_some_changes();
  }
}

Disk::Folder& Disk::folder_of(const Path& file) {
  const auto found = folders_.find(file.parent_path());
  if (found == folders_.end()) throw_system_error(ENOENT, "reach", file.string());
  return found->second;
}

std::unique_ptr<File> Disk::open(const Path& file, OpenMode mode) {
  const bool replaces = mode != OpenMode::kRead && mode != OpenMode::kUpdate;
  step(replaces ? "create" : "open", file);
  if (folders_.contains(file)) return std::make_unique<OpenFile>(*this, file, std::make_shared<Inode>());
  if (!replaces && !folders_.contains(file.parent_path())) return nullptr;
  Folder& folder = folder_of(file);
  const auto found = folder.entries.find(file.filename());
  if (found == folder.entries.end() && !replaces) return nullptr;
  const std::shared_ptr<Inode> inode = found != folder.entries.end() ? found->second : std::make_shared<Inode>();
  if (found == folder.entries.end()) {
    folder.change({{file.filename(), inode}});
  } else if (replaces) {
    inode->change({0, std::nullopt});
  }
  return std::make_unique<OpenFile>(*this, file, inode);
}

void Disk::rename(const Path& from, const Path& to) {
  step("rename", from);
  invariant(from.parent_path() == to.parent_path(), "a rename stays in its folder");
  Folder& folder = folder_of(from);
  folder.change({{from.filename(), nullptr}, {to.filename(), folder.entries.at(from.filename())}});
}

bool Disk::link(const Path& existing, const Path& added) {
  step("link", added);
  folder_of(added).change({{added.filename(), folder_of(existing).entries.at(existing.filename())}});
  return true;
}

// Destructors call it, so a process that dies here learns of it with its next call.
void Disk::remove(const Path& file) {
  try {
    step("remove", file);
  } catch (const Killed&) {
    return;
  }
  if (folders_.contains(file.parent_path()) && folder_of(file).entries.contains(file.filename()))
    folder_of(file).change({{file.filename(), nullptr}});
}

std::vector<std::string> Disk::list(const Path& directory) {
  step("open", directory);
  std::vector<std::string> names;
  if (const auto found = folders_.find(directory); found != folders_.end()) {
    for (const auto& entry : found->second.entries) names.push_back(entry.first);
  }
  return names;
}

void Disk::create_directories(const Path& directory) {
  step("open", directory);
  if (!folders_.contains(directory)) {
    if (directory.has_relative_path()) create_directories(directory.parent_path());
    folders_[directory];
    if (directory.has_relative_path()) unsynced_folders_.insert(directory);
  }
  if (directory.has_relative_path()) make_durable(directory.parent_path());  // As the local file system does.
}

void Disk::sync_directory(const Path& directory) {
  if (!leaves_out("sync folder", directory)) make_durable(directory);
}

// The power then tends to fail soon, before some other sync has made up for it.
bool Disk::leaves_out(std::string_view action, const Path& path) {
  if (!world().skips_sync || !world().skips_sync(action, path)) return false;
  if (steps_to_power_loss_ == 0 && world().one_in(2)) steps_to_power_loss_ = 1 + world().below(4 << world().below(6));
  return true;
}

void Disk::make_durable(const Path& directory) {
  step("sync folder", directory);
  std::erase_if(unsynced_folders_, [&](const Path& inner) { return inner.parent_path() == directory; });
  Folder& folder = folder_of(directory / "any");
  folder.durable = folder.entries;
  folder.unsynced.clear();
}

}  // namespace redogate::simulation
