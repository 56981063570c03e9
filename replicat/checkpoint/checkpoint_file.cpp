#include "replicat/checkpoint/checkpoint_file.h"

#include <fmt/core.h>

#include "common/base/sealed.h"
#include "common/base/stored_time.h"

namespace redogate::replicat {
namespace {

constexpr SealedFormat kCheckpointFormat{.magic = "RGREPCHK", .version = 1, .name = "checkpoint file"};
constexpr std::uint32_t kNoFile = UINT32_MAX;

}  // namespace

Checkpoint read_checkpoint(const Home& home, const std::string& group) {
  const Path file = home.checkpoint_file({GroupKind::kReplicat, group});
  constexpr std::string_view kNextStep =
      "Restore it; or remove the file and run ADD REPLICAT again. Nothing is lost: the position is in the target.";
  Checkpoint checkpoint;
  const bool found = read_sealed_file(home.files(), file, kCheckpointFormat, kNextStep, [&](ByteReader& body) {
    checkpoint.trail = body.read_string("the trail's name");
    checkpoint.table = {std::string{body.read_string("a schema")}, std::string{body.read_string("a table")}};
    checkpoint.trail_id = body.read<std::uint64_t>("the trail's id");
    checkpoint.durable = {read_csn(body),
                          read_time(body, "a commit time"),
                          {body.read<std::uint32_t>("a sequence number"), body.read<std::uint64_t>("an RBA")}};
    checkpoint.filter = read_start_filter(body);
    checkpoint.written = read_time(body, "the time");
    for (auto* file_held : {&checkpoint.first_file_held, &checkpoint.first_file_for_failover}) {
      const std::uint32_t sequence = body.done() ? kNoFile : body.read<std::uint32_t>("a sequence number");
      if (sequence != kNoFile) *file_held = sequence;
    }
    if (!body.done())
      checkpoint.standby_wait = {body.read<std::uint32_t>("a sequence number"), read_time(body, "a time")};
  });
  if (!found) throw_system_error(ENOENT, "open", file.string());
  return checkpoint;
}

void write_checkpoint(const Home& home, const std::string& group, const Checkpoint& checkpoint) {
  ByteBuffer body;
  body.put_string(checkpoint.trail);
  body.put_string(checkpoint.table.schema);
  body.put_string(checkpoint.table.table);
  body.put(checkpoint.trail_id);
  put_csn(body, checkpoint.durable.csn);
  put_time(body, checkpoint.durable.commit_time);
  body.put(checkpoint.durable.position.sequence);
  body.put(checkpoint.durable.position.offset);
  put(body, checkpoint.filter);
  put_time(body, wall_clock());
  body.put(checkpoint.first_file_held.value_or(kNoFile));
  body.put(checkpoint.first_file_for_failover.value_or(kNoFile));
  if (checkpoint.standby_wait) {
    body.put(checkpoint.standby_wait->file);
    put_time(body, checkpoint.standby_wait->since);
  }
  home.files().replace_durably(home.checkpoint_file({GroupKind::kReplicat, group}),
                               seal(kCheckpointFormat, body.view()));
}

CheckpointKey Checkpoint::key(const std::string& group) const {
  return {group, fmt::format("{:016x}", trail_id), table};
}

}  // namespace redogate::replicat
