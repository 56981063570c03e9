#include "extract/sources/postgres_wal/capture/tag_filter.h"

#include "common/change/tag.h"
#include "extract/sources/postgres_wal/dictionary/relations.h"

namespace redogate::extract {
namespace {

bool any_table(const ExtractSettings& settings, bool Toggles::* toggle, bool value) {
  return std::ranges::any_of(settings.tables.included,
                             [&](const TableRule& rule) { return rule.toggles.*toggle == value; });
}

}  // namespace

TagFilter::TagFilter(const ExtractSettings& settings, const Dictionary& dictionary)
    : settings_{settings},
      dictionary_{dictionary},
      takes_untagged_{any_table(settings, &Toggles::untagged, true)},
      takes_tagged_{any_table(settings, &Toggles::replicates, true)},
      lets_sequences_pass_{settings.excluded_tags.empty() && settings.filter_tables.empty() &&
                           !any_table(settings, &Toggles::replicates, false)} {}

bool TagFilter::admits(Transaction& transaction, std::optional<Lsn> origin_position, const OpenTransaction* open) {
  Mark mark = Mark::kNone;
  if (open != nullptr) {
    for (const Oid table : open->passed_over) mark = std::max(mark, mark_of(table));
  }
  if (origin_position || mark != Mark::kNone) transaction.tag = origin_position ? tag_at(*origin_position) : kUsualTag;
  return mark != Mark::kFilter && admits(transaction.tag);
}

bool TagFilter::admits(const std::string& tag) const {
  if (tag.empty()) return takes_untagged_;
  const auto is_it = [&](const std::string& excluded) { return excluded == tag || excluded == kAnyTag; };
  return takes_tagged_ && std::ranges::none_of(settings_.excluded_tags, is_it);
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
