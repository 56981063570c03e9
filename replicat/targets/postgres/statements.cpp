#include "replicat/targets/postgres/statements.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"
#include "replicat/targets/interface/binding.h"
#include "replicat/targets/postgres/gate.h"
#include "replicat/targets/postgres/written_rows.h"

namespace redogate::replicat {
namespace {

constexpr std::string_view kEquals = "OPERATOR(pg_catalog.=)";

// An expression that is NULL, or else fails. SQL has no other way to raise an error than a cast that cannot be done.
std::string failure_if(std::string_view condition, std::size_t column) {
  return fmt::format("(CASE WHEN {} THEN '{}' END)::int4", condition, alteration_mark(column));
}

std::string choosing_joins(std::string_view merges, std::string_view loops) {
  return fmt::format(
      "SELECT pg_catalog.set_config('enable_mergejoin', '{}', true), pg_catalog.set_config('enable_nestloop', '{}', "
      "true)",
      merges, loops);
}

// The values may have generated columns among them. Those are not written, but compared with what the server computes.
class Builder {
 public:
  Builder(const PostgresTable& table, TableAccess::Use use, StatementKind kind, Columns from_locator,
          Columns from_values, Columns unknown)
      : table_{table},
        use_{use},
        set_{is_for_set(kind)},
        range_{kind == StatementKind::kUpdateRange || kind == StatementKind::kDeleteRange},
        locator_{std::move(from_locator)},
        values_{std::move(from_values)},
        unknown_{std::move(unknown)} {}

  PostgresStatement finish(std::string sql, bool writes_rows = false) const {
    Bracket around = table_.access.bracket(use_);
    around.enclose_in(table_.around_rows);
    if (range_) around.add(choosing_joins("on", "off"), choosing_joins("off", "on"));
    if (table_.access.is_gated(use_)) sql = through_gate(table_, sql, arguments(), writes_rows);
    return {std::move(sql), locator_, values_, use_, std::move(around)};
  }

  bool assigns() const {
    return std::ranges::any_of(values_, [&](std::size_t column) {
      return !table_.columns[column].generated && !table_.columns[column].always_identity;
    });
  }

  std::string copy() const {
    return fmt::format("COPY {} ({}) FROM STDIN (FORMAT binary)", table_.quoted_name, join(names(), ", "));
  }

  std::string insert() const {
    const std::string insert = names().empty() ? fmt::format("INSERT INTO {} AS t DEFAULT VALUES", table_.quoted_name)
                                               : insert_from(names(), new_values(), set_ ? "FROM " + arrays() : "");
    return set_ && names().size() < values_.size() ? with_set_compared(insert) : insert + returning();
  }

  // An identity column that no UPDATE may set has to match instead; if it does not, move() is the way.
  std::string update() const {
    std::vector<std::string> assignments;
    std::string condition = row_condition();
    for (std::size_t index = 0; index < values_.size(); ++index) {
      const PostgresColumn& column = table_.columns[values_[index]];
      const std::string value = parameter(locator_.size() + index);
      if (column.generated) continue;
      if (column.always_identity) {
        condition += fmt::format(" AND t.{} = {}", column.quoted_name, value);
      } else {
        assignments.push_back(fmt::format("{} = {}", column.quoted_name, value));
      }
    }
    if (assignments.empty())
      return fmt::format("SELECT {} FROM {} t{} WHERE {}", join(comparisons(), ", "), table_.sql_name, joined(","),
                         condition);
    return fmt::format("UPDATE {} t SET {}{} WHERE {}{}", table_.sql_name, join(assignments, ", "), joined(" FROM"),
                       condition, returning());
  }

  std::string move() const {
    std::vector<std::string> kept = table_.own_columns;
    for (const std::uint16_t column : table_.written) {
      if (!std::ranges::binary_search(values_, column)) kept.push_back(table_.columns[column].quoted_name);
    }
    std::vector<std::string> all_names = names();
    std::vector<std::string> all_values = new_values();
    for (const std::string& name : kept) {
      all_names.push_back(name);
      all_values.push_back("moved." + name);
    }
    return fmt::format("WITH moved AS ({} RETURNING t.*) {}{}", remove(),
                       insert_from(all_names, all_values, "FROM moved"), returning());
  }

