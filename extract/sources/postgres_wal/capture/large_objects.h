// Turns a transaction's changes to the pages of large objects back into writes, trims and erasures.
#pragma once

#include <functional>

#include "common/change/object_change.h"
#include "extract/sources/postgres_wal/dictionary/catalog_tracker.h"

namespace redogate::extract {

// Stored in spill and BR files.
enum class LargeObjectEvent : std::uint8_t {
  kCreated = 1,
  kErased = 2,
  kPageWritten = 3,
  kPageCut = 4,
  kPageRemoved = 5,
  kAccessChanged = 6,
  kCommented = 7,
  kCommentRemoved = 8,
};

bool is_of_large_object(const CatalogChange& change);
LargeObjectEvent large_object_event(const CatalogChange& change);

class LargeObjectAssembler {
 public:
  using Emit = std::function<void(LargeObjectChange)>;

  using AskComment = std::function<std::string(Oid id)>;  // In UTF-8.

  LargeObjectAssembler(const Dictionary& dictionary, Emit emit, AskComment ask_comment)
      : dictionary_{dictionary}, emit_{std::move(emit)}, ask_comment_{std::move(ask_comment)} {}

  void take(LargeObjectEvent event, Bytes row);  // Throws Malformed.
  void finish();

 private:
  void write_access(Oid owner, Bytes privileges);
  void write_comment(Bytes text);
  void write_page(std::uint64_t offset, Bytes data);
  void end_write();
  void end_trim(std::uint64_t least_length = 0);

  const Dictionary& dictionary_;
  Emit emit_;
  AskComment ask_comment_;
  std::uint32_t id_ = 0;
  bool erased_ = false;
  LargeObjectChange write_;      // Adjoining pages, not yet emitted.
  std::uint64_t last_page_ = 0;  // Where the latest page that was written begins, and ends.
  std::uint64_t last_page_end_ = 0;
  std::optional<std::uint64_t> first_removed_;
};

}  // namespace redogate::extract
