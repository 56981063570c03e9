#include "extract/sources/postgres_wal/recovery/wal_state.h"

#include <fmt/core.h>

#include "common/base/secrecy.h"
#include "common/base/stored_time.h"

namespace redogate::extract {
namespace {

constexpr int kHasLineage = 1 << 16;  // Above the major version.

}  // namespace

void put_identity(ByteBuffer& out, const SourceIdentity& source) {
  out.put(source.system_id);
  out.put(source.major_version);
  out.put(source.segment_bytes);
  out.put(source.database.oid);
  out.put(source.database.default_tablespace);
  out.put_string(source.database_name);
}

SourceIdentity read_identity(ByteReader& reader) {
  SourceIdentity source{.system_id = reader.read<std::uint64_t>("the source's id"),
                        .major_version = reader.read<int>("the source's version"),
                        .segment_bytes = reader.read<std::uint64_t>("the segment size"),
                        .database = {reader.read<Oid>("the database"), reader.read<Oid>("the database's tablespace")},
                        .database_name = std::string{reader.read_string("the database's name")}};
  if (!std::has_single_bit(source.segment_bytes)) throw Malformed{"the segment size is impossible"};
  return source;
}

LogPoint WalState::resume_point(const ReadPosition& br) const {
  return {br.timeline, source.segment_start(br.last_record) == source.segment_start(br.end) ? br.last_record : br.end};
}

LogPoint WalState::oldest_log_needed(const std::optional<BrSummary>& br) const {
  if (!br) return restart;
  ByteReader stored{*br->progress};
  const Progress saved = read_progress(stored);
  if (!can_resume_at(saved.read)) return restart;
  // A table that loses its key needs its pages from that log.
  return std::clamp(saved.redo_point_at_or_before(saved.read.end), restart,
                    std::max(restart, resume_point(saved.read)));
}

LogPlace WalState::place_of(LogPoint point) const {
  const std::string segment = source.segment_name(point.timeline, point.lsn);
  return {segment, point.lsn, fmt::format("{}  LSN {}", segment, to_string(point.lsn))};
}

// The dictionary holds user data: the value that an added column has in older rows. So it is encrypted if the trail is.
// Only dictionary_of() needs the key.
std::string stored_dictionary(Bytes dictionary) {
  try {
    return secrecy::is_concealed(dictionary) ? std::string{dictionary} : secrecy::conceal(dictionary);
  } catch (const Error& error) {
    // ADD EXTRACT may come before ADD MASTERKEY. The extract does not start without the key.
    if (error.code() != Code::kMasterKey) throw;
    return std::string{dictionary};
  }
}

SourceState encode_wal_state(const WalState& state) {
  ByteBuffer fixed;
  SourceIdentity source = state.source;
  if (state.was_upgraded()) source.major_version |= kHasLineage;
  put_identity(fixed, source);
  fixed.put(state.instance);
  fixed.put(state.first_timeline);
  put(fixed, state.snapshot);
  if (state.was_upgraded()) {
    fixed.put(state.lineage.first_system_id);
    fixed.put(state.lineage.earlier_timelines);
  }

  ByteBuffer changing;
  put(changing, state.progress);
  changing.put_string(stored_dictionary(*state.dictionary));
  put_lsn(changing, state.oldest_open);
  put_time(changing, state.oldest_began);
  put_csn(changing, state.restart);
  changing.put_varint(state.overrides.size());
  for (const Override& override : state.overrides) put(changing, override);
  return {to_blob(fixed.view()), to_blob(changing.view())};
}

void read_fixed_state(ByteReader& reader, WalState& state) {
  state.source = read_identity(reader);
  state.instance = reader.read<std::uint64_t>("the extract's id");
  state.first_timeline = reader.read<std::uint32_t>("the first timeline");
  state.snapshot = read_start_snapshot(reader);
  if ((state.source.major_version & kHasLineage) == 0) return;
  state.source.major_version &= ~kHasLineage;
  state.lineage = {reader.read<std::uint64_t>("the first source's id"),
                   reader.read<std::uint32_t>("the earlier timelines")};
}

void read_changing_state(ByteReader& reader, WalState& state) {
  state.progress = read_progress(reader);
  if (state.progress.redo_points.empty()) throw Malformed{"it has no redo point"};
  state.dictionary = to_blob(reader.read_string("the dictionary"));
  state.oldest_open = {reader.read<std::uint64_t>("the oldest open transaction")};
  state.oldest_began = read_time(reader, "its start");
  state.restart = read_csn(reader);
  state.overrides.resize(reader.read_count("the overrides"));
  for (Override& override : state.overrides) override = read_override(reader);
}

WalState decode_wal_state(const SourceState& stored) {
  WalState state;
  ByteReader fixed{*stored.fixed};
  ByteReader changing{*stored.changing};
  read_fixed_state(fixed, state);
  read_changing_state(changing, state);
  return state;
}

Dictionary dictionary_of(const WalState& state) {
  try {
    const std::string bytes = secrecy::reveal_whole(*state.dictionary, "the dictionary in the checkpoint file");
    ByteReader reader{bytes};
    return Dictionary::load(reader);
  } catch (const Malformed& malformed) {
    throw damaged_dictionary_error(malformed);
  }
}

Error damaged_dictionary_error(const Malformed& malformed) {
  return {Code::kCheckpointDamaged,
          fmt::format("the dictionary in the checkpoint file is damaged: {}", malformed.what()),
          kAfterCheckpointDamage};
}

}  // namespace redogate::extract