  std::string remove() const {
    return fmt::format("DELETE FROM {} t{} WHERE {}", table_.sql_name, joined(" USING"), row_condition());
  }

  std::string is_taken() const {
    return fmt::format("SELECT FROM {} t WHERE {} AND NOT ({})", table_.sql_name, match(0), match(locator_.size()));
  }

  // Each value is cast, which tests it against its type.
  std::string test() const {
    std::vector<std::string> row;
    std::vector<std::string> faults;
    for (std::size_t index = 0; index < values_.size(); ++index) {
      const PostgresColumn& column = column_of(index);
      row.push_back(
          fmt::format("{}::{}{} AS {}", parameter(index), column.stored_type, column.collation, column.quoted_name));
      faults.push_back(fmt::format("pg_catalog.num_nulls({}) < 0", column.quoted_name));
    }
    for (const std::string& check : table_.checks) faults.push_back(fmt::format("({}) IS FALSE", check));
    return fmt::format("SELECT FROM (SELECT {} FROM {} OFFSET 0) t WHERE {}", join(row, ", "), arrays(),
                       join(faults, " OR "));
  }

 private:
  std::size_t place_of(std::size_t parameter) const {
    return parameter < locator_.size() ? locator_[parameter] : values_[parameter - locator_.size()];
  }
  const PostgresColumn& column_of(std::size_t parameter) const { return table_.columns[place_of(parameter)]; }
  std::string sent_type(std::size_t index) const {
    return column_of(index).takes_wire_form ? column_of(index).type : "text";
  }

  std::string sent_value(std::size_t index) const {
    return fmt::format("{}::{}{}", table_.access.parameter(use_, index + 1), sent_type(index), set_ ? "[]" : "");
  }

  // For a gate. All that is sent is of built-in types, whose texts give the same values back.
  std::vector<std::string> arguments() const {
    std::vector<std::string> texts(locator_.size() + values_.size());
    for (std::size_t index = 0; index < texts.size(); ++index) {
      texts[index] = fmt::format("CASE WHEN ${0}::{1}{2} IS NOT NULL THEN pg_catalog.concat(${0}) END", index + 1,
                                 sent_type(index), set_ ? "[]" : "");
    }
    return texts;
  }

  std::string parameter(std::size_t index) const {
    const PostgresColumn& column = column_of(index);
    const std::string sent = set_ ? fmt::format("v.c{}", index) : sent_value(index);
    std::string value = column.takes_wire_form ? sent : fmt::format("{}::{}", sent, column.type);
    // Unlike the input function, the cast takes neither a number nor a dash.
    if (column.type == "regclass") value = fmt::format("pg_catalog.regclassin(pg_catalog.textout({}))", sent);
    if (!column.fit.must_print_back()) return value;
    const std::string differs =
        fmt::format("pg_catalog.format('%L', {}::{}) <> pg_catalog.format('%L', {})", value, column.stored_type, sent);
    return fmt::format("(CASE WHEN {} IS NULL THEN {} END)", failure_if(differs, place_of(index)), value);
  }

  // A value of this parameter's column, in a form that has equality.
  std::string comparable(std::size_t index, const std::string& value) const {
    const PostgresColumn& column = column_of(index);
    if (column.takes_wire_form && column.type != "json") return fmt::format("{}::{}", value, column.type);
    if (column.type == "numeric") return value + "::numeric";
    return fmt::format(R"(pg_catalog.format('%L', {}::{}) COLLATE "C")", value, column.stored_type);
  }
  std::string computed(std::size_t index) const { return comparable(index, "t." + column_of(index).quoted_name); }

  std::vector<std::string> comparisons() const {
    std::vector<std::string> all;
    for (std::size_t index = locator_.size(); index < locator_.size() + values_.size(); ++index) {
      if (column_of(index).generated)
        all.push_back(
            failure_if(computed(index) + " IS DISTINCT FROM " + comparable(index, parameter(index)), place_of(index)));
    }
    return all;
  }

  std::string returning() const {
    std::vector<std::string> list = comparisons();
    if (table_.defers_keys) list.emplace(list.begin(), WrittenRows::kReturned);
    return list.empty() ? "" : " RETURNING " + join(list, ", ");
  }

