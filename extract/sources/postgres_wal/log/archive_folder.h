// One ALTARCHIVELOGDEST, in the layout of whichever tool fills it:
//
//   cp, pg_receivewal   NAME, NAME.gz, NAME.partial
//   pgBackRest          archive/STANZA/15-1/FIRST16/NAME-SHA1.gz
//   Barman              SERVER/wals/FIRST16/NAME, SERVER/streaming/NAME.partial, SERVER/incoming/NAME
//
// The operator may name any level. The folders below it that hold segments are its "shelves". A repository can serve
// several clusters, so one of those counts only if the header of a segment on it has the cluster's system identifier.
//
// A file is found by its name, with at most a listing of its 4 GB. Only a survey lists more, and the longer one takes
// the longer it is kept.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "extract/sources/postgres_wal/log/log_file.h"

namespace redogate::extract {

struct ArchiveSurvey {
  std::set<std::string> segments;     // Of each timeline the first, and the last few.
  std::set<std::string> partials;     // Likewise.
  std::set<std::uint32_t> timelines;  // Those that have a history file.
  std::map<std::string, Path> strange_segments;
  std::optional<Error> problem;  // There are files, and none that can be used.

  void add(const ArchiveSurvey& other);
};

class ArchiveFolder {
 public:
  ArchiveFolder(FileSystem& files, const Path& root, std::uint64_t system_id);

  const Path& root() const { return root_; }
  const ArchiveSurvey& survey();

  void add_copies(const std::string& name, std::vector<LogFile>& copies);  // Of a segment or a history file.
  std::optional<LogFile> open_partial(const std::string& name);

 private:
  struct Shelf {
    Path folder;
    ArchiveSurvey holds{};
    std::set<Path> samples{};
    std::map<std::string, std::string> unguessable{};  // Files that are right in it and have a checksum.
  };
  struct Findings {
    std::vector<Shelf> shelves;
    bool names_our_cluster = false;  // A tool's own records do, so its first segment is still to come.
    std::optional<Error> why_not;    // Of a file that looked promising.
    Path other_file;
  };

  void explore(const Path& folder, int depth, Findings& findings) const;
  std::vector<std::string> take_stock(const Path& folder, Shelf& shelf) const;
  bool leads_to_shelves(const Path& folder) const;
  void read_tools_records(const Path& folder, Findings& findings) const;
  std::optional<bool> is_ours(const Shelf& shelf, Findings& findings);  // Nothing if no segment tells yet.
  void choose_shelves(Findings findings);
  void look_up(const std::string& name, std::vector<LogFile>& copies);

  FileSystem* files_;
  Path root_;
  std::uint64_t system_id_;
  std::vector<Shelf> shelves_;
  std::set<Path> known_as_ours_;
  ArchiveSurvey survey_;
  Instant survey_expires_{};
  Path last_listed_;  // A segment is asked for several times in a row.
};

Error strange_segment_error(const Path& file);

}  // namespace redogate::extract
