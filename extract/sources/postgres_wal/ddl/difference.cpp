#include "extract/sources/postgres_wal/ddl/difference.h"

#include <set>

namespace redogate::extract {
namespace {

bool is_same_part(const Part& before, const Part& after) {
  if (before.kind == Part::Kind::kIndex && after.kind == Part::Kind::kKey) return before.index.id == after.index.id;
  return before.kind == after.kind && before.id == after.id && before.options == after.options;
}

// ALTER COLUMN TYPE and REINDEX give parts new OIDs. The target's server does the same by itself, so these count as
// unchanged. A foreign key is dropped and added even so: the target would check it while rows are missing.
bool is_remade_part(const Part& before, const Part& after, const std::set<std::int16_t>& retyped) {
  if (before.kind != after.kind || before.name != after.name || before.columns != after.columns) return false;
  if (before.kind == Part::Kind::kDefault)
    return before.source_form == after.source_form && before.options == after.options;
  if ((before.kind != Part::Kind::kCheck && !before.has_index()) || (before.validated && !after.validated))
    return false;
  const bool reads_alike =
      before.definition.sql == after.definition.sql && before.definition.obstacle == after.definition.obstacle;
  return reads_alike &&
         (before.source_form == after.source_form ||
          std::ranges::any_of(after.columns, [&](std::int16_t column) { return retyped.contains(column); }));
}

template <typename T, typename Matches>
void pair_up(std::vector<Paired<T>>& pairs, const std::vector<T>& later, Matches matches) {
  for (const T& after : later) {
    const auto found = std::ranges::find_if(
        pairs, [&](const Paired<T>& pair) { return pair.is_dropped() && matches(*pair.before, after); });
    if (found == pairs.end()) {
      pairs.push_back({.before = nullptr, .after = &after});
    } else {
      found->after = &after;
    }
  }
}

}  // namespace

Difference::Difference(std::optional<Object> earlier, std::optional<Object> later)
    : before{std::move(earlier)}, after{std::move(later)} {
  if (before) {
    for (const Column& column : before->columns)
      columns.push_back({&column, after ? after->column(column.number) : nullptr});
    for (const Part& part : before->parts) parts.push_back({&part, nullptr});
  }
  if (!after) return;
  for (const Column& column : after->columns) {
    if (!before || before->column(column.number) == nullptr) columns.push_back({nullptr, &column});
  }
  std::set<std::int16_t> retyped;
  for (const Paired<Column>& column : columns) {
    if (is_retyped(column)) retyped.insert(column.after->number);
  }
  pair_up(parts, after->parts, [&](const Part& old, const Part& part) {
    return is_same_part(old, part) || is_remade_part(old, part, retyped);
  });
}

bool Difference::keeps_owner() const {
  return before && after && before->owner && after->owner && before->owner->is_same(*after->owner);
}

// The values of a column that the target does not compute travel in the trail.
bool loses_expression(const Paired<Column>& column) {
  return column.survives() && column.before->generated == attgenerated::kStored && changes_expression(column) &&
         (column.after->generation.sql.empty() || !column.before->generation.ok());
}

}  // namespace redogate::extract
