// Capture's state in the form of a BR checkpoint.
#pragma once

#include "extract/sources/postgres_wal/capture/capture.h"
#include "extract/transactions/bounded_recovery.h"

namespace redogate::extract {

Blob to_blob(const Dictionary& dictionary);
Blob to_blob(const Progress& progress);
using redogate::to_blob;

BrFormat wal_br_format();
ReadPosition read_position_of(const BrSummary& summary);
std::optional<CaptureStart> load_capture(BoundedRecovery& saved);  // Nothing if there is no BR checkpoint.

}  // namespace redogate::extract