  // An insert cannot return what it read, but it returns its rows in the order in which it read them.
  std::string with_set_compared(const std::string& insert) const {
    std::vector<std::string> returned;
    std::vector<std::string> selected;
    if (table_.defers_keys) {
      returned.emplace_back(WrittenRows::kReturned);
      selected.emplace_back("redogate_table, redogate_place");
    }
    for (std::size_t index = 0; index < values_.size(); ++index) {
      if (!column_of(index).generated) continue;
      returned.push_back(fmt::format("{} AS g{}", computed(index), index));
      const std::string differs = fmt::format("ARRAY(SELECT g{} FROM written) <> ARRAY(SELECT {} FROM {})", index,
                                              comparable(index, parameter(index)), arrays());
      selected.push_back(fmt::format("(SELECT {})", failure_if(differs, place_of(index))));
    }
    return fmt::format("WITH written AS ({} RETURNING {}) SELECT {}{}", insert, join(returned, ", "),
                       join(selected, ", "), table_.defers_keys ? " FROM written" : "");
  }

  // Functions in a select list yield their rows as they go; in FROM each would store them all first.
  std::string arrays() const {
    std::vector<std::string> arrays;
    arrays.reserve(locator_.size() + values_.size());
    for (std::size_t index = 0; index < locator_.size() + values_.size(); ++index) {
      arrays.push_back(fmt::format("pg_catalog.unnest({}) c{}", sent_value(index), index));
    }
    return fmt::format("(SELECT {}) v", join(arrays, ", "));
  }

  std::vector<std::string> names() const {
    std::vector<std::string> names;
    names.reserve(values_.size());
    for (const std::size_t column : values_) {
      if (!table_.columns[column].generated) names.push_back(table_.columns[column].quoted_name);
    }
    return names;
  }

  std::vector<std::string> new_values() const {
    std::vector<std::string> values;
    values.reserve(values_.size());
    for (std::size_t index = 0; index < values_.size(); ++index) {
      if (!table_.columns[values_[index]].generated) values.push_back(parameter(locator_.size() + index));
    }
    return values;
  }

  std::string insert_from(const std::vector<std::string>& names, const std::vector<std::string>& values,
                          std::string_view from) const {
    return fmt::format("INSERT INTO {} AS t ({}) OVERRIDING SYSTEM VALUE SELECT {} {}", table_.quoted_name,
                       join(names, ", "), join(values, ", "), from);
  }

  std::string match(std::size_t first_parameter) const {
    std::vector<std::string> terms;
    for (std::size_t index = 0; index < locator_.size(); ++index) {
      const PostgresColumn& column = table_.columns[locator_[index]];
      const std::string value = parameter(first_parameter + index);
      if (table_.key.empty() && !column.equal_only_if_identical) {
        // Of rows that are equal but look different, the right one must change. And json has no equality at all.
        terms.push_back(fmt::format("pg_catalog.format('%L', t.{}) = pg_catalog.format('%L', {}::{}) COLLATE \"C\"",
                                    column.quoted_name, value, column.unchecked_type));
      } else if (table_.key.empty()) {
        terms.push_back(
            fmt::format("(t.{0} {1} {2} OR t.{0} IS NULL AND {2} IS NULL)", column.quoted_name, kEquals, value));
      } else if (range_) {
        const std::string keys = "(" + sent_value(first_parameter) + ")";
        terms.push_back(
            fmt::format("t.{0} {1} {2} AND t.{0} OPERATOR(pg_catalog.>=) {3}[1] AND "
                        "t.{0} OPERATOR(pg_catalog.<=) {3}[pg_catalog.cardinality({3})]",
                        column.quoted_name, kEquals, value, keys));
      } else if (set_ && locator_[index] == table_.leading_key_column && !column.is_array()) {
        // This form can only be an index lookup for each row. With a plain equality, a table that was small when it
        // was last analyzed would be scanned against the whole set.
        terms.push_back(column.built_in ? fmt::format("t.{} {} ANY (ARRAY[{}])", column.quoted_name, kEquals, value)
                                        : fmt::format("t.{}::{} {} ANY (ARRAY[{}])", column.quoted_name, column.type,
                                                      column.equals, value));
      } else if (!column.built_in) {
        // A domain over an enum has no equality of its own.
        terms.push_back(fmt::format("t.{}::{} {} {}", column.quoted_name, column.type, column.equals, value));
      } else {
        terms.push_back(fmt::format("t.{} {} {}", column.quoted_name, kEquals, value));
      }
    }
    return terms.empty() ? "true" : join(terms, " AND ");
  }

