// The tuples of the catalog pages that the log has shown, in WAL order, whether or not their writers commit.
//
// Catalog records are not self-contained: a delete names only a slot, and an update may borrow bytes from the old
// tuple. A server logs a page's image with its first change after a redo point, so one server needs only the pages
// since the last. But a promoted standby goes by its own last restartpoint until it begins a checkpoint. That may lie
// any number of checkpoints back: nothing in the log tells how many, or even that there is a standby. So older pages
// are kept as well, as far as a budget of memory allows, and recovery/page_search.h looks for the rest.
//
// Every change to a page that is here is applied to it, so none is ever stale. A slot that is empty is dead or unknown.
// The version that a page had at a redo point is kept for a while after its next change, with the range of the log in
// which it held. So the cache can go back to a restart point or to a fork, and then lacks pages but has no wrong one.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/base/byte_reader.h"
#include "common/change/position.h"
#include "extract/sources/postgres_wal/wal/ids.h"

namespace redogate::extract {

struct TupleId {
  PageId page;
  std::uint16_t slot;
};

// Tuples are in their logged form. A page or slot that is not here throws Malformed.
class PageCache {
 public:
  static constexpr Lsn kStillHolds{UINT64_MAX};

  void load_image(PageId page, std::span<const char, kPageBytes> image, Lsn at);
  void start_empty(PageId page, Lsn at);
  bool has(TupleId id) const;
  Bytes tuple(PageId page, std::uint16_t slot) const;
  void store(PageId page, std::uint16_t slot, Bytes tuple, Lsn at);  // An empty tuple is one that is not known.
  // For a change at `at` with no image, which may be the first since `redo`. A page that is absent begins empty.
  void expect_change(PageId page, Lsn redo, Lsn at);
  // Zeroes each tuple's values after their first `kept_bytes`, if the page is here.
  void blank_values_beyond(PageId page, std::size_t kept_bytes);

  enum class Worth { kNone, kLittle, kMuch };  // Of a file's older pages.
  struct Limits {
    Lsn recent;                      // Pages changed since are kept in any case.
    Lsn oldest;                      // There is no going back further.
    std::uint64_t spare_bytes;       // For all the rest.
    std::optional<PageId> wanted{};  // It is kept in any case too.
  };
  void trim(const Limits& limits, const std::function<Worth(FileId)>& worth_of);
  std::uint64_t memory_bytes() const { return pages_.size() * kPageBytes; }  // About.
  void forget_file(FileId file);
  void go_back_to(Lsn at);                 // To just before the record there.
  void fill_from(const PageCache& other);  // Which has been brought to the same place in the log.

  // One for each version of a page that was written before that place.
  std::vector<Blob> save(Lsn before = kStillHolds) const;
  void restore(const Blob& saved);
  static std::pair<PageId, Lsn> head_of(Bytes saved);    // Which page it is, and when it was last changed.
  void take_out(FileId file, std::vector<Blob>& saved);  // Its present pages. Their earlier versions are dropped.

 private:
  // It is kept in the form that is saved, so that a checkpoint copies nothing.
  struct Page {
    Lsn loaded;
    Lsn changed;
    std::vector<Bytes> tuples;  // From slot 1 on; empty where there is none.
    Blob encoded{};             // The tuples are views of it.
  };
  struct Version {
    PageId page;
    Lsn until = kStillHolds;  // The record that replaced it.

    friend auto operator<=>(const Version&, const Version&) = default;
  };

  const Page* find(PageId page) const;
  void keep_version(PageId page, Lsn until);
  void put(Version version, const Page& page);

  std::map<Version, Page> pages_;
};

}  // namespace redogate::extract
