// What the checkpoint file holds for a WAL source: all that normal recovery starts from.
#pragma once

#include "extract/sources/postgres_wal/capture/saved_capture.h"
#include "extract/sources/source.h"

namespace redogate::extract {

struct WalState {
  // SourceState::fixed
  SourceIdentity source;
  std::uint64_t instance = 0;
  std::uint32_t first_timeline = 0;  // That of the snapshot. The first redo point may be on an earlier one.
  StartSnapshot snapshot;

  // SourceState::changing
  Progress progress;
  Blob dictionary;  // As of progress.read.
  Lsn oldest_open;
  Timestamp oldest_began{};
  LogPoint restart;  // The redo point at or before oldest_open.
  std::vector<Override> overrides;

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

SourceState encode_wal_state(const WalState& state);
WalState decode_wal_state(const SourceState& stored);
Dictionary dictionary_of(const WalState& state);

}  // namespace redogate::extract
