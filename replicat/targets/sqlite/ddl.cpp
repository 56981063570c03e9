#include "replicat/targets/sqlite/ddl.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"
#include "replicat/targets/sqlite/respelling.h"
#include "replicat/targets/sqlite/table.h"

namespace redogate::replicat::sqlite {
namespace {

constexpr DdlOutcome kApplied = DdlOutcome::applied();
constexpr DdlOutcome kNoEquivalent = DdlOutcome::skipped("SQLite has no equivalent");

// The changes of type for which the source rewrites no rows, though their text changes.
struct Respelling {
  std::string_view from;
  std::string_view to;
  std::string_view expression;
};

constexpr auto kRespellings = std::to_array<Respelling>({
    {"timestamp", "timestamptz",
     "CASE WHEN {0} LIKE '%infinity' THEN {0} WHEN {0} LIKE '% BC' THEN replace({0}, ' BC', '+00 BC') ELSE {0} || "
     "'+00' END"},
    {"timestamptz", "timestamp", "replace({0}, '+00', '')"},
    {"cidr", "inet", "replace({0}, CASE WHEN {0} LIKE '%:%' THEN '/128' ELSE '/32' END, '')"},
});

std::string sqlstate_of_message(std::string_view message) {
  const auto has = [&](std::string_view part) { return message.find(part) != std::string_view::npos; };
  return has("duplicate column") ? "42701" : has("no such column") ? "42703" : has("already") ? "42P07" : "42000";
}

// Indexes are named schema.index, since SQLite has one space for all names.
class Change {
 public:
  Change(const Database& database, const MappedDdl& mapped)
      : database_{database},
        mapped_{mapped},
        ddl_{mapped.source},
        name_{mapped.table.table},
        table_{enclose(name_, '"')} {}

  DdlOutcome run() {
    if (ddl_.effect == DdlEffect::kNone || ddl_.effect == DdlEffect::kCreateParent ||
        ddl_.effect == DdlEffect::kAttach || ddl_.effect == DdlEffect::kDetach || ddl_.effect >= DdlEffect::kRewrite)
      return kNoEquivalent;
    if (ddl_.effect == DdlEffect::kCreateTable) return create_table();
    if (ddl_.effect == DdlEffect::kMove && ddl_.object_type != "TABLE" && ddl_.object_type != "INDEX")
      return kNoEquivalent;
    if (!has_table(database_, name_)) return DdlOutcome::skipped("the table is made with its first row");
    switch (ddl_.effect) {
      case DdlEffect::kDropTable: return drop_table();
      case DdlEffect::kMove: return ddl_.object_type == "TABLE" ? rename_table() : rename_index();
      case DdlEffect::kAddColumn: return add_column();
      case DdlEffect::kDropColumn: return drop_column();
      case DdlEffect::kRenameColumn:
        return execute(fmt::format("ALTER TABLE {} RENAME {} TO {}", table_, enclose(ddl_.old_name, '"'),
                                   enclose(ddl_.new_name, '"')));
      case DdlEffect::kRetypeColumn: return retype_column();
      case DdlEffect::kCreateIndex: return create_index();
      case DdlEffect::kDropIndex: return drop_index();
      case DdlEffect::kAllowNull:
        return std::ranges::count(present_shape().key, column().name) != 0 ? drop_key() : kNoEquivalent;
      default: return respell();
    }
  }

 private:
  const ColumnDefinition& column() const { return ddl_.table.columns.at(0); }
  std::string column_name() const { return enclose(column().name, '"'); }
  DdlOutcome execute(const std::string& sql) const {
    database_.execute(sql);
    return kApplied;
  }

  DdlOutcome create_table() const {
    if (ddl_.table.columns.empty()) return kNoEquivalent;
    if (has_table(database_, name_))
      throw Refusal{fmt::format("table {} exists already", display_name(name_)), false, "42P07"};
    forget_claim(name_);
    const Table created{database_, ddl_.table, mapped_.table, Table::Mode::kCreateIfMissing};
    return kApplied;
  }

  void forget_claim(const std::string& name) const {
    database_.prepare("DELETE FROM redogate_tables WHERE name = ?").bind(name).run();
  }

