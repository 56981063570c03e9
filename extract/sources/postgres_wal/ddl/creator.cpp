#include "extract/sources/postgres_wal/ddl/creator.h"

#include <fmt/core.h>

#include "common/base/text.h"
#include "extract/sources/postgres_wal/ddl/privileges.h"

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
  if (type.kind == Kind::kCollation) return type.definition.sql;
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
      return alter(object, part.is_incomplete) + "ADD CONSTRAINT " + sql_name(part.name) + " " + sql +
             (part.validated ? "" : " NOT VALID");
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

Creator::Creator(Script& script) : script_{script}, definer_{script, [this](ObjectKey key) { return require(key); }} {
  for (const Difference& difference : script.differences) {
    if (difference.before) continue;
    const Object& object = difference.object();
    new_objects_[object.key] = &object;
    if (object.is_defined_by_server()) script.owed.owe(object.key, OwedRow::kObject);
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

void Creator::create_prerequisite(const ObjectName& name) {
  using enum ObjectName::Kind;
  if (name.kind != kOther && name.kind != kSchema)
    definer_.provide({name.kind == kType ? Catalog::kType : Catalog::kClass, name.id});
}

// The types and sequences of a schema that is not captured as a whole come to a target only when they are needed.
bool Creator::require(ObjectKey key) {
  const Dictionary& dictionary = script_.reader.dictionary();
  if (describe(key.first).two_key_fields || done_.contains(key)) return true;
  if (const Oid extension = script_.reader.extension_of(key)) return require({Catalog::kExtension, extension});
  if (key.first == Catalog::kNamespace) {
    script_.ensure_schema(key.second, true);
    return true;
  }
  if (key.first == Catalog::kType && dictionary.type(key.second).kind == typtype::kMultirange)
    return definer_.provide({Catalog::kType, dictionary.range_of(key.second).range});
  const auto row = key.first == Catalog::kClass ? dictionary.find_class(key.second) : std::nullopt;
  const bool is_table = row && (row->kind == relkind::kTable || row->kind == relkind::kPartitionedTable);
  if (const auto found = new_objects_.find(key); found != new_objects_.end()) {
    create(*found->second, !is_table, DdlCondition::kAlways);
    return !found->second->is_defined_by_server();
  }
  if (is_table) return true;
  const bool is_in_captured_schema = (key.first == Catalog::kType || (row && row->kind == relkind::kSequence)) &&
                                     script_.reader.relations().captures_whole_schema(dictionary.schema_name(
                                         NamedRow{dictionary.row_in(key.first, key.second)}.schema));
  const auto object = is_in_captured_schema ? std::nullopt : script_.reader.read(key);
  if (!object || object->of_extension) return true;
  create(*object, true, DdlCondition::kIfMissing);
  return !object->is_defined_by_server();
}

void Creator::provide_uses(const Difference& difference) {
  if (!difference.before || !difference.after || !difference.is_mapped() || difference.after->unused ||
      !difference.after->has_own_columns())
    return;
  for (const ObjectKey& used : difference.after->uses) {
    if (!difference.before->uses.contains(used)) definer_.provide(used);
  }
}

void Creator::create(const Difference& difference) {
  if (difference.object().unused) return;
  if (difference.is_mapped() || script_.filter.admits(Script::start(DdlVerb::kCreate, difference.object(), {}), false))
    create(difference.object(), false, DdlCondition::kAlways);
}

void Creator::create(const Object& object, bool as_prerequisite, DdlCondition condition) {
  if (object.is_defined_by_server() || !done_.insert(object.key).second || object.is_identity()) return;
  const bool mapped = object.mapped || as_prerequisite;
  if (object.kind == Kind::kSchema || object.kind == Kind::kDefaultPrivileges)
    return give_access(script_, object, mapped);

  Ddl ddl = Script::start(DdlVerb::kCreate, object, {});
  ddl.needed |= !object.mapped && as_prerequisite;
  ddl.condition = condition;
  ddl.optional = false;
  script_.ensure_schema(object.schema, mapped);
  if (script_.filter.admits(ddl, mapped)) {
    for (const ObjectKey& used : object.uses) {
      if (used != object.key) definer_.provide(used);
    }
  }
  if (object.kind == Kind::kExtension) {
    ddl.statement =
        "CREATE EXTENSION IF NOT EXISTS " + sql_name(object.name.name.schema) + object.definition.sql + " CASCADE";
    ddl.owner.clear();
    return add(ddl, mapped);
  }
  if (object.kind != Kind::kTable) {
    ddl.statement = "CREATE " + object.type + " " + object.name + (object.is_type() ? " AS" : "") + type_body(object);
    add(ddl, mapped);
    if (condition == DdlCondition::kAlways) give_access(script_, object, mapped);
    // At once: a domain takes no more checks when an array or a composite uses it.
    for (const Part& part : object.parts) add_part(object, part, mapped, condition);
    return;
  }
  Ddl whole = ddl;
  whole.statement = table_statement(object);
  whole.table = object.table;
  whole.effect = object.partitioned ? DdlEffect::kCreateParent : DdlEffect::kCreateTable;
  add(whole, mapped);
  give_access(script_, object, mapped);
  if (!object.definition.ok()) report(ddl, "its partitioning", object.definition, mapped);
  for (const Column& column : object.columns) {
    if (!column.generation.ok() && !column.inherited)
      report(ddl, "the expression of column " + display_name(column.name), column.generation, mapped);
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
  std::vector<SqlText> parents;
  parents.reserve(table.parents.size());
  for (const Parent& parent : table.parents) parents.emplace_back(parent.name);
  return statement + column_list(table, true) + " INHERITS (" + join_sql(parents) + ")";
}

// Else it is made by itself and then attached: its columns are in another order, or two parents have a default for one.
bool Creator::can_be_created_below_parent(const Object& table) {
  std::vector<std::string> inherited;
  std::set<std::string> with_expression;
  for (const Parent& link : table.parents) {
    const Object* parent = link.bound.ok() ? parent_with(link.name.id) : nullptr;
    if (parent == nullptr || !parent->mapped) return false;
    for (const Column& column : parent->columns) {
      if (&link == table.parents.data() || std::ranges::count(inherited, column.name) == 0)
        inherited.push_back(column.name);
      if (column.generated != 0 && !with_expression.insert(column.name).second) return false;
    }
    for (const Part& part : parent->parts) {
      if (part.kind == Part::Kind::kDefault && !with_expression.insert(part.name).second) return false;
    }
  }
  return !table.parents.empty() &&
         std::ranges::mismatch(inherited, table.columns, {}, {}, &Column::name).in1 == inherited.end();
}

const Object* Creator::parent_with(Oid id) {
  const auto [entry, is_new] = parents_.try_emplace(id);
  std::optional<Object>& parent = entry->second;
  if (is_new) parent = script_.reader.read({Catalog::kClass, id});
  return parent ? &*parent : nullptr;
}

bool Creator::inherits_not_null(const Object& table, const std::string& column) {
  return std::ranges::any_of(table.parents, [&](const Parent& parent) {
    const Column* above = parent_with(parent.name.id)->column_named(column);
    return above != nullptr && above->not_null;
  });
}

void Creator::add_part(const Object& object, const Part& part, bool mapped, DdlCondition condition) {
  if (part.kind == Part::Kind::kForeignKey && part.inherited) return;
  Ddl ddl = Script::start(DdlVerb::kCreate, object, part, {});
  if (!part.definition.ok()) {
    // The server copies a parent's part to its children. But a partition's index is attached to an index that is owed.
    const bool is_copy = part.inherited && !script_.owed.find({Catalog::kClass, part.parent_index.id});
    if (is_copy) return;
    if (part.definition.is_left_out) return report(ddl, describe(part), part.definition, mapped);
    if (object.is_type() && part.kind == Part::Kind::kDefault) return script_.owed.owe(object.key, OwedRow::kCode);
    return script_.owed.owe(part.key(), OwedRow::kObject, object.class_id);
  }
  ddl.statement = addition_of(object, part);
  ddl.phase = phase_of(object, part);
  if (condition != DdlCondition::kAlways) ddl.condition = condition;
  if (part.has_index()) ddl.effect = DdlEffect::kCreateIndex;
  ddl.new_name = part.name;
  ddl.from = part.parent_index;
  add(ddl, mapped);
}

// What only CREATE TABLE can say cannot be brought later. That is no loss if the table is gone by now.
void Creator::report(Ddl ddl, const std::string& what, const Derived& derived, bool mapped) const {
  if (!script_.filter.admits(ddl, mapped)) return;
  ddl.statement = {};
  ddl.effect = DdlEffect::kNone;
  ddl.omitted = derived.ok() ? what : fmt::format("{}, because of {}", what, derived.obstacle);
  ddl.is_essential =
      !derived.is_left_out && mapped && script_.owed.is_still_on_source({Catalog::kClass, ddl.table.source_id});
  script_.add(ddl, mapped);
}

}  // namespace redogate::extract
