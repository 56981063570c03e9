#include "replicat/targets/mysql/translation.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/crc32c.h"
#include "common/base/text.h"
#include "common/mysql/schema/table_editor.h"
#include "replicat/targets/mysql/table_clauses.h"
#include "replicat/targets/mysql/types.h"

namespace redogate::replicat::mysql {
namespace {

class Translator {
 public:
  Translator(Client& client, const MappedDdl& mapped, const Table& table)
      : client_{client}, mapped_{mapped}, ddl_{mapped.source}, table_{table} {}

  Translation run() const {
    switch (ddl_.effect) {
      using enum DdlEffect;
      case kMove:
        return ddl_.object_type == "TABLE"   ? rename_table()
               : ddl_.object_type == "INDEX" ? rename_index()
                                             : kNothingToDo;
      case kAddColumn: return add_column();
      case kDropColumn: return alter(" DROP " + sql_name(column().name));
      case kRenameColumn:
        return alter(fmt::format(" RENAME COLUMN {} TO {}", sql_name(ddl_.old_name), sql_name(ddl_.new_name)));
      case kRetypeColumn: return retype_column();
      case kCreateIndex: return create_index();
      case kDropIndex: return drop_index();
      case kNone:
      case kAllowNull: return translate_clause(client_, mapped_, table_);
      case kSetUnlogged: throw Refusal{"no more of the table's changes will come", false, Refusal::kNotSupported};
      default: return kNoTranslation;
    }
  }

 private:
  const ColumnDefinition& column() const { return ddl_.table.columns.at(0); }
  Translation alter(const std::string& clause) const { return {"ALTER TABLE " + sql_name(table_.name) + clause}; }

  const Column& present(const std::string& name) const {
    if (const Column* const found = table_.column(name)) return *found;
    throw Refusal{fmt::format("{} has no column {}", to_string(table_.name), display_name(name)), false, "42703"};
  }

  Translation rename_table() const {
    if (mapped_.from == mapped_.to) return kNothingToDo;
    return {fmt::format("RENAME TABLE {} TO {}", sql_name(mapped_.from), sql_name(mapped_.to))};
  }

  // The default gives the rows their value. The source then sets its own, or drops this one.
  Translation add_column() const {
    const std::string definition =
        fmt::format("{} {} NULL", sql_name(column().name), declaration_for(client_, column()));
    if (!ddl_.value) return alter(" ADD " + definition);
    const Session session{{client_.is_mariadb(), client_.connection().version(), Dialect::kAnsiQuotes}};
    const Column added = parse_table({}, fmt::format("CREATE TABLE t ({})", definition), session).columns.at(0);
    return alter(fmt::format(" ADD {} DEFAULT {}", definition, default_for(column(), added, *ddl_.value)));
  }

  Translation retype_column() const {
    if (ddl_.old_name == "cidr" && column().type_name != "cidr")
      throw Refusal{"the column's values are written in another way now; copy the table afresh", false,
                    Refusal::kAlteredValue};
    Column changed = present(column().name);
    const std::string earlier = changed.declaration();
    changed.declared_type = declaration_for(client_, column());
    for (const Index& index : table_.indexes) {
      if (!index.has_prefix && !index.is_special && has_name(index.columns, changed.name))
        changed.declared_type = fit_for_index(changed.declared_type, index.columns.size());
    }
    // The new declaration has its own character set, or else takes the table's.
    changed.characters.clear();
    return changed.declared_type == earlier || changed.is_generated ? kNothingToDo : alter(modification_of(changed));
  }

  // An extract of MySQL puts the table's name before an index's.
  std::string own_name(const std::string& index) const {
    const std::string start = ddl_.table.name.table + "__";
    const bool is_of_mysql = !ddl_.table.columns.empty() && !column().mysql_type.empty();
    return index.substr(is_of_mysql && index.starts_with(start) ? start.size() : 0);
  }

  const Index* index_named(const std::string& name) const {
    const auto found =
        std::ranges::find_if(table_.indexes, [&](const Index& index) { return equal_ignoring_case(index.name, name); });
    return found == table_.indexes.end() ? nullptr : &*found;
  }

  bool is_primary_key() const {
    const Index* const primary = index_named(std::string{kPrimary});
    return primary != nullptr && !ddl_.table.columns.empty() && column().key &&
           std::ranges::is_permutation(primary->columns, ddl_.table.columns, equal_ignoring_case, {},
                                       &ColumnDefinition::name);
  }

  Translation create_index() const {
    const std::vector<ColumnDefinition>& columns = ddl_.table.columns;
    if (columns.empty()) return kNoTranslation;
    if (is_primary_key()) return kNothingToDo;
    const auto share = static_cast<std::uint32_t>(kCharactersOfIndex / columns.size());
    std::string clauses;
    Names parts;
    for (const ColumnDefinition& part : columns) {
      Column stored = present(part.name);
      const std::string whole =
          std::exchange(stored.declared_type, fit_for_index(stored.declared_type, columns.size()));
      const bool is_unbounded = whole != stored.declared_type;
      const bool is_long =
          is_unbounded || (stored.type.kind == Kind::kVarchar && stored.type.length > share && part.mysql_type.empty());
      // A unique index of prefixes would take different values for equal.
      if (is_unbounded && column().key) clauses += modification_of(stored) + ',';
      parts.push_back(sql_name(stored.name) + (is_long && !column().key ? fmt::format("({})", share) : ""));
    }
    const bool is_primary =
        mapped_.statement.find(" PRIMARY KEY") != std::string::npos && index_named(std::string{kPrimary}) == nullptr;
    const std::string kind =
        is_primary ? "PRIMARY KEY" : (column().key ? "UNIQUE INDEX " : "INDEX ") + sql_name(own_name(ddl_.new_name));
    Translation translation = alter(fmt::format("{} ADD {} ({})", clauses, kind, join(parts, ", ")));
    translation.is_optional = !is_primary;
    return translation;
  }

  // The server keeps an index for each foreign key, and for AUTO_INCREMENT.
  Translation drop_index() const {
    const Index* index = index_named(own_name(ddl_.old_name));
    if (index == nullptr && is_primary_key()) index = index_named(std::string{kPrimary});
    if (index == nullptr) return kNothingToDo;
    Translation translation = alter(" DROP INDEX " + sql_name(index->name));
    translation.second_try =
        fmt::format("{}, ADD INDEX {} ({})", translation.statement,
                    sql_name(parked_name(crc32c(index->name + ddl_.old_name))), sql_names(index->columns));
    return translation;
  }

  Translation rename_index() const {
    if (index_named(mapped_.from.table) == nullptr || mapped_.from.table == mapped_.to.table) return kNothingToDo;
    return alter(fmt::format(" RENAME INDEX {} TO {}", sql_name(mapped_.from.table), sql_name(mapped_.to.table)));
  }

  Client& client_;
  const MappedDdl& mapped_;
  const Ddl& ddl_;
  const Table& table_;
};

}  // namespace

Translation translate(Client& client, const MappedDdl& ddl, const Table& table) {
  return Translator{client, ddl, table}.run();
}

std::string modification_of(const Column& column) {
  return fmt::format(" MODIFY {} {} {}{}{}", sql_name(column.name), column.declaration(),
                     column.not_null ? "NOT NULL" : "NULL", column.counts ? " AUTO_INCREMENT" : "", column.attributes);
}

}  // namespace redogate::replicat::mysql
