// The tuples of recently changed catalog pages, in WAL order, whether or not their writers commit.
//
// Catalog records are not self-contained: a delete names only a slot, and an update may borrow bytes from the old
// tuple. But the first change to a page after a redo point brings its image, so a cache that starts empty at one
// always has what a record refers to.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "common/base/byte_reader.h"
#include "common/change/position.h"
#include "extract/wal/ids.h"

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
  void store(PageId page, std::uint16_t slot, std::string tuple);
  // The others will come with an image when they next change.
  void keep_only_loaded_since(Lsn redo);

  std::size_t page_count() const { return pages_.size(); }
  std::uint64_t version() const { return version_; }  // Grows with each change.
  void save(ByteBuffer& out) const;
  static PageCache load(ByteReader& reader);

 private:
  struct Page {
    Lsn loaded;
    std::vector<std::string> tuples;  // From slot 1 on; empty where there is none.
  };

  std::map<PageId, Page> pages_;
  std::uint64_t version_ = 0;
};

}  // namespace redogate::extract
