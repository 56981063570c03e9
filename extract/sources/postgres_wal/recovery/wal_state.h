// What the checkpoint file holds for a WAL source: all that normal recovery starts from.
#pragma once

#include "extract/sources/postgres_wal/capture/saved_capture.h"
#include "extract/sources/source.h"

namespace redogate::extract {

// What is left of the clusters that pg_upgrade has replaced. All is 0 if there are none.
struct Lineage {
  std::uint64_t first_system_id = 0;    // The trails keep it.
  std::uint32_t earlier_timelines = 0;  // See upgrade/renumbering.h.
};

struct WalState {
  // SourceState::fixed
  SourceIdentity source;
  std::uint64_t instance = 0;
  std::uint32_t first_timeline = 0;  // That of the snapshot. The first redo point may be on an earlier one.
  StartSnapshot snapshot;
  Lineage lineage;

  // SourceState::changing
  Progress progress;
  Blob dictionary;  // As of progress.read.
  Lsn oldest_open;
  Timestamp oldest_began{};
  LogPoint restart;  // The redo point at or before oldest_open.
  std::vector<Override> overrides;

  bool was_upgraded() const { return lineage.first_system_id != 0; }
  std::uint64_t trails_system_id() const { return was_upgraded() ? lineage.first_system_id : source.system_id; }

  // False for a BR checkpoint that is older than what normal recovery needs, or newer than this state.
  bool can_resume_at(const ReadPosition& br) const {
    return br.point() >= restart && br.point() <= progress.read.point();
  }
  // The last record is read again, to see that the log is the same, unless that would need one more segment.
  LogPoint resume_point(const ReadPosition& br) const;
  LogPoint oldest_log_needed(const std::optional<BrSummary>& br) const;
  LogPlace place_of(LogPoint point) const;
};

// Both throw Malformed.
void read_fixed_state(ByteReader& reader, WalState& state);
void read_changing_state(ByteReader& reader, WalState& state);

std::string stored_dictionary(Bytes dictionary);
SourceState encode_wal_state(const WalState& state);
WalState decode_wal_state(const SourceState& stored);
Dictionary dictionary_of(const WalState& state);

Error damaged_dictionary_error(const Malformed& malformed);
void put_identity(ByteBuffer& out, const SourceIdentity& source);
SourceIdentity read_identity(ByteReader& reader);  // Throws Malformed.

}  // namespace redogate::extract
