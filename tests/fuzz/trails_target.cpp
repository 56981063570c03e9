// Trails, as DUMP TRAIL, a replicat and a restarting extract read them. An input is a trail's files, one after another.
#include "admin/commands/commands.h"
#include "common/change/change_text.h"
#include "common/trail/output.h"
#include "common/trail/reader.h"
#include "tests/fuzz/checksums.h"
#include "tests/fuzz/consumers.h"
#include "tests/fuzz/shell_bench.h"
#include "tests/fuzz/targets.h"

namespace redogate::fuzz {
namespace {

using Event = trail::Reader::Event;

void write_files(MemoryFiles& files, const Path& trail, std::string bytes) {
  std::uint32_t link = 0;
  std::uint32_t sequence = 0;
  for (std::span<char> left = bytes; !left.empty();) {
    std::size_t size = mend_file_header(left, link);
    size += mend_blocks(left.subspan(size), link);
    files.put(trail::file_path(trail, sequence++), {left.data(), size});
    left = left.subspan(size);
  }
}

void dump(ShellBench& shell, const Path& trail, bool as_json) {
  const params::Statement statement{""};
  params::Scanner in{statement};
  admin::Call call{shell.session(), in, false};
  admin::print_trail(call, trail, as_json, true);
  for (Bytes lines = shell.printed(); as_json && !lines.empty(); lines.remove_prefix(lines.find('\n') + 1))
    expect_json(lines.substr(0, lines.find('\n')));
}

void present(const Change& change) {
  discard_entry("a change", "a reason", &change);
  for (const Bytes image : {change.old_image, change.new_image}) {
    ImageReader values{image};
    for (const ColumnDefinition& column : change.table->columns) {
      if (const Value value = values.next(); value.present()) present_value(column, value.bytes);
    }
  }
}

// Returns the first commit.
Csn read_after(FileSystem& files, const Path& trail, Csn after) {
  trail::Reader reader{files, trail, after};
  Csn first;
  for (Event event = reader.next(); event != Event::kDry; event = reader.next()) {
    if (event == Event::kCommit && first == Csn{}) first = reader.transaction().csn;
    if (event != Event::kChange) continue;
    try {
      reader.is_last_change();
      present(reader.change());
    } catch (const Malformed& malformed) {
      throw trail::damage(trail, reader.position(), malformed.what());
    }
  }
  lag_of_reader(reader.heartbeat(), std::nullopt, wall_clock());
  reader.tail_unfinished();
  return first;
}

}  // namespace

void read_trail(Bytes input) {
  ShellBench shell;
  MemoryFiles& files = shell.files();
  const Path trail = scratch_home() / "dirdat/aa";
  write_files(files, trail, std::string{input});
  dump(shell, trail, true);
  dump(shell, trail, false);
  read_after(files, trail, read_after(files, trail, {}));
  trail::find_last_heartbeat(files, trail);
  const trail::LocalOutput restarted{files, trail, trail::BlockReader::open(files, trail, 0).value().mark()};
}

}  // namespace redogate::fuzz
