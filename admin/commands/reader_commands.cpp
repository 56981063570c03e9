// Showing and forgetting the recorded readers of a trail.
#include <fmt/core.h>

#include "admin/commands/commands.h"
#include "admin/groups/readers.h"

namespace redogate::admin {

void describe_readers(const Home& home, const std::string& trail, Answer& answer) {
  answer.begin_list("readers");
  for (const Path& record : list_reader_records(home.files(), real_trail_path(home, trail))) {
    Answer line;
    line.set("record", record.string());
    try {
      const RecordedReader reader = find_recorded_reader(home.files(), record);
      line.say(fmt::format("  Read by {} of {}, which needs file {}", reader.group, reader.home.root().string(),
                           reader.first_file_needed));
      line.set("group", reader.group).set("home", reader.home.root().string()).set("seqno", reader.first_file_needed);
    } catch (const Error& error) {
      line.say(fmt::format("  {}", error.what())).set("problem", std::string{error.what()});
    }
    answer.add("readers", line);
  }
}

void unregister_reader(Call& call) {
  FileSystem& files = call.home().files();
  const Path record = real_trail_path(call.home(), call.in.path("a reader's record"));
  call.in.expect_end();
  if (!trail_of_reader_record(record) || !files.exists(record))
    throw mistake(fmt::format("{} is no record of a trail's reader", record.string()), "See INFO EXTTRAIL *.");
  std::optional<RecordedReader> reader;
  try {
    reader = find_recorded_reader(files, record);
  } catch (const Error& error) {
    if (error.code() != Code::kTrailReader) throw;
  }
  if (reader) {
    throw Error{Code::kTrailReader,
                fmt::format("group {} of home {} still reads that trail", reader->group, reader->home.root().string()),
                fmt::format("Run DELETE {} in that home.", reader->group)};
  }
  files.remove(record);
  files.sync_directory(record.parent_path());
  call.record(fmt::format("Reader {} is forgotten, and no file is kept for it.", record.string()));
}

}  // namespace redogate::admin
