#include "admin/manager/purge.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "admin/groups/readers.h"
#include "common/base/text.h"
#include "common/daemon/log.h"
#include "common/daemon/supervisor.h"
#include "common/trail/reader.h"
#include "extract/run/checkpoint.h"
#include "extract/run/extract_group.h"

namespace redogate::admin {
namespace {

struct Use {
  std::uint32_t first_needed = UINT32_MAX;
  bool has_reader = false;
};

// While a group's folder is missing, as behind a broken link, nothing tells which trail it holds back.
void check_folder_exists(const Home& home, const Group& group, const Path& trail, bool reads) {
  const Path folder = home.resolve(trail).parent_path();
  if (home.files().exists(folder)) return;
  throw Error{
      Code::kFileAccess,
      fmt::format("nothing is purged, since the trail folder {} of group {} is missing", folder.string(), group.name),
      reads ? "Restore that folder or link, or delete the group."
            : "Restore that folder or link, or give the trail up with DELETE EXTTRAIL."};
}

std::map<Path, Use> find_uses(const Home& home) {
  std::map<Path, Use> uses;
  for (const Group& group : home.groups()) {
    const auto note = [&](const std::string& trail, std::uint32_t sequence, bool reads) {
      check_folder_exists(home, group, trail, reads);
      Use& use = uses[real_trail_path(home, trail)];
      use = {std::min(use.first_needed, sequence), use.has_reader || reads};
    };
    if (const auto reader = inspect_reader(home, group)) {
      note(reader->trail, reader->first_file_needed, true);
    } else {
      for (const extract::TrailFacts& trail : extract::inspect_extract(home, group.name).trails)
        note(trail.name, trail.end.sequence, false);
    }
  }
  return uses;
}

bool names(const Home& home, const PurgeRule& rule, const Path& trail) {
  const Path pattern = real_trail_path(home, rule.trails);
  return pattern.parent_path() == trail.parent_path() &&
         NamePattern{pattern.filename()}.matches(trail.filename().native());
}

std::set<Path> trails_in(const Home& home, const Path& folder) {
  constexpr std::size_t kDigits = 9;
  std::set<Path> trails;
  for (const std::string& name : home.files().list(folder)) {
    if (name.size() <= kDigits || name.size() > kDigits + 2) continue;
    if (std::all_of(name.end() - kDigits, name.end(), is_digit))
      trails.insert(folder / name.substr(0, name.size() - kDigits));
  }
  return trails;
}

bool allows(const PurgeRule& rule, const Use& use, const Path& file, std::size_t files_left) {
  if (rule.use_checkpoints && !use.has_reader) return false;
  if (!rule.keep_time) return files_left > rule.keep_files;
  std::error_code error;
  const auto written = std::filesystem::last_write_time(file, error);
  return !error && std::filesystem::file_time_type::clock::now() - written >= *rule.keep_time;
}

// A writer cuts an unfinished transaction back to its beginning. That a reader has passed the commit does not finish
// it: the reader may have been ahead of what was synced.
bool stands_alone(FileSystem& files, const Path& trail, std::uint32_t sequence, bool is_last) {
  auto blocks = trail::BlockReader::open(files, trail, sequence);
  if (!blocks) return false;
  if (!blocks->file_header().begins_in_transaction) return true;
  try {
    while (const auto header = blocks->peek()) {
      supervisor::feed_watchdog();
      if (is_last) {
        blocks->take(*header);
      } else {
        blocks->skip();  // It was synced before the next file began, so it is not torn.
      }
      if (header->kind != trail::BlockKind::kCommitted) continue;
      if (is_last) blocks->sync();
      return true;
    }
  } catch (const Malformed&) {
    return false;  // A torn tail, until the writer is back.
  }
  return false;
}

// Moves `kept` back to where a transaction begins that is unfinished in all the files from there on.
std::size_t spare_unfinished(FileSystem& files, const Path& trail, const std::vector<std::uint32_t>& sequences,
                             std::size_t kept) {
  const auto is_safe = [&](std::size_t index) {
    return index == 0 || stands_alone(files, trail, sequences[index], index + 1 == sequences.size());
  };
  for (std::size_t later = kept; later < sequences.size(); ++later) {
    if (is_safe(later)) return kept;
  }
  while (!is_safe(--kept)) continue;
  return kept;
}

void purge(const Home& home, const Path& trail, Use use, const std::vector<PurgeRule>& rules) {
  const std::vector<std::uint32_t> sequences = trail::list_files(home.files(), trail);
  // It throws for files that only have such names.
  if (sequences.empty() || !trail::read_identity(home.files(), trail)) return;
  const std::vector<Path> records = list_reader_records(home.files(), trail);
  std::vector<Home> homes{home};
  for (const Path& record : records) {
    const RecordedReader reader = find_recorded_reader(home.files(), record);
    use = {std::min(use.first_needed, reader.first_file_needed), true};
    if (reader.home.root() != home.root()) homes.push_back(reader.home);
  }
  const auto may_go = [&](std::size_t index) {
    return sequences[index] < use.first_needed &&
           std::ranges::none_of(
               rules,
               [&](const PurgeRule& rule) {
                 return names(home, rule, trail) &&
                        !allows(rule, use, trail::file_path(trail, sequences[index]), sequences.size() - index);
               });
  };
  std::size_t kept = 0;  // The first file that stays.
  while (kept + 1 < sequences.size() && may_go(kept)) ++kept;
  kept = spare_unfinished(home.files(), trail, sequences, kept);
  if (kept == 0) return;
  // Checkpoints, and the name of a new file, can be read before they are durable.
  for (const Home& each : homes) extract::sync_checkpoints(each);
  home.files().sync_directory(trail.parent_path());
  for (const std::uint32_t sequence : std::span{sequences}.first(kept)) {
    if (list_reader_records(home.files(), trail) != records) return;  // One has been added meanwhile.
    const Path file = trail::file_path(trail, sequence);
    home.files().remove(file);
    home.files().sync_directory(trail.parent_path());  // Or a power loss could bring it back without the next.
    log_info(Code::kTrailPurged, fmt::format("purged {}", file.string()));
  }
}

}  // namespace

void purge_trails(const Home& home, const PurgeRule& due, const std::vector<PurgeRule>& rules) {
  std::map<Path, Use> uses = find_uses(home);
  std::vector<std::string> held;  // One trail's lost reader must not fill the disk with the others.
  for (const Path& trail : trails_in(home, real_trail_path(home, due.trails).parent_path())) {
    try {
      if (names(home, due, trail)) purge(home, trail, uses[trail], rules);
    } catch (const Error& error) {
      if (error.code() != Code::kTrailReader) throw;
      held.emplace_back(error.what());
    }
  }
  if (!held.empty()) throw Error{Code::kTrailReader, join(held, " Also, "), ""};
}

}  // namespace redogate::admin
