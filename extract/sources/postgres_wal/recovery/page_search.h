// Finds a catalog tuple that a promoted standby has changed with no image of its page, in the log before.
//
// The cache lacks the page if its last image came before ADD EXTRACT, or in a release that kept no old pages, or if it
// had to make room. But the standby left the image out only because it had replayed one since its last restartpoint,
// and it keeps its log from there on until its first checkpoint as a primary has ended. So the log is read again from
// ever further back, each time twice as far, and all changes to catalog pages are applied up to the record in hand.
#pragma once

#include "extract/sources/postgres_wal/capture/capture.h"
#include "extract/sources/postgres_wal/wal/wal_bytes.h"

namespace redogate::extract {

class PageSearch {
 public:
  PageSearch(WalBytes& log, const SourceIdentity& identity, const Signal& stop)
      : log_{log}, identity_{identity}, stop_{stop} {}

  // False once a search on this timeline has been through all the log that there is, in vain.
  bool is_worth_it(std::uint32_t timeline) const { return timeline != failed_on_timeline_; }
  // Gives capture all the pages that it finds. It may be run again after an exception.
  void run(Capture& capture, TupleId wanted, LogPoint at);
  Error failure(Lsn record) const;

 private:
  PageCache read_pages(Capture& capture, PageId wanted, Lsn from, Lsn to);

  WalBytes& log_;
  const SourceIdentity& identity_;
  const Signal& stop_;
  Lsn searched_from_;
  std::uint32_t failed_on_timeline_ = 0;
};

}  // namespace redogate::extract
