#include "extract/sources/postgres_wal/log/archive_folder.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "common/base/text.h"
#include "extract/sources/postgres_wal/log/archived_name.h"

namespace redogate::extract {
namespace {

using NameKind = ArchivedName::Kind;

constexpr int kDeepestShelf = 3;            // From a pgBackRest repository.
constexpr int kRestPerSurvey = 100;         // So surveys take 1% of the time.
constexpr std::size_t kNewestSegments = 8;  // Parallel archivers may be at work on several.
constexpr Duration kLongestSurveyAge = std::chrono::minutes{1};
constexpr std::string_view kUseTheTool =
    "If the archive is encrypted or in another format, have its tool fetch the files: put TRANLOGOPTIONS "
    "RESTORECOMMAND in place of ALTARCHIVELOGDEST.";

// In the order in which Barman moves a file, so that a search in this order cannot miss it.
constexpr std::array<std::string_view, 3> kBarmanShelves{"incoming", "streaming", "wals"};

bool is_barman_shelf(const Path& folder) { return std::ranges::count(kBarmanShelves, folder.filename().native()) != 0; }

// pgBackRest's "15-1": the major version, and a count of the stanza's upgrades.
bool is_version_folder(std::string_view name) {
  return is_digit(name.front()) && is_digit(name.back()) && std::ranges::count(name, '-') == 1 &&
         name.find_first_not_of("0123456789.-") == std::string_view::npos;
}

bool is_folder(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

// Among sorted names, whether `index` is the first of its timeline or one of the last `count`.
bool is_at_an_end(const std::vector<std::string>& names, std::size_t index, std::size_t count) {
  const auto is_of_same_timeline = [&](std::size_t other) {
    return names[other].compare(0, 8, names[index], 0, 8) == 0;
  };
  return index == 0 || !is_of_same_timeline(index - 1) || index + count >= names.size() ||
         !is_of_same_timeline(index + count);
}

}  // namespace

Error strange_segment_error(const Path& file) {
  if (was_just_written(file)) return incomplete_file_error(file);
  return {Code::kArchiveUnusable,
          fmt::format("archived segment {} has a suffix that Redogate does not know", file.string()), kUseTheTool};
}

void ArchiveSurvey::add(const ArchiveSurvey& other) {
  segments.insert(other.segments.begin(), other.segments.end());
  partials.insert(other.partials.begin(), other.partials.end());
  timelines.insert(other.timelines.begin(), other.timelines.end());
  strange_segments.insert(other.strange_segments.begin(), other.strange_segments.end());
}

ArchiveFolder::ArchiveFolder(FileSystem& files, const Path& root, std::uint64_t system_id)
    : files_{&files}, root_{root.has_filename() ? root : root.parent_path()}, system_id_{system_id} {
  // The log would leave such a folder after 4 GB.
  if (ArchivedName{root_.filename().native()}.kind == NameKind::kSegmentFolder) root_ = root_.parent_path();
  shelves_.push_back({root_});
}

const ArchiveSurvey& ArchiveFolder::survey() {
  const Instant began = steady_clock();
  if (began < survey_expires_) return survey_;
  Findings findings;
  explore(root_, 0, findings);
  const auto listing = std::chrono::duration_cast<Duration>(steady_clock() - began);
  choose_shelves(std::move(findings));
  survey_expires_ = steady_clock() + std::min(listing * kRestPerSurvey, kLongestSurveyAge);
  return survey_;
}

void ArchiveFolder::explore(const Path& folder, int depth, Findings& findings) const {
  Shelf shelf{folder};
  const std::vector<std::string> others = take_stock(folder, shelf);
  findings.shelves.push_back(std::move(shelf));
  read_tools_records(folder, findings);
  for (const std::string& name : others) {
    const Path path = folder / name;
    try {
      if (!is_folder(path)) {
        if (findings.other_file.empty()) findings.other_file = path;
      } else if (depth < kDeepestShelf && leads_to_shelves(path)) {
        explore(path, depth + 1, findings);
      } else if (findings.other_file.empty()) {
        if (const auto inside = files_->list(path); !inside.empty()) findings.other_file = path / inside.front();
      }
    } catch (const Error& error) {
      if (error.code() != Code::kFileAccess) throw;
      findings.why_not = error;  // It may be another cluster's, and closed to us.
    }
  }
}

// Returns the names that mean nothing to it.
std::vector<std::string> ArchiveFolder::take_stock(const Path& folder, Shelf& shelf) const {
  std::vector<std::string> segments;
  std::vector<std::string> subfolders;
  std::vector<std::string> others;
  for (std::string& name : files_->list(folder)) {
    const ArchivedName archived{name};
    const std::string servers_name{archived.servers_name};
    if (archived.has_checksum && folder == shelf.folder && archived.kind != NameKind::kHousekeeping)
      shelf.unguessable[servers_name] = name;
    switch (archived.kind) {
      case NameKind::kSegment:
      case NameKind::kPartial: segments.push_back(std::move(name)); break;
      case NameKind::kHistory: shelf.holds.timelines.insert(archived.timeline); break;
      case NameKind::kSegmentFolder: subfolders.push_back(std::move(name)); break;
      case NameKind::kStrangeSegment: shelf.holds.strange_segments[servers_name] = folder / name; break;
      case NameKind::kHousekeeping: break;
      case NameKind::kOther: others.push_back(std::move(name)); break;
    }
  }
  for (std::size_t index = 0; index < segments.size(); ++index) {
    if (!is_at_an_end(segments, index, kNewestSegments)) continue;
    const ArchivedName archived{segments[index]};
    (archived.kind == NameKind::kPartial ? shelf.holds.partials : shelf.holds.segments).emplace(archived.servers_name);
    if (is_at_an_end(segments, index, 2)) shelf.samples.insert(folder / segments[index]);
  }
  for (std::size_t index = 0; folder == shelf.folder && index < subfolders.size(); ++index) {
    if (!is_at_an_end(subfolders, index, 2)) continue;  // The last may still be empty.
    for (const std::string& name : take_stock(folder / subfolders[index], shelf))
      others.push_back(Path{subfolders[index]} / name);
  }
  return others;
}

bool ArchiveFolder::leads_to_shelves(const Path& folder) const {
  const std::string name = folder.filename();
  return name == "archive" || name == "wal_005" || is_barman_shelf(folder) || is_version_folder(name) ||
         files_->exists(folder / "archive.info") || is_folder(folder / "wals");
}

void ArchiveFolder::read_tools_records(const Path& folder, Findings& findings) const {
  for (const char* name : {"archive.info", "identity.json"}) {
    try {
      auto file = LogFile::open(*files_, folder / name);
      if (!file) continue;
      std::string content(64 * kKiB, '\0');
      content.resize(file->read(0, content));
      findings.names_our_cluster |= content.find(std::to_string(system_id_)) != std::string::npos;
    } catch (const Error& error) {
      findings.why_not = error;
    }
  }
}

std::optional<bool> ArchiveFolder::is_ours(const Shelf& shelf, Findings& findings) {
  if (known_as_ours_.contains(shelf.folder)) return true;
  std::optional<bool> verdict;
  for (const Path& sample : std::views::reverse(shelf.samples)) {
    try {
      auto file = LogFile::open(*files_, sample);
      const std::optional<std::uint64_t> id = file ? file->system_id() : std::nullopt;
      if (id == system_id_) return known_as_ours_.insert(shelf.folder).second;
      if (!id && (!file || was_just_written(sample) || sample.extension() == kPartialSuffix)) continue;
      verdict = false;
      if (!id) throw Error{Code::kArchiveUnusable, sample.string() + " does not begin as WAL does", kUseTheTool};
      if (findings.why_not) continue;
      findings.why_not =
          Error{Code::kOtherCluster,
                fmt::format("{} belongs to another cluster: its system identifier is {}, not {}", sample.string(), *id,
                            system_id_),
                "Name this cluster's own archive in ALTARCHIVELOGDEST. After pg_upgrade, that has a new folder."};
    } catch (const Error& error) {
      if (error.code() == Code::kWalDamaged && was_just_written(sample)) continue;
      verdict = false;
      findings.why_not = error;
    }
  }
  return verdict;
}

// The folder that was named is always searched: whatever is read from it is checked.
void ArchiveFolder::choose_shelves(Findings findings) {
  std::set<Path> owners;  // Stanzas and servers.
  std::set<Path> chosen;
  bool may_be_usable = findings.names_our_cluster;
  Path strange;
  for (const Shelf& shelf : findings.shelves) {
    const std::optional<bool> verdict = is_ours(shelf, findings);
    may_be_usable |= verdict.value_or(!shelf.samples.empty());
    if (verdict == true && shelf.folder != root_) owners.insert(shelf.folder.parent_path());
    if (verdict == true || (!verdict && is_barman_shelf(shelf.folder))) chosen.insert(shelf.folder);
    if (!shelf.holds.strange_segments.empty()) strange = shelf.holds.strange_segments.rbegin()->second;
  }
  shelves_ = std::move(findings.shelves);
  std::erase_if(shelves_, [&](const Shelf& shelf) {
    const bool is_of_owner = owners.size() == 1 && owners.contains(shelf.folder.parent_path());
    return shelf.folder != root_ && !(is_of_owner && chosen.contains(shelf.folder));
  });
  survey_ = {};
  for (const Shelf& shelf : shelves_) survey_.add(shelf.holds);

  const auto nothing_usable = [&](const Error& why) {
    return Error{why.code(),
                 fmt::format("the archive {} has no segment that the extract can use: {}", root_.string(), why.cause()),
                 why.next_step()};
  };
  if (owners.size() > 1) {
    survey_.problem = Error{Code::kArchiveUnusable,
                            fmt::format("both {} and {} have segments of this cluster, or of a copy of it",
                                        owners.begin()->string(), owners.rbegin()->string()),
                            "Name the source's own in ALTARCHIVELOGDEST."};
  } else if (!strange.empty() && known_as_ours_.empty() && survey_.segments.empty()) {
    survey_.problem = nothing_usable(strange_segment_error(strange));
  } else if (!may_be_usable && findings.why_not) {
    survey_.problem = nothing_usable(*findings.why_not);
  } else if (!may_be_usable && !findings.other_file.empty()) {
    survey_.problem = nothing_usable({Code::kArchiveUnusable, "it has files such as " + findings.other_file.string(),
                                      "Name the folder that has the WAL. " + std::string{kUseTheTool}});
  }
}

void ArchiveFolder::add_copies(const std::string& name, std::vector<LogFile>& copies) {
  const std::size_t before = copies.size();
  look_up(name, copies);
  if (copies.size() > before || steady_clock() < survey_expires_) return;
  survey();
  look_up(name, copies);
}

void ArchiveFolder::look_up(const std::string& name, std::vector<LogFile>& copies) {
  const auto add = [&](const Path& path) {
    auto file = LogFile::open(*files_, path);
    if (file) copies.push_back(std::move(*file));
    return file.has_value();
  };
  if (last_listed_.filename().native().starts_with(name) && add(last_listed_)) return;
  for (const Shelf& shelf : shelves_) {
    for (const std::string_view suffix : kLogFileSuffixes) add((shelf.folder / name) += suffix);
    if (const auto found = shelf.unguessable.find(name); found != shelf.unguessable.end())
      add(shelf.folder / found->second);
    if (name.size() != kSegmentNameLength) continue;
    const Path subfolder = shelf.folder / name.substr(0, kSegmentFolderLength);
    for (const std::string& entry : files_->list(subfolder)) {
      if (!entry.starts_with(name)) continue;
      const ArchivedName archived{entry};
      if (archived.kind == NameKind::kSegment && add(subfolder / entry) && archived.has_checksum)
        last_listed_ = subfolder / entry;
    }
  }
}

std::optional<LogFile> ArchiveFolder::open_partial(const std::string& name) {
  for (const Shelf& shelf : shelves_) {
    for (const std::string_view suffix : kLogFileSuffixes) {
      if (auto file = LogFile::open(*files_, ((shelf.folder / name) += suffix) += kPartialSuffix)) return file;
    }
  }
  return std::nullopt;
}

}  // namespace redogate::extract
