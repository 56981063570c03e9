#include "extract/run/checkpoint.h"

#include <fmt/core.h>

#include "common/base/patched_file.h"
#include "common/base/stored_time.h"
#include "extract/sources/kinds/source_kinds.h"

namespace redogate::extract {
namespace {

SealedFormat checkpoint_format(const SourceKind& kind) {
  return {.magic = kind.checkpoint_magic(), .version = 1, .name = "checkpoint file"};
}

// A file that is missing or has no kind's magic number is left to the default kind, whose reader says what is wrong.
const SourceKind& kind_that_wrote(FileSystem& files, const Path& file) {
  std::array<char, 8> start{};
  const auto opened = files.open(file, OpenMode::kRead);
  const Bytes magic{start.data(), opened ? opened->read(0, start) : 0};
  for (const SourceKind* kind : source_kinds()) {
    if (kind->checkpoint_magic() == magic) return *kind;
  }
  return *source_kinds().back();
}

Blob bytes_read_since(Bytes before, const ByteReader& reader) {
  return to_blob(before.substr(0, before.size() - reader.rest().size()));
}

void put_trail(ByteBuffer& out, const TrailBinding& trail) {
  out.put_string(trail.name);
  out.put(trail.file_bytes);
  out.put(trail.durable.end.sequence);
  out.put(trail.durable.end.offset);
  out.put(trail.durable.checksum_offset);
  out.put(trail.durable.checksum);
  put_csn(out, trail.durable.last_commit);
}

TrailBinding read_trail(ByteReader& reader) {
  return {.name = std::string{reader.read_string("the trail's name")},
          .file_bytes = reader.read<std::uint64_t>("the trail's file size"),
          .durable = {.end = {reader.read<std::uint32_t>("a sequence number"), reader.read<std::uint64_t>("an RBA")},
                      .checksum_offset = reader.read<std::uint64_t>("an RBA"),
                      .checksum = reader.read<std::uint32_t>("a block's checksum"),
                      .last_commit = read_csn(reader)}};
}

}  // namespace

Csn Checkpoint::last_durable_commit() const {
  Csn last;
  for (const TrailBinding& trail : trails) last = std::max(last, trail.durable.last_commit);
  return last;
}

void write_checkpoint(FileSystem& files, const Path& file, const Checkpoint& checkpoint, Rewriting rewriting) {
  ByteBuffer body;
  body.append(*checkpoint.source.fixed);
  body.put_varint(checkpoint.trails.size());
  for (const TrailBinding& trail : checkpoint.trails) put_trail(body, trail);
  body.append(*checkpoint.source.changing);
  redogate::put(body, checkpoint.filter);
  put_csn(body, checkpoint.startup);
  put_time(body, checkpoint.written);
  const std::string sealed = seal(checkpoint_format(*checkpoint.kind), body.view());
  (rewriting == Rewriting::kWhole ? replace_patched_file : patch_file)(files, file, sealed, Durably::kYes);
}

Checkpoint read_checkpoint(FileSystem& files, const Path& file) {
  const SourceKind& kind = kind_that_wrote(files, file);
  Checkpoint checkpoint{.kind = &kind, .source = {}};
  const bool found =
      read_patched_file(files, file, checkpoint_format(kind), kAfterCheckpointDamage, [&](ByteReader& body) {
        const Bytes from_fixed = body.rest();
        kind.skip_fixed_state(body);
        checkpoint.source.fixed = bytes_read_since(from_fixed, body);
        checkpoint.trails.resize(body.read_count("the trails"));
        for (TrailBinding& trail : checkpoint.trails) trail = read_trail(body);
        const Bytes from_changing = body.rest();
        kind.skip_changing_state(body);
        checkpoint.source.changing = bytes_read_since(from_changing, body);
        checkpoint.filter = read_start_filter(body);
        checkpoint.startup = read_csn(body);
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

void check_same_kind(const Checkpoint& checkpoint, const Settings& settings) {
  if (&source_kind_for(settings) == checkpoint.kind) return;
  throw Error{Code::kParameter,
              fmt::format("extract {} was added with another kind of source than its parameters name", settings.group),
              "Put SOURCEDB and TRANLOGOPTIONS back as they were, or delete the extract and add it again."};
}

Environment environment_of(const Settings& settings, const SourceLabel& source) {
  return {settings.group, source.database, source.version};
}

BoundedRecovery bounded_recovery_of(const Home& home, const Settings& settings, const Checkpoint& checkpoint) {
  return {home.files(), home.resolve(settings.extract.bounded_recovery.folder) / settings.group,
          checkpoint.label().instance, checkpoint.kind->br_format(), settings.extract.master_key};
}

std::unique_ptr<ChunkStore> spill_store_of(FileSystem& files, const Home& home, const Settings& settings,
                                           const Checkpoint& checkpoint) {
  return std::make_unique<ChunkStore>(files, home.resolve(settings.extract.cache.folder),
                                      fmt::format("{}.{:016x}.", settings.group, checkpoint.label().instance), ".spill",
                                      ChunkStore::Lifetime::kWhileReferenced, settings.extract.master_key);
}

}  // namespace redogate::extract
