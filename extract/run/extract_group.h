// What rgsci does to an extract that is not running, whatever its kind of source.
#pragma once

#include "common/change/start_filter.h"
#include "common/daemon/home.h"
#include "extract/sources/source.h"

namespace redogate::extract {

// Checks the server, has the log held if the parameters say so, takes the dictionary and writes the first checkpoint.
// Returns the LSN at which capture begins.
Lsn add_extract(const Home& home, const Settings& settings, const StartFilter& filter, const Notify& warn);
// The same for an extract that exists. It keeps its trail, and needs no log from before now.
Lsn begin_afresh(const Home& home, const Settings& settings, const Notify& warn);
// Leaves out what commits before the filter's point. Throws if that is before what has been captured.
void skip_ahead(const Home& home, const std::string& group, const StartFilter& filter);
// The forms of ALTER EXTRACT that belong to the group's kind of source. Returns what it did; nothing if `in` has none.
std::optional<std::string> alter_source(const Home& home, const std::string& group, params::Scanner& in);

// LOGRETENTION. The last two return what they did, for the operator.
std::optional<std::string> registered_slot(const Home& home, const std::string& group);
std::string register_retention(const Home& home, const Settings& settings, const Notify& warn);
std::string unregister_retention(const Home& home, const Settings& settings);
// The same where the slot's cluster may be gone or replaced. A slot that cannot be dropped is named, and forgotten.
std::string give_up_retention(const Home& home, const std::string& group, const Notify& warn);

std::vector<SourceObject> objects_on_source(const Home& home, const std::string& group);
std::string set_ddl_trigger(const Home& home, const Settings& settings, const postgres::Login& login, bool is_wanted);

std::uint32_t roll_trail_over(const Home& home, const std::string& group);  // Returns the new file's number.
// With no size the extract gives the trail up. False if it has no such trail.
bool alter_trail(const Home& home, const std::string& group, const std::string& trail,
                 std::optional<std::uint64_t> file_bytes);
std::optional<std::size_t> find_trail_number(const Home& home, const Settings& settings, const std::string& trail);
void add_trail(const Home& home, const Settings& settings, const std::string& trail, std::uint64_t file_bytes);
// All but its trail and its parameters. It works on a damaged group too.
void delete_extract(const Home& home, const std::string& group, const Notify& warn);

// The extract may be running.
void write_undo_script(const Home& home, const Settings& settings, const UndoRequest& request,
                       const std::function<void(std::string_view)>& print, const Notify& warn);

struct TrailFacts {
  std::string name;
  TrailPosition end;
  std::uint64_t file_bytes = 0;
};

struct ExtractFacts : SourceFacts {
  Timestamp bounded_recovery_time, written;
  std::vector<TrailFacts> trails;
  std::optional<std::string> slot;
  StartFilter filter;
};

ExtractFacts inspect_extract(const Home& home, const std::string& group);
std::optional<LogHold> ask_log_hold(const Home& home, const Settings& settings);  // See SourceKind.

}  // namespace redogate::extract
