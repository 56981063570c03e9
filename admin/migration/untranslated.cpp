#include "admin/migration/untranslated.h"

#include <algorithm>
#include <array>

#include "common/change/definition.h"
#include "common/mysql/schema/tokens.h"

namespace redogate::admin {
namespace {

using replicat::TablePart;

constexpr std::array kKindsWithoutEqual{"VIEW",      "MATERIALIZED VIEW", "FUNCTION", "PROCEDURE",
                                        "AGGREGATE", "TRIGGER",           "RULE",     "POLICY"};

// A default, a foreign key or a check. Their records have only a statement.
std::optional<TablePart> part_in_statement(const std::string& statement) try {
  using enum TablePart::Kind;
  const std::vector<mysql::Token> tokens =
      mysql::tokens_of(statement, {.sql_mode = mysql::Dialect::kAnsiQuotes | mysql::Dialect::kNoBackslashes});
  for (mysql::Words words{tokens}; !words.done(); words.skip()) {
    mysql::Words rest = words;
    if (!rest.accept("ADD CONSTRAINT|ALTER COLUMN|ALTER")) continue;
    const std::string name = rest.name();
    if (rest.sees("SET DEFAULT|ADD GENERATED")) return TablePart{kDefault, {name}};
    if (rest.sees("CHECK|EXCLUDE")) return TablePart{kCheckOrTrigger, {}, name};
    if (rest.accept("FOREIGN KEY")) return TablePart{kForeignKey, rest.names()};
  }
  return std::nullopt;
} catch (const Malformed&) {
  return TablePart{TablePart::Kind::kCheckOrTrigger, {}, statement};
}

std::vector<TablePart> parts_made_by(const Ddl& ddl) {
  using enum TablePart::Kind;
  std::vector<TablePart> parts;
  const std::vector<ColumnDefinition>& columns = ddl.table.columns;
  if (ddl.effect == DdlEffect::kCreateTable) {
    for (const ColumnDefinition& column : columns) {
      if (column.not_null) parts.push_back({kNotNull, {column.name}});
    }
  } else if (ddl.effect == DdlEffect::kCreateIndex && !columns.empty()) {
    parts.push_back({columns.front().key ? kUnique : kIndex, {}});
    for (const ColumnDefinition& column : columns) parts.back().columns.push_back(column.name);
  } else if (ddl.effect == DdlEffect::kCreateIndex) {
    parts.push_back({kCheckOrTrigger, {}, ddl.new_name});
  } else if (auto part = part_in_statement(ddl.statement.render())) {
    parts.push_back(*part);
  }
  return parts;
}

bool serves_as(const TablePart& found, const TablePart& wanted) {
  using enum TablePart::Kind;
  const bool has_kind = found.kind == wanted.kind || (found.kind == kUnique && wanted.kind == kIndex);
  return has_kind && wanted.kind != kCheckOrTrigger &&
         std::ranges::is_permutation(found.columns, wanted.columns, equal_ignoring_case);
}

std::string describe(const TablePart& part) {
  constexpr std::array kWords{"a unique key", "an index", "a foreign key", "NOT NULL", "the default"};
  if (part.kind == TablePart::Kind::kCheckOrTrigger) return "the rule or index " + display_name(part.name);
  return fmt::format("{} on ({})", kWords.at(static_cast<std::size_t>(part.kind)), join(part.columns, ", "));
}

class Lister {
 public:
  explicit Lister(const Sides& sides) : sides_{sides}, inspector_{sides.target->expect_rows().inspector()} {}

  Findings run() {
    const bool is_postgres = sides_.source.environment().is_postgres();
    for (const Ddl& ddl : is_postgres ? sides_.source.definitions() : std::vector<Ddl>{}) {
      const Definition& definition = *ddl.definition;
      const bool is_lacking = std::ranges::count(kKindsWithoutEqual, definition.kind) != 0 ||
                              (definition.kind == "SEQUENCE" && definition.table.id == 0);
      if (is_lacking && is_asked_for(ddl)) add(label_of(definition), "has no translation");
    }
    for (const Ddl& ddl : sides_.source.schema()) {
      if (!is_asked_for(ddl)) continue;
      if (!ddl.omitted.empty() && !is_postgres)
        add(ddl.object_type + ' ' + to_string(ddl.object),
            ddl.omitted == "its definition" ? "has no translation" : "has no translation of " + ddl.omitted);
      if (ddl.omitted.empty() && ddl.is_of_table()) note_parts(ddl);
    }
    for (const auto& [table, wanted] : wanted_) compare(table, wanted);
    return std::move(findings_);
  }

 private:
  bool is_asked_for(const Ddl& ddl) const {
    if (sides_.is_excluded(ddl.object)) return false;
    if (!ddl.is_of_table())
      return sides_.options.tables.empty() && sides_.router.rule_for_schema(ddl.object.schema) != nullptr;
    return is_named(sides_.options.tables, ddl.table) && !sides_.is_excluded(ddl.table) &&
           !sides_.destinations_of(ddl.table).empty();
  }

  // All are kept, since the user has to go through them.
  void add(std::string object, std::string text) {
    const bool fails = sides_.options.is_for_cutover;
    findings_.first.push_back(
        {std::move(object), std::move(text), fails ? Finding::Weight::kFails : Finding::Weight::kPasses});
    ++(fails ? findings_.failed : findings_.passed);
  }

  void note_parts(const Ddl& ddl) {
    for (const auto& [rule, name, ancestor] : sides_.destinations_of(ddl.table)) {
      if (ancestor == 0 && !rule->rows.column_map && !rule->toggles.converts() && !sides_.is_excluded(name))
        std::ranges::move(parts_made_by(ddl), std::back_inserter(wanted_[name]));
    }
  }

  void compare(const TableName& table, const std::vector<TablePart>& wanted) {
    if (!sides_.target->tables().has_table(table)) return;
    ++findings_.compared;
    const std::string title = "TABLE " + to_string(table);
    const std::vector<TablePart> found = inspector_.parts_of(table);
    for (const TablePart& part : wanted) {
      if (std::ranges::none_of(found, [&](const TablePart& some) { return serves_as(some, part); }))
        add(title, "lacks " + describe(part));
    }
    for (const TablePart& part : found) {
      if (part.kind == TablePart::Kind::kCheckOrTrigger)
        add(title, fmt::format("has the check or trigger {}, which is not compared", display_name(part.name)));
      // MySQL may have compared them by a collation, or not at all.
      if (sides_.options.is_for_cutover && !part.query_for_orphan.empty() &&
          !inspector_.ask(part.query_for_orphan).values.empty())
        add(title, "has rows that break its foreign key " + display_name(part.name));
    }
  }

  const Sides& sides_;
  replicat::RowInspector& inspector_;
  std::map<TableName, std::vector<TablePart>> wanted_;
  Findings findings_;
};

}  // namespace

bool is_translated(const Sides& sides) {
  const replicat::DdlRunner* const runner = sides.target->ddl();
  return runner != nullptr &&
         (runner->translates() || (runner->takes_definitions() && !sides.source.environment().is_postgres()));
}

Findings list_untranslated(const Sides& sides) { return Lister{sides}.run(); }

}  // namespace redogate::admin