  // Where several rows may match, one of them is picked first.
  std::string joined(std::string_view keyword) const {
    if (set_) return fmt::format("{} {}", keyword, table_.key_is_unique ? arrays() : paired_with_rows());
    if (table_.key_is_unique) return "";
    const std::string matches = fmt::format("FROM {} t WHERE {}{}", table_.sql_name, match(0), has_unknown_values());
    // The server refuses a limit that is several rows.
    std::string limit = table_.key_may_repeat ? "(SELECT 1 " + matches + ")" : "1";
    if (!unknown_.empty()) limit = fmt::format("(SELECT 1 {} GROUP BY {})", matches, digest_of_unknown());
    return fmt::format("{} (SELECT tableoid row_table, ctid row_place {} LIMIT {}) found", keyword, matches, limit);
  }
  // NULL is never out of line.
  std::string has_unknown_values() const {
    std::string terms;
    for (const std::size_t column : unknown_)
      terms += fmt::format(" AND pg_catalog.num_nulls(t.{}) = 0", table_.columns[column].quoted_name);
    return terms;
  }
  std::string digest_of_unknown() const {
    std::vector<std::string> values;
    values.reserve(unknown_.size());
    for (const std::size_t column : unknown_) values.push_back("t." + table_.columns[column].quoted_name);
    return fmt::format(R"(pg_catalog.sha256(pg_catalog.textsend(ROW({})::text))::text COLLATE "C")",
                       join(values, ", "));
  }
  std::string row_condition() const {
    if (table_.key_is_unique) return match(0);
    return fmt::format("t.tableoid = {0}.row_table AND t.ctid = {1}", set_ ? "v" : "found",
                       set_ ? "v.row_place AND v.is_wanted" : "found.row_place");
  }

  // For a table with no key: one scan, or one lookup for all that have the same indexed values, gives each member of
  // the set a row of its own. Only a hash or a merge can do a full join, and an IN that is not a join is hashed too, so
  // neither turns into a loop.
  std::string paired_with_rows() const {
    const auto row_of = [&](bool of_table, bool only_outline) {
      std::vector<std::string> values;
      for (std::size_t index = 0; index < locator_.size(); ++index) {
        const PostgresColumn& column = column_of(index);
        const std::string value =
            of_table ? "t." + column.quoted_name : parameter(index) + "::" + column.unchecked_type;
        const ValueType type = table_.source->columns[locator_[index]].type;
        const bool may_be_long = type == ValueType::kText || type == ValueType::kVarchar || type == ValueType::kBytea ||
                                 type == ValueType::kBpchar;
        if (!only_outline || column.equal_only_if_identical)
          values.push_back(only_outline && may_be_long ? "pg_catalog.octet_length(" + value + ")" : value);
      }
      return fmt::format(R"(ROW({})::text COLLATE "C")", join(values, ", "));
    };
    // The outline is cheap, and spares most rows the reading of their long values.
    const std::string stored = fmt::format(
        "SELECT t.tableoid row_table, t.ctid row_place, {} image{} FROM {} t WHERE ({} IN (SELECT outline FROM "
        "wanted)) "
        "IS TRUE{}",
        row_of(true, false), unknown_.empty() ? "" : ", " + digest_of_unknown() + " rest", table_.sql_name,
        row_of(true, true), has_unknown_values());
    // Rows that only their unknown values tell apart get no number, which shows as a miscount.
    const std::string_view number = unknown_.empty()
                                        ? "pg_catalog.row_number() OVER alike"
                                        : "CASE WHEN pg_catalog.min(rest) OVER alike = pg_catalog.max(rest) "
                                          "OVER alike THEN pg_catalog.row_number() OVER alike END";
    return fmt::format(
        R"((WITH wanted AS (SELECT *, {} image, {} outline FROM {}),
                 stored AS ({} OFFSET 0)
            SELECT * FROM (SELECT *, pg_catalog.row_number() OVER (PARTITION BY image) nth, true is_wanted FROM wanted) w
            FULL JOIN (SELECT *, {} nth FROM stored WHERE (image IN (SELECT image FROM wanted)) IS TRUE
                       WINDOW alike AS (PARTITION BY image)) s USING (image, nth) OFFSET 0) v)",
        row_of(false, false), row_of(false, true), arrays(), stored_rows(stored), number);
  }
  std::string stored_rows(const std::string& search) const {
    const auto is_indexed = [&](std::uint16_t column) { return std::ranges::binary_search(table_.indexed, column); };
    return std::ranges::any_of(locator_, is_indexed) ? through_indexes(search) : search;
  }

