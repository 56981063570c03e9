#include "extract/sources/postgres_wal/undo/guards.h"

#include <fmt/core.h>

#include "common/base/random_id.h"
#include "common/base/text.h"
#include "common/postgres/tables.h"
#include "extract/sources/postgres_wal/dictionary/ddl_rows.h"

namespace redogate::extract {
namespace {

std::string rows_of_table(const Dictionary& dictionary, Oid oid) {
  const ClassRow table = dictionary.find_class(oid).value();
  return (table.kind == relkind::kPartitionedTable ? "" : "ONLY ") + postgres::quoted_name(dictionary.name_of(table));
}

void silence_triggers(const Dictionary& dictionary, Oid table, Guards& guards) {
  for (const Catalog catalog : {Catalog::kTrigger, Catalog::kRule}) {
    const bool is_trigger = catalog == Catalog::kTrigger;
    for (const Bytes row : dictionary.rows_of<Bytes>(table, catalog)) {
      const Bytes mode = field_of(catalog, row, is_trigger ? "tgenabled" : "ev_enabled").bytes;
      const AttachmentRow found{row};
      if ((mode != "A" && mode != "R") || found.oid < kFirstUserOid) continue;
      const std::string alter = "ALTER TABLE " + rows_of_table(dictionary, table);
      const std::string object = fmt::format("{} {}", is_trigger ? "TRIGGER" : "RULE", enclose(found.name, '"'));
      guards.before += fmt::format("{} DISABLE {};\n", alter, object);
      guards.after += fmt::format("{} ENABLE {} {};\n", alter, mode == "A" ? "ALWAYS" : "REPLICA", object);
    }
  }
}

void unlock_identities(const Dictionary& dictionary, Oid table, const TableUse& use, Guards& guards) {
  for (const AttributeRow& column : dictionary.columns_of(table)) {
    if (column.identity != 'a' || !use.assigned.contains(static_cast<std::uint16_t>(column.number))) continue;
    const std::string alter = fmt::format("ALTER TABLE {} ALTER {} SET GENERATED", rows_of_table(dictionary, table),
                                          enclose(column.name, '"'));
    guards.before += alter + " BY DEFAULT;\n";
    guards.after += alter + " ALWAYS;\n";
  }
}

// Only building such an index anew checks it for all its kinds.
void check_deferrable_indexes(const Dictionary& dictionary, Oid table, Guards& guards) {
  for (const IndexRow& index : dictionary.rows_of<IndexRow>(table)) {
    if (index.immediate || !index.valid) continue;
    guards.after += fmt::format("REINDEX INDEX {};\n",
                                postgres::quoted_name(dictionary.name_of(dictionary.find_class(index.index).value())));
  }
}

// The lock keeps others from breaking the key before the commit, as they cannot see the script's rows yet.
// A key that is NOT VALID may have orphans already, and must only get no more.
void check_foreign_key(const Dictionary& dictionary, const ConstraintRow& key, Guards& guards) {
  const auto column = [&](Oid table, std::int16_t number) {
    return enclose(dictionary.columns_of(table).at(static_cast<std::size_t>(number) - 1).name, '"');
  };
  std::string are_present;
  std::vector<std::string> are_equal;
  for (std::size_t index = 0; index < key.columns.size(); ++index) {
    const std::string own = "c." + column(key.table, key.columns[index]);
    const bool is_period = key.over_period && index + 1 == key.columns.size();
    are_present += own + " IS NOT NULL AND ";
    are_equal.push_back(fmt::format("p.{} {} {}", column(key.referenced_table, key.referenced_columns.at(index)),
                                    is_period ? "&&" : "=", own));
  }
  const std::string children = rows_of_table(dictionary, key.table);
  const std::string parents = rows_of_table(dictionary, key.referenced_table);
  const std::string message =
      fmt::format("taking these changes back would break foreign key {} of {}", display_name(key.name),
                  to_string(dictionary.name_of(dictionary.find_class(key.table).value())));
  const std::string orphans =
      fmt::format("(SELECT pg_catalog.count(*) FROM {} c WHERE {}NOT EXISTS (SELECT FROM {} p WHERE {}))", children,
                  are_present, parents, join(are_equal, " AND "));
  std::string allowed = "0";
  if (!key.validated) {
    guards.before += as_do_block(
        fmt::format("PERFORM pg_catalog.set_config('undo.orphans_{}', {}::text, true);\n", key.oid, orphans));
    allowed = fmt::format("pg_catalog.current_setting('undo.orphans_{}')::int8", key.oid);
  }
  guards.after +=
      as_do_block(fmt::format("LOCK {}, {} IN SHARE MODE;\nIF {} > {}\n  THEN RAISE USING MESSAGE = {}; END IF;\n",
                              children, parents, orphans, allowed, enclose(message, '\'')));
}

}  // namespace

Guards guards_for(const Dictionary& dictionary, const Relations& relations, const std::map<Oid, TableUse>& tables) {
  Guards guards;
  std::map<Oid, TableUse> with_parents = tables;
  for (const auto& [table, use] : tables) {
    silence_triggers(dictionary, table, guards);
    unlock_identities(dictionary, table, use, guards);
    if (use.gains_values) check_deferrable_indexes(dictionary, table, guards);
    for (const ClassRow& parent : relations.ancestors_of(dictionary.find_class(table).value())) {
      if (parent.kind != relkind::kPartitionedTable) continue;
      with_parents[parent.oid].gains_values |= use.gains_values;
      with_parents[parent.oid].loses_values |= use.loses_values;
    }
  }
  for (const auto& [id, row] : dictionary.rows(Catalog::kConstraint)) {
    const ConstraintRow key{row};
    if (key.kind == contype::kForeignKey && key.parent == 0 && key.enforced &&
        (with_parents[key.table].gains_values || with_parents[key.referenced_table].loses_values))
      check_foreign_key(dictionary, key, guards);
  }
  return guards;
}

std::string as_do_block(std::string_view statements) {
  std::string mark = "$undo$";
  while (statements.find(mark) != std::string_view::npos) mark = fmt::format("$undo{:x}$", random_id());
  return fmt::format("DO {0} BEGIN\n{1}END {0};\n", mark, statements);
}

}  // namespace redogate::extract
