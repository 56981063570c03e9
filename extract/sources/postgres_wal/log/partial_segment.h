// How much of the segment that pg_receivewal is filling may be read.
//
// A server sends only what it has flushed, so whatever has reached the file is durable on the source. But the file does
// not say how far it has been filled: it has its full size from the start, and a write may be under way. So its records
// are checked as any others are, and it counts up to the end of the last that is whole.
#pragma once

#include <optional>
#include "extract/sources/postgres_wal/wal/source_identity.h"
#include "extract/sources/postgres_wal/wal/wal_bytes.h"

namespace redogate::extract {

// `known` is where some record begins, in or before the segment. Nothing if no whole record follows it there.
std::optional<Lsn> end_of_whole_records(WalBytes& log, const SourceIdentity& identity, Lsn segment, Lsn known);

}  // namespace redogate::extract