  // A lookup that allows for NULL reads all rows that have one, so it is kept for the values that need it.
  std::string through_indexes(const std::string& search) const {
    std::vector<std::string> values;
    std::string are_present = "true";
    std::string equal;
    std::string equal_or_null;
    for (std::size_t index = 0; index < locator_.size(); ++index) {
      if (!std::ranges::binary_search(table_.indexed, locator_[index])) continue;
      const std::string& name = column_of(index).quoted_name;
      values.push_back(fmt::format("c{}", index));
      are_present += fmt::format(" AND v.c{} IS NOT NULL", index);
      equal += fmt::format(" AND t.{} {} v.c{}", name, kEquals, index);
      equal_or_null += fmt::format(" AND (t.{0} {1} v.c{2} OR t.{0} IS NULL AND v.c{2} IS NULL)", name, kEquals, index);
    }
    return fmt::format(
        "SELECT found.* FROM (SELECT DISTINCT {0} FROM wanted) v, "
        "LATERAL ({1} AND {2}{3} UNION ALL {1} AND NOT ({2}){4} OFFSET 0) found",
        join(values, ", "), search, are_present, equal, equal_or_null);
  }

  const PostgresTable& table_;
  TableAccess::Use use_;
  bool set_;
  bool range_;
  Columns locator_;
  Columns values_;
  Columns unknown_;  // They would locate a row too, but the locator lacks them.
};

}  // namespace

std::string through_gate(const PostgresTable& table, const std::string& statement,
                         const std::vector<std::string>& arguments, bool writes_rows) {
  return writes_rows && table.defers_keys
             ? records_from_gate(table.access.owner, statement, arguments, WrittenRows::kReturnedFromGate)
             : counted_in_gate(table.access.owner, statement, arguments);
}

TableAccess::Use use_of(const PostgresTable& table, StatementKind kind, const Columns& columns) {
  using enum StatementKind;
  if (kind == kIsTaken || kind == kTestSet) return TableAccess::Use::kRead;
  const bool inserts = kind == kInsert || kind == kInsertSet || kind == kCopy;
  return inserts && !(table.own_columns.empty() && std::ranges::includes(columns, table.written))
             ? TableAccess::Use::kWriteWithDefaults
             : TableAccess::Use::kWrite;
}

bool is_for_set(StatementKind kind) {
  using enum StatementKind;
  return kind == kInsertSet || kind == kUpdateSet || kind == kDeleteSet || kind == kUpdateRange ||
         kind == kDeleteRange || kind == kTestSet;
}

PostgresStatement build_statement(const PostgresTable& table, StatementKind kind, const Columns& columns,
                                  const Columns& unknown) {
  using enum StatementKind;
  const bool inserts = kind == kInsert || kind == kInsertSet || kind == kCopy;
  const Builder builder{table,
                        use_of(table, kind, columns),
                        kind,
                        inserts || kind == kTestSet ? Columns{} : locating_columns(table, unknown),
                        kind == kIsTaken ? table.key : columns,
                        unknown};
  switch (kind) {
    case kInsert:
    case kInsertSet: return builder.finish(builder.insert(), true);
    case kCopy: return builder.finish(builder.copy());
    case kUpdate:
    case kUpdateRange:
    case kUpdateSet: return builder.finish(builder.update(), builder.assigns());
    case kMove: return builder.finish(builder.move(), true);
    case kDelete:
    case kDeleteRange:
    case kDeleteSet: return builder.finish(builder.remove());
    case kTestSet: return builder.finish(builder.test());
    case kIsTaken: break;
  }
  return builder.finish(builder.is_taken());
}

std::string alteration_mark(std::size_t column) { return fmt::format("redogate_would_alter_column({})", column + 1); }

}  // namespace redogate::replicat
