// The part of a script that gives things their new names. One whose name another wants is parked first.
#include "common/base/text.h"
#include "extract/sources/postgres_wal/ddl/named_objects.h"
#include "extract/sources/postgres_wal/ddl/owed.h"
#include "extract/sources/postgres_wal/ddl/script.h"
#include "extract/sources/postgres_wal/dictionary/type_resolver.h"

namespace redogate::extract {
namespace {

using Kind = Object::Kind;

struct Move {
  Ddl ddl;  // With `from` and `to`.
  bool mapped;
  bool with_table = false;  // An index or an owned sequence changes its schema when its table does.
};

void write_move(const Script& script, const Move& move, const ObjectName& from, const ObjectName& to) {
  Ddl ddl = move.ddl;
  ddl.from = from;
  ddl.to = to;
  ddl.statement = move_statement(ddl.object_type, from.current(from.name), to.current(to.name), to.id);
  if (!ddl.statement.empty()) script.add(ddl, move.mapped);
}

// First parks each object whose name is `wanted`, then gives all their new names. One that is to be dropped stays
// parked.
void write_moves(Script& script, std::vector<Move>& moves, const std::set<TableName>& wanted) {
  for (Move& move : moves) {
    ObjectName& from = move.ddl.from;
    const bool is_dropped = move.ddl.to.id == 0;
    if (!wanted.contains(from.name) && !(move.with_table && from.name.schema != move.ddl.to.name.schema)) continue;
    ObjectName parked = from;
    parked.parked = true;
    write_move(script, move, from, parked);
    from = parked;
    if (is_dropped) script.parked.insert(from.id);
  }
  std::ranges::stable_partition(moves, [](const Move& move) { return !move.with_table; });
  for (Move& move : moves) {
    if (move.ddl.to.id == 0) continue;
    if (move.with_table) {
      move.ddl.from.name.schema = move.ddl.to.name.schema;
      move.ddl.from.parked_schema = 0;
    }
    write_move(script, move, move.ddl.from, move.ddl.to);
  }
}

Move move_of(const Difference& difference, const ObjectName& from) {
  const Object& object = difference.object();
  Move move{Script::start(DdlVerb::kRename, object, {}), difference.is_mapped(), difference.keeps_owner()};
  move.ddl.object = from.name;
  move.ddl.effect = DdlEffect::kMove;
  move.ddl.condition = object.kind == Kind::kTable ? DdlCondition::kAlways : DdlCondition::kIfPresent;
  move.ddl.from = from;
  const bool holds_rows = object.kind == Kind::kTable || object.kind == Kind::kSchema;
  move.ddl.brings_uncaptured_rows = holds_rows && object.mapped && !difference.before.value().mapped;
  if (difference.after) move.ddl.to = object.name;
  return move;
}

void rename_schemas(Script& script) {
  std::vector<Move> moves;
  std::set<TableName> wanted;
  for (const Difference& difference : script.differences) {
    if (difference.object().kind != Kind::kSchema) continue;
    if (difference.survives() && difference.before->name == difference.after->name) continue;
    if (difference.after) wanted.insert(difference.after->name.name);
    if (difference.before) moves.push_back(move_of(difference, difference.before->name));
  }
  write_moves(script, moves, wanted);
  for (const Difference& difference : script.differences) {
    const Object& schema = difference.object();
    if (schema.kind != Kind::kSchema || difference.before) continue;
    Ddl ddl = Script::start(DdlVerb::kCreate, schema, "CREATE SCHEMA " + SqlText{schema.name});
    ddl.condition = DdlCondition::kIfMissing;
    script.add(ddl, schema.mapped);
  }
}

void add_index_moves(const Script& script, const Difference& difference, std::vector<Move>& moves) {
  for (const Paired<Part>& part : difference.parts) {
    if (!part.survives() || !part.after->has_index() || part.before->name == part.after->name) continue;
    const ObjectName table = script.earlier_name(difference.before.value());
    const ObjectName from{.kind = ObjectName::Kind::kOther,
                          .name = {table.name.schema, part.before->name},
                          .id = part.after->index.id,
                          .parked_schema = table.parked_schema};
    Move& move = moves.emplace_back(move_of(difference, from));
    move.ddl.object_type = "INDEX";
    move.ddl.condition = DdlCondition::kIfPresent;
    move.ddl.to = part.after->index;
    move.with_table = true;
  }
}

void rename_objects(Script& script) {
  std::vector<Move> moves;
  std::set<TableName> wanted;
  for (const Difference& difference : script.differences) {
    const Object& object = difference.object();
    if (object.kind == Kind::kSchema || object.is_named() ||
        (difference.before && script.owed.is_still_missing(object.key)))
      continue;
    if (!difference.before) wanted.insert(object.name.name);
    if (!difference.before || (!difference.after && !object.is_type())) continue;
    add_index_moves(script, difference, moves);
    const Object& before = *difference.before;
    const bool same_schema = before.schema == object.schema || difference.keeps_owner();
    if (difference.after && same_schema && before.name.name.table == object.name.name.table) continue;
    if (!same_schema) script.ensure_schema(object.schema, difference.is_mapped() && !object.unused);
    moves.push_back(move_of(difference, script.earlier_name(before)));
  }
  for (const Move& move : moves) wanted.insert(move.ddl.to.name);
  write_moves(script, moves, wanted);
}

struct Rename {
  std::string from;
  std::string to;
  std::uint32_t id;
};

// Renames columns, constraints or labels within one object, parking those whose names are wanted.
template <typename Write>
void rename_in_turn(std::vector<Rename> renames, Write write) {
  std::erase_if(renames, [](const Rename& rename) { return rename.from == rename.to; });
  for (Rename& rename : renames) {
    if (std::ranges::count(renames, rename.from, &Rename::to) == 0) continue;
    write({rename.from, parked_name(rename.id), rename.id});
    rename.from = parked_name(rename.id);
  }
  for (const Rename& rename : renames) write(rename);
}

void rename_columns(const Script& script, const Difference& difference, const Object& object) {
  std::vector<Rename> renames;
  for (const Paired<Column>& column : difference.columns) {
    if (column.survives())
      renames.push_back({column.before->name, column.after->name, static_cast<std::uint32_t>(column.after->number)});
  }
  rename_in_turn(renames, [&](const Rename& rename) {
    const auto number = static_cast<std::int16_t>(rename.id);
    const std::string names = sql_name(rename.from) + " TO " + sql_name(rename.to);
    Ddl ddl = Script::start(
        DdlVerb::kAlter, object,
        alter(object) + (object.is_type() ? "RENAME ATTRIBUTE " + names + " CASCADE" : "RENAME COLUMN " + names),
        {number});
    if (!ddl.table.columns.empty()) ddl.effect = DdlEffect::kRenameColumn;
    ddl.old_name = rename.from;
    ddl.new_name = rename.to;
    ddl.follows_parent = object.column(number)->inherited;
    script.add(ddl, difference.is_mapped());
  });
}

void rename_constraints(const Script& script, const Difference& difference, const Object& object) {
  std::vector<Rename> renames;
  for (const Paired<Part>& part : difference.parts) {
    const bool is_constraint =
        part.survives() && (part.after->kind == Part::Kind::kCheck || part.after->kind == Part::Kind::kForeignKey);
    if (is_constraint) renames.push_back({part.before->name, part.after->name, part.after->id});
  }
  rename_in_turn(renames, [&](const Rename& rename) {
    Ddl ddl =
        Script::start(DdlVerb::kAlter, object, *std::ranges::find(object.parts, rename.id, &Part::id),
                      alter(object) + "RENAME CONSTRAINT " + sql_name(rename.from) + " TO " + sql_name(rename.to));
    ddl.condition = DdlCondition::kIfPresent;
    script.add(ddl, difference.is_mapped());
  });
}

std::vector<Rename> label_renames(const Object& before, const Object& after) {
  const std::map<Oid, std::string> earlier{before.labels.begin(), before.labels.end()};
  std::vector<Rename> renames;
  for (const auto& [id, label] : after.labels) {
    if (const auto found = earlier.find(id); found != earlier.end()) renames.push_back({found->second, label, id});
  }
  return renames;
}

char fate_of(const Paired<Column>& field) {
  if (field.survives()) return '=';
  return field.is_dropped() ? '-' : '+';
}

// Tells targets that keep composites as text which fields were kept, dropped and added. A target finds its way through
// a value by the type as it is now. So an outer type is corrected before a type inside it, and all before any enum
// label. A table's row type counts as a composite, but not a partition's: searching for the uses of each takes too
// long.
void respell_fields(const Script& script) {
  const Dictionary& dictionary = script.reader.dictionary();
  TypeResolver types{dictionary};
  std::multimap<int, std::pair<Object, std::string>, std::greater<>> by_depth;
  for (const Difference& difference : script.differences) {
    if (!difference.survives() || difference.object().kind == Kind::kView) continue;
    std::string fates;
    for (const Paired<Column>& column : difference.columns) fates += fate_of(column);
    const auto table = dictionary.find_class(difference.object().class_id);
    if (!table || table->row_type == 0 || table->is_partition || fates.find_first_not_of('=') == std::string::npos)
      continue;
    const StoredTypePointer stored = types.stored_type(table->row_type);
    Object type = difference.object();
    type.key = {Catalog::kType, table->row_type};
    type.type = "TYPE";
    by_depth.insert({stored ? stored->depth : 0, {std::move(type), std::move(fates)}});
  }
  for (const auto& [depth, change] : by_depth) script.respell(change.first, change.second, std::nullopt);
}

}  // namespace

void apply_renames(Script& script) {
  rename_schemas(script);
  rename_objects(script);
  rename_named_objects(script);
  for (const Difference& difference : script.differences) {
    if (!difference.survives() || script.owed.is_still_missing(difference.object().key)) continue;
    rename_columns(script, difference, difference.object());
    rename_constraints(script, difference, difference.object());
  }
  respell_fields(script);
  for (const Difference& difference : script.differences) {
    if (!difference.before || !difference.after) continue;
    const Object& type = *difference.after;
    rename_in_turn(label_renames(*difference.before, type), [&](const Rename& rename) {
      script.add(
          Script::start(DdlVerb::kAlter, type,
                        alter(type) + "RENAME VALUE " + enclose(rename.from, '\'') + " TO " + enclose(rename.to, '\'')),
          difference.is_mapped());
      script.respell(type, rename.from, rename.to);
    });
  }
}

}  // namespace redogate::extract
