// What the checkpoint holds of a source that is read through a logical slot.
#pragma once

#include "extract/sources/postgres_logical/schema/reading.h"
#include "extract/sources/postgres_wal/wal/source_identity.h"
#include "extract/sources/source.h"

namespace redogate::extract::logical {

struct LogicalState {
  SourceIdentity source;
  std::uint64_t instance = 0;
  Lsn began{};

  Blob schema{};   // See stored_schema().
  Csn position{};  // All that committed before it has been played.
  Timestamp time{};
  std::uint64_t recent_xid = 0;
  SequenceStates sequences{};

  LogPlace place_of(Csn point) const;
};

SourceState encode_state(const LogicalState& state);
LogicalState decode_state(const SourceState& stored);
void read_fixed_part(ByteReader& reader, LogicalState& state);  // Both throw Malformed.
void read_changing_part(ByteReader& reader, LogicalState& state);

Blob stored_schema(const SchemaState& schema);  // It is encrypted if the trail is.
SchemaState schema_of(const LogicalState& state);

}  // namespace redogate::extract::logical