  DdlOutcome drop_table() const {
    forget_claim(name_);
    return execute("DROP TABLE " + table_);
  }

  // SQLite takes a name that differs only in case for the table's own.
  DdlOutcome rename_table() const {
    const std::string& to = mapped_.to.table;
    if (!equal_ignoring_case(name_, to)) {
      database_.execute(fmt::format("ALTER TABLE {} RENAME TO {}", table_, enclose(to, '"')));
      forget_claim(to);
    }
    database_.prepare("UPDATE redogate_tables SET name = ?, mapped_name = ?, source_name = ? WHERE name = ?")
        .bind(to)
        .bind(to_string(mapped_.to))
        .bind(to_string(ddl_.to.name))
        .bind(name_)
        .run();
    return kApplied;
  }

  DdlOutcome add_column() const {
    database_.execute(fmt::format("ALTER TABLE {} ADD {}", table_, column_declaration(shape_of(column()))));
    if (!ddl_.value) return kApplied;
    Statement fill = database_.prepare(fmt::format("UPDATE {} SET {} = ?", table_, column_name()));
    bind_value(fill, column(), affinity_of(declared_type_for(column().type), false), Value::of(*ddl_.value));
    fill.run();
    return kApplied;
  }

  DdlOutcome drop_column() const {
    Statement users = database_.prepare(
        "SELECT DISTINCT list.name FROM pragma_index_list(?) list, pragma_index_info(list.name) info WHERE origin = "
        "'c' AND info.name = ? COLLATE NOCASE");
    std::string statements;
    for (users.bind(name_).bind(column().name); users.next_row();)
      statements += fmt::format("DROP INDEX {}; ", enclose(users.text(0), '"'));
    return execute(statements + fmt::format("ALTER TABLE {} DROP {}", table_, column_name()));
  }

  // A table of the operator's own keeps the types that it was given.
  DdlOutcome retype_column() const {
    for (const Respelling& known : kRespellings) {
      if (known.from != ddl_.old_name || known.to != column().type_name) continue;
      database_.execute(fmt::format("UPDATE {} SET {} = {}", table_, column_name(),
                                    fmt::format(fmt::runtime(known.expression), column_name())));
    }
    Shape shape = present_shape();
    const auto found = std::ranges::find(shape.columns, column().name, &Shape::Column::name);
    if (found == shape.columns.end() || found->type == declared_type_for(column().type) || !is_as_created(shape))
      return DdlOutcome::not_needed();
    found->type = declared_type_for(column().type);
    return rebuild(shape);
  }

  bool is_declared_key() const {
    std::vector<std::string> names;
    names.reserve(ddl_.table.columns.size());
    for (const ColumnDefinition& part : ddl_.table.columns) names.push_back(part.name);
    return !names.empty() && column().key && std::ranges::is_permutation(names, present_shape().key);
  }

  DdlOutcome create_index() const {
    if (ddl_.table.columns.empty()) return kNoEquivalent;
    if (is_declared_key()) return DdlOutcome::not_needed();
    std::vector<std::string> names;
    names.reserve(ddl_.table.columns.size());
    for (const ColumnDefinition& part : ddl_.table.columns) names.push_back(enclose(part.name, '"'));
    return execute(fmt::format("CREATE {}INDEX {} ON {} ({})", column().key ? "UNIQUE " : "",
                               quoted_index_name(ddl_.table.name.schema, ddl_.new_name), table_, join(names, ", ")));
  }

  // Its table may have changed schemas since. Empty if there is none.
  std::string find_index(const std::string& source_name) const {
    Statement indexes = database_.prepare("SELECT name FROM pragma_index_list(?) WHERE origin = 'c'");
    for (indexes.bind(name_); indexes.next_row();) {
      if (std::string name = indexes.text(0); name == source_name || name.ends_with('.' + source_name)) return name;
    }
    return "";
  }

  DdlOutcome drop_index() const {
    const std::string index = find_index(ddl_.old_name);
    if (!index.empty()) database_.execute("DROP INDEX " + enclose(index, '"'));
    return is_declared_key() ? drop_key()
           : index.empty()   ? DdlOutcome::skipped("the target lacks the object")
                             : kApplied;
  }

