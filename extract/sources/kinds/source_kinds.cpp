#include "extract/sources/kinds/source_kinds.h"

#include <array>

#include "common/params/parameters.h"
#include "extract/sources/mysql/mysql_kind.h"
#include "extract/sources/postgres_logical/logical_kind.h"
#include "extract/sources/postgres_wal/wal_kind.h"

namespace redogate::extract {

// The first that serves a group's parameters is its kind. Physical WAL is the default, so it comes last.
std::span<const SourceKind* const> source_kinds() {
  static const std::array kinds{&mysql_kind(), &postgres_logical_kind(), &postgres_wal_kind()};
  return kinds;
}

const SourceKind& source_kind_for(const Settings& settings) {
  const auto kinds = source_kinds();
  const auto found = std::ranges::find_if(kinds, [&](const SourceKind* kind) { return kind->serves(settings); });
  invariant(found != kinds.end(), "the last kind of source serves any parameters");
  return **found;
}

void check_database(params::Draft& draft) {
  if (draft.settings.kind != GroupKind::kExtract) return;
  draft.place = draft.database_place;
  source_kind_for(draft.settings).check_parameters(draft);
}

std::unique_ptr<SourceSnapshot> open_snapshot(const Settings& settings, CatchUp catch_up) {
  return source_kind_for(settings).open_snapshot(settings, std::move(catch_up));
}

}  // namespace redogate::extract
