// The source that the seeds were recorded from, as capture knew it. WAL records and stored values mean nothing without
// its dictionary.
#pragma once

#include "common/trail/writer.h"
#include "extract/sources/postgres_wal/capture/capture.h"
#include "tests/fuzz/memory_files.h"

namespace redogate::fuzz {

// The first record of an input begins here, so that it runs into the next segment.
inline constexpr Lsn kFirstRecord{2 * kMiB - 32};

struct Source {
  static const Source& recorded();
  static Path file();

  std::string encode() const;
  extract::CaptureStart start() const { return {progress, dictionary, {}, pages}; }
  // Those of the table `sample`, which has one for each type.
  std::vector<extract::AttributeRow> sample_columns() const;

  extract::SourceIdentity identity;
  extract::Progress progress;
  extract::Dictionary dictionary;
  extract::PageCache pages;  // As all of the seeds left them, so that each can be read without the others.
};

// Captures all that can be, DDL too, into a trail in memory.
class CaptureBench {
 public:
  inline static const Path kTrail = "/dirdat/aa";

  CaptureBench(MemoryFiles& files, extract::SourceIdentity identity, extract::CaptureStart start);

  extract::Capture& capture() { return capture_; }
  void finish();  // Whatever was captured, it must be possible to read it back.

 private:
  MemoryFiles& files_;
  extract::SourceIdentity identity_;
  extract::ChunkStore spill_;
  trail::Writer writer_;
  Statistics statistics_;
  extract::Capture capture_;
};

}  // namespace redogate::fuzz
