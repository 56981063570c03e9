#include "replicat/run/checkpoint.h"

#include <fmt/core.h>

#include "common/base/sealed.h"

namespace redogate::replicat {
namespace {

constexpr SealedFormat kFormat{.magic = "RGREPCHK", .version = 1, .name = "checkpoint file"};

}  // namespace

Checkpoint read_checkpoint(const Home& home, const std::string& group) {
  const Path file = home.checkpoint_file({GroupKind::kReplicat, group});
  constexpr std::string_view kNextStep =
      "Restore it; or remove the file and run ADD REPLICAT again. Nothing is lost: the position is in the target.";
  Checkpoint checkpoint;
  const bool found = read_sealed_file(home.files(), file, kFormat, kNextStep, [&](ByteReader& body) {
    checkpoint.trail = body.read_string("the trail's name");
    checkpoint.trail_id = body.read<std::uint64_t>("the trail's id");
    checkpoint.durable = {{body.read<std::uint32_t>("a timeline"), {body.read<std::uint64_t>("an LSN")}},
                          Timestamp{Duration{body.read<std::int64_t>("a commit time")}},
                          {body.read<std::uint32_t>("a sequence number"), body.read<std::uint64_t>("an RBA")}};
    checkpoint.written = Timestamp{Duration{body.read<std::int64_t>("the time")}};
  });
  if (!found) throw_system_error(ENOENT, "open", file.string());
  return checkpoint;
}

void write_checkpoint(FileSystem& files, const Path& file, const Checkpoint& checkpoint) {
  ByteBuffer body;
  body.put_string(checkpoint.trail);
  body.put(checkpoint.trail_id);
  body.put(checkpoint.durable.csn.timeline);
  body.put(checkpoint.durable.csn.lsn.value);
  body.put(checkpoint.durable.commit_time.time_since_epoch().count());
  body.put(checkpoint.durable.position.sequence);
  body.put(checkpoint.durable.position.offset);
  body.put(wall_clock().time_since_epoch().count());
  files.replace_durably(file, seal(kFormat, body.view()));
}

CheckpointKey key_of(const std::string& group, std::uint64_t trail_id) { return {group, fmt::format("{:016x}", trail_id)}; }

}  // namespace redogate::replicat
