// The parts of a script that drop things.
#include "extract/sources/postgres_wal/ddl/named_objects.h"
#include "extract/sources/postgres_wal/ddl/owed.h"
#include "extract/sources/postgres_wal/ddl/script.h"

namespace redogate::extract {
namespace {

using Kind = Object::Kind;

std::size_t dropped_at(const Script& script, const Object& object) {
  return script.changes.last_change(object.key.first, row_key(object.key.second));
}

// In the order in which the source removed them, which has what depends on an object before it.
template <typename Wanted>
std::vector<const Object*> dropped_objects(const Script& script, Wanted wanted) {
  std::vector<const Object*> objects;
  for (const Difference& difference : script.differences) {
    if (!difference.after && wanted(difference.object())) objects.push_back(&difference.object());
  }
  std::ranges::sort(objects, {}, [&](const Object* object) { return dropped_at(script, *object); });
  return objects;
}

bool is_dropped(const Script& script, Oid table) { return !script.reader.dictionary().find_class(table); }

void drop_object(const Script& script, const Object& object, const ObjectName& name) {
  if (script.owed.is_still_missing(object.key) || object.kind == Kind::kDefaultPrivileges) return;
  Ddl ddl = Script::start(DdlVerb::kDrop, object,
                          "DROP " + (object.is_named() ? reference_to(object, name) : object.type + " " + name));
  ddl.condition = object.kind == Kind::kTable ? DdlCondition::kAlways : DdlCondition::kIfPresent;
  ddl.optional = object.kind != Kind::kTable && object.kind != Kind::kView;
  if (object.kind == Kind::kTable) ddl.effect = DdlEffect::kDropTable;
  if (object.is_partition && !object.parents.empty() && object.parents.front().bound.ok())
    ddl.new_name = object.parents.front().bound.sql.render();
  if (object.kind == Kind::kView) ddl.table.columns = object.table.columns;
  if (object.kind == Kind::kOpaque) ddl.statement += " CASCADE";  // It and its functions depend on each other.
  ddl.follows_parent =
      object.is_partition && !object.parents.empty() && is_dropped(script, object.parents.front().name.id);
  script.add(ddl, object.mapped);
}

// A check is dropped from an inheritance parent with ONLY, and from each child by its own statement, because a child
// may keep it. A partition's check can only be dropped through its parent.
void drop_part(const Script& script, const Difference& difference, const Part& part) {
  const Object& object = difference.before.value();
  if (!part.is_attachment() && script.owed.is_still_missing(part.key())) return;
  const std::string column = part.name.empty() ? "" : "ALTER " + sql_name(part.name) + " ";
  Ddl ddl = Script::start(DdlVerb::kDrop, object, part, {});
  switch (part.kind) {
    case Part::Kind::kDefault: ddl.statement = alter(object, true) + column + "DROP DEFAULT"; break;
    case Part::Kind::kIdentity: ddl.statement = alter(object) + column + "DROP IDENTITY IF EXISTS"; break;
    case Part::Kind::kIndex: ddl.statement = "DROP INDEX " + SqlText{part.index}; break;
    case Part::Kind::kCheck:
    case Part::Kind::kKey:
    case Part::Kind::kForeignKey:
      ddl.statement = alter(object, !object.partitioned) + "DROP CONSTRAINT " + sql_name(part.name);
      break;
    default: ddl.statement = "DROP " + ddl.object_type + " " + sql_name(part.name) + " ON " + object.name;
  }
  ddl.condition = DdlCondition::kIfPresent;
  ddl.follows_parent &= object.is_partition;
  if (part.has_index()) ddl.effect = DdlEffect::kDropIndex;
  ddl.old_name = part.name;
  const bool stays_unique = std::ranges::any_of(difference.parts, [&](const Paired<Part>& other) {
    return other.survives() && other.after->unique &&
           std::ranges::is_permutation(other.after->plain_key, part.plain_key);
  });
  for (ColumnDefinition& key : ddl.table.columns) key.key &= !stays_unique;
  script.add(ddl, difference.is_mapped());
}

// The parts of a dropped object go with it and need no statement, with two exceptions: a foreign key to another dropped
// table would block that table's drop, and a check of a domain, which is dropped last, may block a function's.
template <typename Wanted>
void drop_parts(const Script& script, Wanted wanted) {
  for (const Difference& difference : script.differences) {
    for (const auto& [part, after] : difference.parts) {
      if (after != nullptr || !wanted(*part) || (part->kind == Part::Kind::kForeignKey && part->inherited)) continue;
      const Object& object = difference.before.value();
      const bool blocks_a_drop = part->referenced_table != 0 &&
                                 (part->referenced_table != object.class_id || object.partitioned) &&
                                 is_dropped(script, part->referenced_table);
      if (difference.after || blocks_a_drop || (object.is_type() && !part->definition.ok()))
        drop_part(script, difference, *part);
    }
  }
}

// Ends the ties that an object no longer has: to a parent, to its OF type, to an expression, to an owning column.
void drop_ties(const Script& script, const Difference& difference, const Object& before, const Object& after) {
  for (const Parent& parent : before.parents) {
    const auto is_same = [&](const Parent& other) { return parent.is_same(other); };
    if (!parent.mapped || std::ranges::any_of(after.parents, is_same)) continue;
    Ddl ddl =
        Script::start(DdlVerb::kAlter, before,
                      before.is_partition ? "ALTER TABLE " + SqlText{parent.name} + " DETACH PARTITION " + before.name
                                          : alter(before) + "NO INHERIT " + parent.name);
    ddl.effect = DdlEffect::kDetach;
    ddl.from = parent.name;
    script.add(ddl, difference.is_mapped());
  }
  if (!before.of_type.empty() && before.of_type_id != after.of_type_id)
    script.add(Script::start(DdlVerb::kAlter, before, alter(before) + "NOT OF"), difference.is_mapped());
  for (const Paired<Column>& column : difference.columns) {
    if (!loses_expression(column)) continue;
    Ddl ddl = Script::start(DdlVerb::kAlter, before,
                            alter(before) + "ALTER " + sql_name(column.before->name) + " DROP EXPRESSION IF EXISTS");
    ddl.follows_parent = column.before->inherited;
    script.add(ddl, difference.is_mapped());
  }
  if (before.owner && !before.is_identity() && !difference.keeps_owner()) {
    Ddl ddl = Script::start(DdlVerb::kAlter, before, alter(before) + "OWNED BY NONE");
    ddl.condition = DdlCondition::kIfPresent;
    script.add(ddl, difference.is_mapped());
  }
}

bool has_type_of_dropped_table(const Script& script, const Column& column) {
  const SqlText::Piece& type = column.type.pieces().front();
  return type.form != SqlText::Form::kText && type.object.kind == ObjectName::Kind::kTable &&
         is_dropped(script, type.object.id);
}

// A dropped table takes its columns along. Only one whose type is another dropped table's row type must go first.
void drop_columns(const Script& script, const Difference& difference, const Object& object) {
  if (!object.has_own_columns() || script.owed.is_still_missing(object.key)) return;
  std::vector<const Column*> dropped;
  for (const Paired<Column>& column : difference.columns) {
    if (column.is_dropped() && (difference.after || has_type_of_dropped_table(script, *column.before)))
      dropped.push_back(column.before);
  }
  std::ranges::stable_partition(dropped, &Column::generated);  // Generated columns first: they depend on others.
  for (const Column* column : dropped) {
    const SqlText statement = object.is_type()
                                  ? alter(object) + "DROP ATTRIBUTE " + sql_name(column->name) + " CASCADE"
                                  : alter(object, !object.partitioned) + "DROP COLUMN " + sql_name(column->name);
    Ddl ddl = Script::start(DdlVerb::kAlter, object, statement, {column->number});
    if (!ddl.table.columns.empty()) ddl.effect = DdlEffect::kDropColumn;
    ddl.follows_parent = object.is_partition || !object.of_type.empty();
    script.add(ddl, difference.is_mapped());
  }
}

std::size_t first_drop_of_table_or_column(const Script& script) {
  std::size_t first = SIZE_MAX;
  for (const Difference& difference : script.differences) {
    const Object& object = difference.object();
    if (object.kind != Kind::kTable) continue;
    for (const Paired<Column>& column : difference.columns) {
      if (column.is_dropped())
        first = std::min(first, script.changes.last_change(
                                    Catalog::kAttribute,
                                    row_key(object.class_id, static_cast<std::uint16_t>(column.before->number))));
    }
    if (!difference.after) first = std::min(first, dropped_at(script, object));
  }
  return first;
}

// A collation is in use until step 3 has changed the columns. A base type takes its functions along.
bool goes_last(const Script& script, const Object& object) {
  return object.key.first == Catalog::kCollation || std::ranges::any_of(object.uses, [&](const ObjectKey& used) {
           const Difference* type = script.find(used);
           return type != nullptr && !type->after && type->object().kind == Kind::kOpaque;
         });
}

bool goes_with_its_owner(const Script& script, const Object& sequence) {
  if (!sequence.owner) return false;
  const Difference* table = script.find({Catalog::kClass, sequence.owner->table.id});
  return sequence.is_identity() ||
         (table != nullptr && (!table->after || table->after->column(sequence.owner->column) == nullptr));
}

}  // namespace

void drop_what_is_in_the_way(const Script& script) {
  const auto drop_objects = [&](auto wanted) {
    for (const Object* object : dropped_objects(script, wanted)) drop_object(script, *object, object->name);
  };
  // A function may depend on a view, a column or a table, and any of those on a function. It goes with the views unless
  // a table or a column went before it, since one of those may have needed it.
  const std::size_t first_loss = first_drop_of_table_or_column(script);
  const auto is_code = [&](const Object& object) {
    return (object.kind == Kind::kFunction || object.kind == Kind::kNamed) && !goes_last(script, object);
  };
  const auto goes_early = [&](const Object& object) {
    return object.kind == Kind::kView || (is_code(object) && dropped_at(script, object) < first_loss);
  };

  drop_parts(script, [](const Part& part) { return part.kind >= Part::Kind::kForeignKey; });
  for (const Difference& difference : script.differences) {
    if (difference.before && difference.after) drop_ties(script, difference, *difference.before, *difference.after);
  }
  drop_parts(script,
             [](const Part& part) { return part.kind < Part::Kind::kForeignKey && part.key_kind != "PRIMARY KEY"; });
  drop_objects(goes_early);
  drop_parts(script, [](const Part& part) { return part.key_kind == "PRIMARY KEY"; });  // A view may rely on one.
  for (const Difference& difference : script.differences) {
    if (difference.before) drop_columns(script, difference, *difference.before);
  }
  drop_objects(
      [&](const Object& object) { return object.kind == Kind::kTable || (is_code(object) && !goes_early(object)); });
  drop_objects(
      [&](const Object& object) { return object.kind == Kind::kSequence && !goes_with_its_owner(script, object); });
}

void drop_the_rest(const Script& script) {
  const auto is_left = [&](const Object& object) {
    return object.is_type() || object.kind == Kind::kSchema || object.kind == Kind::kExtension ||
           object.key.first == Catalog::kCollation;
  };
  for (const Object* object : dropped_objects(script, is_left)) {
    ObjectName name = script.earlier_name(*object);
    name.parked = script.parked.contains(name.id);
    drop_object(script, *object, name);
  }
}

}  // namespace redogate::extract
