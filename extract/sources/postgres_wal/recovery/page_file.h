// dirchk/GROUP.pages: the catalog pages as they were at the restart point, which normal recovery begins with.
//
// It is replaced before each checkpoint that moves the restart point. Since it has the range in which each version of
// a page held, it also serves an earlier restart point on the same history: that of the checkpoint before, or one that
// a failover goes back to. It names those. For any other it is ignored, as it is when it is damaged, since the pages
// matter only after a promotion.
#pragma once

#include "extract/sources/postgres_wal/recovery/wal_state.h"

namespace redogate::extract {

Path page_file_of(const Home& home, const std::string& group);

// `durable` is the checkpoint that `next` is to replace.
void write_page_file(FileSystem& files, const Path& file, const WalState& durable, const WalState& next,
                     const std::vector<Blob>& pages);
PageCache read_page_file(FileSystem& files, const Path& file, const WalState& state);

}  // namespace redogate::extract
