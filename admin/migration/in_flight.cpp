#include "admin/migration/in_flight.h"

#include <algorithm>

namespace redogate::admin {

void for_each_in_flight(Sides& sides, Csn from, Csn applied,
                        const std::function<void(const trail::Reader&, trail::Reader::Event, Whereabouts)>& take) {
  using Event = trail::Reader::Event;
  const std::vector<replicat::AppliedAhead> ahead = sides.sql().applied_ahead();
  FileSystem& files = sides.pair.home.files();
  const Csn last = trail::find_last_commit(files, sides.pair.trail);
  trail::Reader reader{files, sides.pair.trail, std::min(from, applied)};
  for (Event event = reader.next(); event != Event::kDry && reader.transaction().csn <= last; event = reader.next()) {
    if (event != Event::kChange && event != Event::kObjectChange) continue;
    const Transaction& transaction = reader.transaction();
    const auto* load = sides.loads.run_of(event == Event::kChange ? reader.table()->source_id
                                                                  : replicat::table_of(reader.object_change()));
    const auto holds_it = [&](const replicat::AppliedAhead& range) {
      return range.after < transaction.csn && transaction.csn <= range.last;
    };
    const bool is_on_target = transaction.csn <= applied || std::ranges::any_of(ahead, holds_it) ||
                              (load != nullptr && load->snapshot.shows(transaction));
    const bool is_on_source = sides.source.snapshot().shows(transaction);
    if (is_on_source && is_on_target) continue;
    take(reader, event,
         is_on_source   ? Whereabouts::kSourceOnly
         : is_on_target ? Whereabouts::kTargetOnly
                        : Whereabouts::kNeither);
  }
}

}  // namespace redogate::admin
