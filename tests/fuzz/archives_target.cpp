// A file in an archive: its name, a line feed, and its content.
#include "extract/sources/postgres_wal/log/archived_name.h"
#include "extract/sources/postgres_wal/log/log_file.h"
#include "tests/fuzz/memory_files.h"
#include "tests/fuzz/targets.h"

namespace redogate::fuzz {

void read_archived_file(Bytes input) {
  const Bytes name = input.substr(0, input.find('\n'));
  const extract::ArchivedName archived{name};
  if (archived.kind == extract::ArchivedName::Kind::kSegment) {
    expect(archived.servers_name.size() == extract::kSegmentNameLength &&
               archived.servers_name.find_first_not_of("0123456789ABCDEF") == Bytes::npos,
           "a segment's name is 24 digits");
  }
  MemoryFiles files;
  files.put("file", input.substr(std::min(name.size() + 1, input.size())));
  extract::LogFile file = extract::LogFile::open(files, "file").value();
  const auto system_id = file.system_id();
  file.has_byte_at(kMiB);
  expect(file.system_id() == system_id, "a file reads the same again");
}

}  // namespace redogate::fuzz
