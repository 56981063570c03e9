// The tuples of recently changed catalog pages, in WAL order, whether or not their writers commit.
//
// Catalog records are not self-contained: a delete names only a slot, and an update may borrow bytes from the old
// tuple. But the first change to a page after a redo point brings its image, so a cache that starts empty at one
// always has what a record refers to. After a crash, capture either starts at a redo point with an empty cache, or
// restores the cache from a BR checkpoint.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "common/base/byte_reader.h"
#include "common/change/position.h"
#include "extract/sources/postgres_wal/wal/ids.h"

namespace redogate::extract {

struct PageId {
  FileId file;
  std::uint32_t number;

  friend auto operator<=>(const PageId&, const PageId&) = default;
};

// Tuples are in their logged form. A page or slot that is not here throws Malformed.
class PageCache {
 public:
  void load_image(PageId page, std::span<const char, kPageBytes> image, Lsn at);
  void start_empty(PageId page, Lsn at);
  Bytes tuple(PageId page, std::uint16_t slot) const;
  void store(PageId page, std::uint16_t slot, Bytes tuple, Lsn at);
  // Zeroes each tuple's values after their first `kept_bytes`, if the page is here.
  void blank_values_beyond(PageId page, std::size_t kept_bytes);
  // A page whose image is older than `redo` is not needed: its next change brings a new image.
  void keep_only_loaded_since(Lsn redo);
  void forget_changed_since(Lsn fork);

  std::vector<Blob> save() const;  // One for each page.
  void restore(const Blob& saved);

 private:
  // It is kept in the form that is saved, so that a BR checkpoint copies nothing.
  struct Page {
    Lsn loaded;
    Lsn changed;
    std::vector<Bytes> tuples;  // From slot 1 on; empty where there is none.
    Blob encoded{};             // The tuples are views of it.
  };

  void put(PageId id, const Page& page);

  std::map<PageId, Page> pages_;
};

}  // namespace redogate::extract