  DdlOutcome drop_key() const {
    Shape shape = present_shape();
    if (!is_as_created(shape))
      throw Refusal{"SQLite cannot drop a primary key, and this table is not of the replicat's making", false,
                    Refusal::kNotSupported};
    shape.key.clear();
    return rebuild(shape);
  }

  // The index of a table that was in this schema before may have the name.
  std::string quoted_index_name(std::string schema, const std::string& index) const {
    Statement taken =
        database_.prepare("SELECT 1 FROM sqlite_schema WHERE name = ? COLLATE NOCASE AND tbl_name <> ? COLLATE NOCASE");
    while (taken.bind(fmt::format("{}.{}", schema, index)).bind(name_).run() > 0) schema += '_';
    return enclose(schema + '.' + index, '"');
  }

  DdlOutcome rename_index() const {
    const std::string index = find_index(mapped_.from.table);
    Statement found = database_.prepare("SELECT sql FROM sqlite_schema WHERE type = 'index' AND name = ?");
    std::string sql = found.bind(index).next_row() ? found.text(0) : "";
    found.reset();
    const std::string old_name = enclose(index, '"');
    if (sql.find(old_name) == std::string::npos) return DdlOutcome::skipped("the target lacks the object");
    sql.replace(sql.find(old_name), old_name.size(), quoted_index_name(ddl_.to.name.schema, mapped_.to.table));
    return execute(fmt::format("DROP INDEX {}; {}", old_name, sql));
  }

  DdlOutcome respell() const {
    respell_column(database_, name_, ddl_);
    return kApplied;
  }

  Shape present_shape() const {
    Shape shape;
    Statement columns = database_.prepare("SELECT name, type, pk FROM pragma_table_info(?)");
    for (columns.bind(name_); columns.next_row();) {
      shape.columns.push_back({columns.text(0), columns.text(1)});
      if (columns.integer(2) != 0) shape.key.push_back(columns.text(0));
    }
    return shape;
  }

  bool is_as_created(const Shape& shape) const {
    Statement found =
        database_.prepare("SELECT 1 FROM sqlite_schema WHERE name = ? COLLATE NOCASE AND sql = ? COLLATE NOCASE");
    return found.bind(name_).bind(create_statement(name_, shape)).run() > 0;
  }

  // By way of a copy, since renaming the table would take the views that use it along.
  DdlOutcome rebuild(const Shape& shape) const {
    std::string extras;
    Statement found = database_.prepare(
        "SELECT sql FROM sqlite_schema WHERE tbl_name = ? COLLATE NOCASE AND type <> 'table' AND sql NOT NULL");
    for (found.bind(name_); found.next_row();) extras += found.text(0) + "; ";
    return execute(
        fmt::format("CREATE TABLE redogate_copy AS SELECT * FROM {0}; DROP TABLE {0}; {1}; "
                    "INSERT INTO {0} SELECT * FROM redogate_copy; DROP TABLE redogate_copy; {2}",
                    table_, create_statement(name_, shape), extras));
  }

  const Database& database_;
  const MappedDdl& mapped_;
  const Ddl& ddl_;
  std::string name_;
  std::string table_;  // Quoted.
};

}  // namespace

bool has_table(const Database& database, const std::string& name) {
  return database.prepare("SELECT 1 FROM sqlite_schema WHERE type = 'table' AND name = ? COLLATE NOCASE")
             .bind(name)
             .run() > 0;
}

DdlOutcome run_ddl(const Database& database, const MappedDdl& ddl) {
  const auto undo = [&] { database.execute("ROLLBACK TO ddl; RELEASE ddl"); };
  database.execute("SAVEPOINT ddl");
  try {
    const DdlOutcome outcome = Change{database, ddl}.run();
    database.execute("RELEASE ddl");
    return outcome;
  } catch (const Refusal&) {
    undo();
    throw;
  } catch (const Error& error) {
    if (error.code() != Code::kSqlFailed && error.code() != Code::kTargetUnfit) throw;
    undo();
    throw Refusal{std::string{error.cause()}, false, sqlstate_of_message(error.cause())};
  }
}

}  // namespace redogate::replicat::sqlite
