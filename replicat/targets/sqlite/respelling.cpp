#include "replicat/targets/sqlite/respelling.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/byte_reader.h"
#include "common/base/text.h"
#include "common/change/nested_text.h"
#include "replicat/targets/interface/target.h"

namespace redogate::replicat::sqlite {
namespace {

// `fates` has a sign for each field that the type has or had: = if it is kept, - if dropped, + if added.
std::vector<NestedText::Part> present_fields(std::vector<NestedText::Part> fields, std::string_view fates) {
  const std::size_t earlier = std::min(fates.find('+'), fates.size());
  if (fates.empty() || fields.size() != std::max<std::size_t>(earlier, 1))
    throw Malformed{"a value does not have the fields that the type had"};
  fields.resize(fates.size());
  std::vector<NestedText::Part> kept;
  for (std::size_t place = 0; place < fates.size(); ++place) {
    if (fates[place] != '-') kept.push_back(std::move(fields[place]));
  }
  return kept;
}

// Whether it is the type that has changed, or has that inside.
bool involves(const TypeShape& shape, const TypeNode& type, const TableName& changed) {
  return TableName{type.schema, type.name} == changed ||
         std::ranges::any_of(type.parts, [&](const auto& part) { return involves(shape, shape[part.type], changed); });
}

void respell(const Ddl& ddl, const TypeShape& shape, const TypeNode& type, std::string& text) {
  if (!involves(shape, type, ddl.object)) return;
  if (type.kind == TypeKind::kEnum) {
    if (!ddl.value) throw Malformed{"the trail lacks the new label"};
    if (text == ddl.old_name) text = *ddl.value;
    return;
  }
  NestedText value{shape, type, text};
  if (TableName{type.schema, type.name} == ddl.object) {
    value.parts = present_fields(std::move(value.parts), ddl.old_name);
  } else {
    if (type.kind == TypeKind::kComposite && value.parts.size() != type.parts.size())
      throw Malformed{"the fields of another type in it changed too"};
    for (std::size_t place = 0; place < value.parts.size(); ++place) {
      if (auto& part = value.parts[place]) respell(ddl, shape, type_of_part(shape, type, place), *part);
    }
  }
  text = value.text();
}

void respell_each_value(const Database& database, const std::string& table, const std::string& column, const Ddl& ddl) {
  const TypeShape& shape = ddl.table.columns.at(0).shape;
  database.execute("CREATE TEMP TABLE redogate_respelt (was TEXT PRIMARY KEY, now TEXT)");
  {
    Statement values =
        database.prepare(fmt::format("SELECT DISTINCT {0} COLLATE BINARY FROM {1} WHERE {0} NOT NULL", column, table));
    Statement note = database.prepare("INSERT INTO redogate_respelt VALUES (?, ?)");
    while (values.next_row()) {
      if (shape.empty()) throw Malformed{"the trail does not describe the type"};
      const std::string was = values.text(0);
      std::string now = was;
      respell(ddl, shape, shape.back(), now);
      if (now != was) note.bind(was).bind(now).run();
    }
  }
  database.execute(
      fmt::format("UPDATE {0} AS t SET {1} = r.now FROM redogate_respelt r WHERE r.was = t.{1}; "
                  "DROP TABLE redogate_respelt",
                  table, column));
}

}  // namespace

void respell_column(const Database& database, const std::string& table, const Ddl& ddl) {
  const ColumnDefinition& source = ddl.table.columns.at(0);
  const std::string quoted = enclose(table, '"');
  const std::string column = enclose(source.name, '"');
  if (ddl.value && source.shape.size() <= 1) {
    database.prepare(fmt::format("UPDATE {0} SET {1} = ? WHERE {1} = ?", quoted, column))
        .bind(*ddl.value)
        .bind(ddl.old_name)
        .run();
    return;
  }
  try {
    respell_each_value(database, quoted, column, ddl);
  } catch (const Malformed& obstacle) {
    throw Refusal{
        fmt::format("type {} was changed, and column {} of SQLite table {} cannot follow, as {}; copy that table "
                    "afresh with INSTANTIATE",
                    to_string(ddl.object), display_name(source.name), display_name(table), obstacle.what()),
        false, Refusal::kAlteredValue};
  }
}

}  // namespace redogate::replicat::sqlite
