#include "extract/sources/postgres_wal/ddl/script.h"

namespace redogate::extract {

const Difference* Script::find(ObjectKey key) const {
  const auto found = by_key.find(key);
  return found == by_key.end() ? nullptr : found->second;
}

void Script::add(const Ddl& ddl, bool mapped) const {
  if (ddl.optional && !ddl.omitted.empty()) return;
  if (filter.admits(ddl, mapped)) return write(ddl);
  // A target may have been given this function of another schema, for a table or a view that calls it.
  if (mapped || ddl.object_type != "FUNCTION" || ddl.verb == DdlVerb::kCreate || !ddl.omitted.empty()) return;
  Ddl if_needed = ddl;
  if_needed.needed = true;
  if_needed.optional = ddl.verb == DdlVerb::kRename || ddl.optional;
  if (filter.admits(if_needed, true)) write(if_needed);
}

void Script::ensure_schema(Oid schema, bool mapped) {
  if (!mapped || ensured_schemas.contains(schema)) return;
  ensured_schemas.insert(schema);
  const auto object = reader.read({Catalog::kNamespace, schema});
  if (!object || object->mapped) return;
  Ddl ddl = start(DdlVerb::kCreate, *object, "CREATE SCHEMA " + SqlText{object->name});
  ddl.condition = DdlCondition::kIfMissing;
  ddl.needed = true;
  add(ddl, true);
}

Ddl Script::start(DdlVerb verb, const Object& object, SqlText statement, const std::vector<std::int16_t>& columns) {
  const TableDefinition& table = object.table;
  Ddl ddl{.verb = verb,
          .object_type = object.type,
          .object = object.name.name,
          .table = {table.name, {}, table.old_row, table.source_id, table.ancestors, table.bounds},
          .statement = std::move(statement)};
  ddl.needed = object.needed;
  ddl.owner = object.owning_role;
  if (object.kind == Object::Kind::kFunction) {
    ddl.old_name = object.version;
    ddl.new_name = object.body;
  }
  if ((object.needed && object.is_type()) || object.kind >= Object::Kind::kCollation)
    ddl.condition = DdlCondition::kIfPresent;
  ddl.optional = object.unused;
  ddl.was_unlogged = object.unlogged;
  for (const std::int16_t number : columns) {
    const auto column = std::ranges::find(table.columns, number, &ColumnDefinition::number);
    if (column != table.columns.end()) ddl.table.columns.push_back(*column);
  }
  return ddl;
}

Ddl Script::start(DdlVerb verb, const Object& object, const Part& part, SqlText statement) {
  constexpr std::array kAttachments{"TRIGGER", "POLICY", "RULE"};
  Ddl ddl = start(DdlVerb::kAlter, object, std::move(statement), part.plain_key);
  for (ColumnDefinition& column : ddl.table.columns) column.key = part.unique;
  if (ddl.table.columns.size() != part.plain_key.size()) ddl.table.columns.clear();
  ddl.follows_parent = part.inherited;
  if (part.kind != Part::Kind::kIndex && !part.is_attachment()) return ddl;
  ddl.verb = verb;
  ddl.object.table = part.name;
  ddl.object_type =
      part.is_attachment()
          ? kAttachments.at(static_cast<std::size_t>(part.kind) - static_cast<std::size_t>(Part::Kind::kTrigger))
          : "INDEX";
  return ddl;
}

ObjectName Script::earlier_name(const Object& before) const {
  ObjectName name = before.name;
  if (before.kind == Object::Kind::kExtension) return name;
  if (const auto schema = reader.dictionary().find_row(Catalog::kNamespace, row_key(before.schema)))
    name.name.schema = NamedRow{*schema}.name;
  if (parked.contains(before.schema)) name.parked_schema = before.schema;
  return name;
}

void Script::respell(const Object& type, const std::string& label, const std::optional<std::string>& new_label) const {
  for (const TypeUse& use : reader.uses_of(type.key.second)) {
    // A table or column that is new holds no such value yet.
    const Difference* changed = find({Catalog::kClass, use.table});
    if (changed != nullptr && (!changed->before || changed->before->column(use.column) == nullptr)) continue;
    const auto table = reader.read({Catalog::kClass, use.table});
    if (!table) continue;
    Ddl ddl = start(DdlVerb::kAlter, *table, {}, {use.column});
    ddl.object_type = type.type;
    ddl.object = type.name.name;
    ddl.effect = DdlEffect::kRespell;
    ddl.old_name = label;
    ddl.value = new_label;
    if (!ddl.table.columns.empty()) add(ddl, true);
  }
}

SqlText alter(const Object& object, bool only) {
  return "ALTER " + object.type + (only && object.kind == Object::Kind::kTable ? " ONLY " : " ") + object.name + " ";
}

std::string describe(const Part& part) {
  constexpr std::array kKinds{"the default of column",
                              "the identity of column",
                              "check constraint",
                              "constraint",
                              "index",
                              "foreign key",
                              "trigger",
                              "policy",
                              "rule"};
  if (part.name.empty()) return "the default";
  return std::string{kKinds.at(static_cast<std::size_t>(part.kind))} + ' ' + display_name(part.name);
}

}  // namespace redogate::extract
