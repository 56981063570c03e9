#include "extract/sources/postgres_wal/ddl/creator.h"

#include <fmt/core.h>

#include "common/base/text.h"

namespace redogate::extract {
namespace {

using Kind = Object::Kind;

SqlText column_list(const Object& object, bool only_local) {
  std::vector<SqlText> columns;
  for (const Column& column : object.columns) {
    if ((only_local && !column.local) || (column.generated == attgenerated::kVirtual && !column.generation.ok()))
      continue;
    const bool takes_parents_expression = only_local && column.inherited;
    columns.push_back(
        (takes_parents_expression ? sql_name(column.name) + " " + column.type : column_declaration(column)) +
        (column.not_null ? " NOT NULL" : ""));
  }
  return " (" + join_sql(columns) + ")";
}

SqlText type_body(const Object& type) {
  if (type.kind == Kind::kComposite) return column_list(type, false);
  if (type.kind != Kind::kEnum) return " " + type.definition.sql + (type.not_null ? " NOT NULL" : "");
  std::vector<std::string> labels;
  labels.reserve(type.labels.size());
  for (const auto& [id, label] : type.labels) labels.push_back(enclose(label, '\''));
  return " ENUM (" + join(labels, ", ") + ")";
}

SqlText addition_of(const Object& object, const Part& part) {
  const SqlText& sql = part.definition.sql;
  const std::string column = part.name.empty() ? "" : "ALTER " + sql_name(part.name) + " ";
  switch (part.kind) {
    case Part::Kind::kDefault: return alter(object, true) + column + "SET DEFAULT " + sql;
    case Part::Kind::kIdentity: return alter(object) + column + "ADD " + sql;
    case Part::Kind::kIndex: return sql;
    default:
      return alter(object) + "ADD CONSTRAINT " + sql_name(part.name) + " " + sql + (part.validated ? "" : " NOT VALID");
  }
}

DdlPhase phase_of(const Object& object, const Part& part) {
  if (part.kind == Part::Kind::kForeignKey || (!part.validated && object.is_type())) return DdlPhase::kAfterAllTables;
  return part.has_index() || !part.validated ? DdlPhase::kAfterRows : DdlPhase::kBeforeRows;
}

}  // namespace

// The values of a stored column travel in the trail, so it can do without its expression.
SqlText column_declaration(const Column& column) {
  SqlText declaration = sql_name(column.name) + " " + column.type;
  if (column.generation.sql.empty()) return declaration;
  return declaration + " GENERATED ALWAYS AS (" + column.generation.sql +
         (column.generated == attgenerated::kVirtual ? ") VIRTUAL" : ") STORED");
}

Creator::Creator(Script& script) : script_{script} {
  for (const Difference& difference : script.differences) {
    if (!difference.before) new_objects_[difference.object().key] = &difference.object();
  }
}

void Creator::add(const Ddl& ddl, bool mapped) {
  if (!script_.filter.admits(ddl, mapped)) return;
  for (const SqlText::Piece& piece : ddl.statement.pieces()) {
    const bool is_own_type = piece.object.kind == ObjectName::Kind::kType && piece.object.name == ddl.object;
    if (piece.form != SqlText::Form::kText && !is_own_type && !ddl.optional) create_prerequisite(piece.object);
  }
  script_.write(ddl);
}

// The types and sequences of a schema that is not captured as a whole come to a target only when they are needed.
void Creator::create_prerequisite(const ObjectName& name) {
  Oid id = name.id;
  const bool is_type = name.kind == ObjectName::Kind::kType;
  if (is_type && script_.reader.dictionary().type(id).kind == typtype::kMultirange)
    id = script_.reader.dictionary().range_of(id).range;
  const ObjectKey key{is_type ? Catalog::kType : Catalog::kClass, id};
  const bool is_table = !is_type && name.kind != ObjectName::Kind::kSequence;
  if (const auto found = new_objects_.find(key); found != new_objects_.end())
    return create(*found->second, !is_table, DdlCondition::kAlways);
  if (is_table || done_.contains(key) || script_.reader.relations().captures_whole_schema(name.name.schema)) return;
  if (const auto object = script_.reader.read(key); object && !object->of_extension)
    create(*object, true, DdlCondition::kIfMissing);
}

void Creator::create(const Difference& difference) {
  if (difference.object().unused) return;
  if (difference.is_mapped() || script_.filter.admits(Script::start(DdlVerb::kCreate, difference.object(), {}), false))
    create(difference.object(), false, DdlCondition::kAlways);
}

void Creator::create(const Object& object, bool as_prerequisite, DdlCondition condition) {
  const bool is_first_call = done_.insert(object.key).second;
  if (!is_first_call || object.kind == Kind::kSchema || object.is_identity()) return;
  const bool mapped = object.mapped || as_prerequisite;
  Ddl ddl = Script::start(DdlVerb::kCreate, object, {});
  ddl.needed |= !object.mapped && as_prerequisite;
  ddl.condition = condition;
  ddl.optional = false;
  if (object.kind >= Kind::kView) return report(ddl, "its definition", "", mapped);
  if (object.kind == Kind::kRange && !object.definition.ok())
    return report(ddl, "its definition", object.definition.obstacle, mapped);
  script_.ensure_schema(object.schema, mapped);
  if (object.kind != Kind::kTable) {
    ddl.statement = "CREATE " + object.type + " " + object.name + (object.is_type() ? " AS" : "") + type_body(object);
    add(ddl, mapped);
    // At once: a domain takes no more checks when an array or a composite uses it.
    for (const Part& part : object.parts) add_part(object, part, mapped, condition);
    return;
  }
  Ddl whole = ddl;
  whole.statement = table_statement(object);
  whole.table = object.table;
  whole.effect = object.partitioned ? DdlEffect::kCreateParent : DdlEffect::kCreateTable;
  add(whole, mapped);
  if (!object.definition.ok()) report(ddl, "its partitioning", object.definition.obstacle, mapped);
  for (const Column& column : object.columns) {
    if (!column.generation.ok() && !column.inherited)
      report(ddl, "the expression of column " + display_name(column.name), column.generation.obstacle, mapped);
  }
}

SqlText Creator::table_statement(const Object& table) {
  SqlText statement = (table.unlogged ? "CREATE UNLOGGED TABLE " : "CREATE TABLE ") + SqlText{table.name};
  if (!table.of_type.empty()) return statement + " OF " + table.of_type + table.definition.sql;
  if (!can_be_created_below_parent(table)) return statement + column_list(table, false) + table.definition.sql;
  below_parent_.insert(table.class_id);
  if (table.is_partition)
    return statement + " PARTITION OF " + table.parents.front().name + " " + table.parents.front().bound.sql +
           table.definition.sql;
  return statement + column_list(table, true) + " INHERITS (" + table.parents.front().name + ")";
}

// Several parents may disagree on a default, so their child is made by itself and then attached.
bool Creator::can_be_created_below_parent(const Object& table) {
  const Object* parent = table.parents.size() == 1 && table.parents.front().bound.ok() ? parent_of(table) : nullptr;
  return parent != nullptr && parent->mapped &&
         std::ranges::mismatch(parent->columns, table.columns, {}, &Column::name, &Column::name).in1 ==
             parent->columns.end();
}

const Object* Creator::parent_of(const Object& table) {
  const auto [entry, is_new] = parents_.try_emplace(table.parents.at(0).name.id);
  std::optional<Object>& parent = entry->second;
  if (is_new) parent = script_.reader.read({Catalog::kClass, entry->first});
  return parent ? &*parent : nullptr;
}

void Creator::add_part(const Object& object, const Part& part, bool mapped, DdlCondition condition) {
  if (part.kind == Part::Kind::kForeignKey && part.inherited) return;
  Ddl ddl = Script::start(DdlVerb::kCreate, object, part, {});
  if (!part.definition.ok()) {
    // A copy that came with the parent was reported there.
    const bool is_copy = part.inherited || (part.kind == Part::Kind::kDefault && was_created_below_parent(object) &&
                                            object.column(part.columns.front())->inherited);
    if (!is_copy) report(ddl, describe(part), part.definition.obstacle, mapped);
    return;
  }
  ddl.statement = addition_of(object, part);
  ddl.phase = phase_of(object, part);
  if (condition != DdlCondition::kAlways) ddl.condition = condition;
  if (part.has_index()) ddl.effect = DdlEffect::kCreateIndex;
  ddl.new_name = part.name;
  ddl.from = part.parent_index;
  add(ddl, mapped);
}

void Creator::report(Ddl ddl, const std::string& what, const std::string& obstacle, bool mapped) const {
  ddl.statement = {};
  ddl.effect = DdlEffect::kNone;
  ddl.omitted = obstacle.empty() ? what : fmt::format("{}, because of {}", what, obstacle);
  script_.add(ddl, mapped);
}

}  // namespace redogate::extract
