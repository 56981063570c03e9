#include "common/daemon/trail_readers.h"

#include <fmt/core.h>

#include "common/base/error.h"
#include "common/base/random_id.h"
#include "common/base/sealed.h"
#include "common/params/scanner.h"

namespace redogate {
namespace {

constexpr SealedFormat kReaderFormat{.magic = "RGREADER", .version = 1, .name = "reader record"};
constexpr std::string_view kInfix = ".reader.";

struct Record {
  std::uint64_t id = 0;
  std::string home{};
  std::string group{};
  std::string trail{};

  friend bool operator==(const Record&, const Record&) = default;
};

std::optional<Record> read_record(FileSystem& files, const Path& file) {
  Record record;
  const bool found = read_sealed_file(
      files, file, kReaderFormat, "Remove the file, and start its group, which writes it again.",
      [&](ByteReader& body) {
        record = {body.read<std::uint64_t>("the id"), std::string{body.read_string("the home")},
                  std::string{body.read_string("the group")}, std::string{body.read_string("the trail")}};
        if (params::normal_group_name(record.group) != record.group) throw Malformed{"it names no group"};
      });
  return found ? std::optional{record} : std::nullopt;
}

void make_durable(FileSystem& files, const Path& file, const Record& record) {
  if (read_record(files, file) == record) return files.sync_directory(file.parent_path());  // Its writer may have died.
  ByteBuffer body;
  body.put(record.id);
  body.put_string(record.home);
  body.put_string(record.group);
  body.put_string(record.trail);
  files.replace_durably(file, seal(kReaderFormat, body.view()));
}

Path own_copy(const Home& home, const std::string& group) {
  return home.checkpoint_file({GroupKind::kReplicat, group}).replace_extension(".reader");
}

Path beside_trail(const Home& home, const Record& record) {
  return home.resolve(record.trail) += fmt::format("{}{}.{:016x}", kInfix, record.group, record.id);
}

// Relative where the trail is inside the home, so that the two can be moved or copied together.
std::string way_home(const Home& home, const std::string& trail) {
  const Path folder = real_trail_path(home, trail).parent_path();
  const bool is_inside = (folder / "").native().starts_with((home.root() / "").native());
  return is_inside ? home.root().lexically_relative(folder) : home.root();
}

// A folder that was moved out of its home, with a link left in its place, has records that lead nowhere.
void remove_if_stranded(const Home& home, const Record& record) {
  const Path file = real_trail_path(home, beside_trail(home, record));
  if (Path{record.home}.is_relative() && home.files().exists(file) &&
      !follow_reader_record(home.files(), file).is_there)
    home.files().remove(file);
}

}  // namespace

Path real_trail_path(const Home& home, const Path& trail) {
  const Path path = home.resolve(trail);
  std::error_code error;
  const Path folder = std::filesystem::weakly_canonical(path.parent_path(), error);
  if (error) throw_system_error(error.value(), "look up", path.parent_path().string());
  return folder / path.filename();
}

void record_reader(const Home& home, const std::string& group, const std::string& trail) {
  FileSystem& files = home.files();
  const Path folder = home.resolve(trail).parent_path();
  try {
    const auto earlier = read_record(files, own_copy(home, group));
    Record record{earlier ? earlier->id : 0, way_home(home, trail), group, trail};
    if (record != earlier) record.id = random_id();  // In a copied home, the earlier record is the original's.
    if (!files.exists(folder)) files.create_directories(folder);
    make_durable(files, own_copy(home, group), record);
    make_durable(files, beside_trail(home, record), record);
    if (earlier && earlier->id != record.id) remove_if_stranded(home, *earlier);
  } catch (const Error& error) {
    if (error.code() != Code::kFileAccess && error.code() != Code::kDiskFull) throw;
    throw Error{
        Code::kTrailReader,
        fmt::format("group {} cannot record that it reads trail {}, so a purge could take files that it needs: {}",
                    group, trail, error.cause()),
        fmt::format("Let it write in {} and in its own dirchk, under systemd with ReadWritePaths. Or send it "
                    "a trail of its own with a pump.",
                    folder.string())};
  }
}

void release_reader(const Home& home, const std::string& group, const std::function<void(const std::string&)>& warn) {
  FileSystem& files = home.files();
  const Path copy = own_copy(home, group);
  try {
    files.sync_directory(copy.parent_path());  // Or a power loss could bring the group back without its record.
    if (const auto record = read_record(files, copy); record && record->home == way_home(home, record->trail)) {
      const Path file = beside_trail(home, *record);
      files.remove(file);
      files.sync_directory(file.parent_path());
    }
  } catch (const Error& error) {
    warn(
        fmt::format("its trail's files may still be kept for it: {}. Next step: see INFO EXTTRAIL in the trail's home.",
                    error.cause()));
  }
  files.remove(copy);
}

std::optional<Path> trail_of_reader_record(const Path& record) {
  const std::string name = record.filename();
  const std::size_t infix = name.find(kInfix);
  if (infix == std::string::npos || name.ends_with(".new")) return std::nullopt;
  return record.parent_path() / name.substr(0, infix);
}

std::vector<Path> list_reader_records(FileSystem& files, const Path& trail) {
  std::vector<Path> records;
  for (const std::string& name : files.list(trail.parent_path())) {
    if (trail_of_reader_record(name) == trail.filename()) records.push_back(trail.parent_path() / name);
  }
  return records;
}

TrailReader follow_reader_record(FileSystem& files, const Path& record) {
  const auto found = read_record(files, record);
  if (!found) throw_system_error(ENOENT, "open", record.string());
  // The last step drops the slash that a path ending in ".." would leave.
  const Home home{files, (record.parent_path() / found->home / "").lexically_normal().parent_path()};
  return {home, found->group, read_record(files, own_copy(home, found->group)) == found};
}

}  // namespace redogate
