#include "extract/run/checkpoint.h"

#include <fmt/core.h>

#include "common/base/sealed.h"
#include "common/base/secrecy.h"
#include "common/base/stored_time.h"

namespace redogate::extract {
namespace {

constexpr SealedFormat kCheckpointFormat{.magic = "RGEXTCHK", .version = 1, .name = "checkpoint file"};
constexpr std::string_view kNextStep =
    "Restore it from a backup; an older copy serves if the log since then is still there. Otherwise delete the "
    "extract, add it again and load the target afresh.";

// It has the value that an added column has in older rows. Only dictionary_of() needs the key.
std::string stored_dictionary(Bytes dictionary) {
  try {
    return secrecy::is_concealed(dictionary) ? std::string{dictionary} : secrecy::conceal(dictionary);
  } catch (const Error& error) {
    // ADD EXTRACT may come before ADD MASTERKEY. The extract does not start without the key.
    if (error.code() != Code::kMasterKey) throw;
    return std::string{dictionary};
  }
}

void put(ByteBuffer& out, const SourceIdentity& source) {
  out.put(source.system_id);
  out.put(source.major_version);
  out.put(source.segment_bytes);
  out.put(source.database.oid);
  out.put(source.database.default_tablespace);
  out.put_string(source.database_name);
}

SourceIdentity read_source(ByteReader& reader) {
  return {.system_id = reader.read<std::uint64_t>("the source's id"),
          .major_version = reader.read<int>("the source's version"),
          .segment_bytes = reader.read<std::uint64_t>("the segment size"),
          .database = {reader.read<Oid>("the database"), reader.read<Oid>("the database's tablespace")},
          .database_name = std::string{reader.read_string("the database's name")}};
}

void put(ByteBuffer& out, const TrailBinding& trail) {
  out.put_string(trail.name);
  out.put(trail.file_bytes);
  out.put(trail.durable.end.sequence);
  out.put(trail.durable.end.offset);
  out.put(trail.durable.checksum_offset);
  out.put(trail.durable.checksum);
  extract::put(out, trail.durable.last_commit);
}

TrailBinding read_trail(ByteReader& reader) {
  return {.name = std::string{reader.read_string("the trail's name")},
          .file_bytes = reader.read<std::uint64_t>("the trail's file size"),
          .durable = {.end = {reader.read<std::uint32_t>("a sequence number"), reader.read<std::uint64_t>("an RBA")},
                      .checksum_offset = reader.read<std::uint64_t>("an RBA"),
                      .checksum = reader.read<std::uint32_t>("a block's checksum"),
                      .last_commit = read_log_point(reader)}};
}

}  // namespace

LogPoint Checkpoint::resume_point(const ReadPosition& br) const {
  return {br.timeline, source.segment_start(br.last_record) == source.segment_start(br.end) ? br.last_record : br.end};
}

Csn Checkpoint::last_durable_commit() const {
  Csn last;
  for (const TrailBinding& trail : trails) last = std::max(last, trail.durable.last_commit);
  return last;
}

LogPoint Checkpoint::oldest_log_needed(const std::optional<BrSummary>& br) const {
  return br && can_resume_at(br->position) ? resume_point(br->position) : restart;
}

std::string Checkpoint::describe(LogPoint point) const {
  return fmt::format("{}  LSN {}", source.segment_name(point.timeline, point.lsn), to_string(point.lsn));
}

void write_checkpoint(FileSystem& files, const Path& file, const Checkpoint& checkpoint) {
  ByteBuffer body;
  put(body, checkpoint.source);
  body.put(checkpoint.instance);
  body.put(checkpoint.first_timeline);
  put(body, checkpoint.snapshot);
  body.put_varint(checkpoint.trails.size());
  for (const TrailBinding& trail : checkpoint.trails) put(body, trail);
  put(body, checkpoint.progress);
  body.put_string(stored_dictionary(*checkpoint.dictionary));
  body.put(checkpoint.oldest_open.value);
  put_time(body, checkpoint.oldest_began);
  put(body, checkpoint.restart);
  body.put_varint(checkpoint.overrides.size());
  for (const Override& override : checkpoint.overrides) put(body, override);
  redogate::put(body, checkpoint.filter);
  put(body, checkpoint.startup);
  put_time(body, checkpoint.written);
  files.replace_durably(file, seal(kCheckpointFormat, body.view()));
}

Checkpoint read_checkpoint(FileSystem& files, const Path& file) {
  Checkpoint checkpoint;
  const bool found = read_sealed_file(files, file, kCheckpointFormat, kNextStep, [&](ByteReader& body) {
    checkpoint.source = read_source(body);
    if (!std::has_single_bit(checkpoint.source.segment_bytes)) throw Malformed{"the segment size is impossible"};
    checkpoint.instance = body.read<std::uint64_t>("the extract's id");
    checkpoint.first_timeline = body.read<std::uint32_t>("the first timeline");
    checkpoint.snapshot = read_start_snapshot(body);
    checkpoint.trails.resize(body.read_count("the trails"));
    for (TrailBinding& trail : checkpoint.trails) trail = read_trail(body);
    checkpoint.progress = read_progress(body);
    if (checkpoint.progress.redo_points.empty()) throw Malformed{"it has no redo point"};
    checkpoint.dictionary = to_blob(body.read_string("the dictionary"));
    checkpoint.oldest_open = {body.read<std::uint64_t>("the oldest open transaction")};
    checkpoint.oldest_began = read_time(body, "its start");
    checkpoint.restart = read_log_point(body);
    checkpoint.overrides.resize(body.read_count("the overrides"));
    for (Override& override : checkpoint.overrides) override = read_override(body);
    checkpoint.filter = read_start_filter(body);
    checkpoint.startup = read_log_point(body);
    checkpoint.written = read_time(body, "the time");
  });
  if (!found) throw_system_error(ENOENT, "open", file.string());
  return checkpoint;
}

void sync_checkpoints(const Home& home) { home.files().sync_directory(home.resolve("dirchk")); }

void sync_bounded_recovery(const Home& home, const Settings& settings) {
  const Path saved = home.resolve(settings.extract.bounded_recovery.folder) / settings.group;
  if (home.files().exists(saved)) home.files().sync_directory(saved);
}

Dictionary dictionary_of(const Checkpoint& checkpoint) {
  try {
    const std::string bytes = secrecy::reveal_whole(*checkpoint.dictionary, "the dictionary in the checkpoint file");
    ByteReader reader{bytes};
    return Dictionary::load(reader);
  } catch (const Malformed& malformed) {
    throw Error{Code::kCheckpointDamaged,
                fmt::format("the dictionary in the checkpoint file is damaged: {}", malformed.what()), kNextStep};
  }
}

BoundedRecovery bounded_recovery_of(const Home& home, const Settings& settings, const Checkpoint& checkpoint) {
  return {home.files(), home.resolve(settings.extract.bounded_recovery.folder) / settings.group, checkpoint.instance,
          settings.extract.master_key};
}

std::unique_ptr<ChunkStore> spill_store_of(FileSystem& files, const Home& home, const Settings& settings,
                                           const Checkpoint& checkpoint) {
  return std::make_unique<ChunkStore>(files, home.resolve(settings.extract.cache.folder),
                                      fmt::format("{}.{:016x}.", settings.group, checkpoint.instance), ".spill",
                                      ChunkStore::Lifetime::kWhileReferenced, settings.extract.master_key);
}

}  // namespace redogate::extract
