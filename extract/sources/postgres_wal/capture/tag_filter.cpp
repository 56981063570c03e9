#include "extract/sources/postgres_wal/capture/tag_filter.h"

#include "common/change/tag.h"
#include "extract/sources/postgres_wal/dictionary/relations.h"

namespace redogate::extract {

TagFilter::TagFilter(const ExtractSettings& settings, const Dictionary& dictionary)
    : settings_{settings}, dictionary_{dictionary}, rules_{settings} {}

bool TagFilter::admits(Transaction& transaction, std::optional<Lsn> origin_position, const OpenTransaction* open) {
  Mark mark = Mark::kNone;
  if (open != nullptr) {
    for (const Oid table : open->passed_over) mark = std::max(mark, mark_of(table));
  }
  if (origin_position || mark != Mark::kNone) transaction.tag = origin_position ? tag_at(*origin_position) : kUsualTag;
  return mark != Mark::kFilter && rules_.admit(transaction.tag);
}

TagFilter::Mark TagFilter::mark_of(Oid table) {
  if (version_ != dictionary_.version()) marks_.clear();
  version_ = dictionary_.version();
  const auto [entry, is_new] = marks_.try_emplace(table, Mark::kNone);
  if (const auto row = is_new ? dictionary_.find_class(table) : std::nullopt) {
    const TableName name = dictionary_.name_of(*row);
    if (name.schema == kOwnSchema || is_checkpoint_table(dictionary_, *row)) entry->second = Mark::kOwn;
    if (any_matches(settings_.filter_tables, name)) entry->second = Mark::kFilter;
  }
  return entry->second;
}

}  // namespace redogate::extract
