#include "replicat/targets/mysql/bound_table.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/crc32c.h"
#include "common/base/text.h"
#include "common/change/unique_index.h"
#include "common/mysql/rights.h"
#include "replicat/targets/interface/binding.h"
#include "replicat/targets/interface/sql_dialect.h"
#include "replicat/targets/mysql/literals.h"

namespace redogate::replicat::mysql {
namespace {

std::string addition_of(const TableName& table, const ColumnDefinition& column) {
  return fmt::format("ALTER TABLE {} ADD {} {};", backquoted(table), backquoted(column.name),
                     column.mysql_type.empty() ? "..." : column.mysql_type);
}

// Nothing if the source lacks one of its columns, or it is not of whole columns.
std::optional<Columns> columns_of(const Index& index, const BoundTable& table) {
  Columns columns;
  for (const std::string& name : index.columns) {
    const auto found = std::ranges::find(table.column_names, sql_name(name));
    if (found == table.column_names.end()) return std::nullopt;
    columns.push_back(static_cast<std::uint16_t>(found - table.column_names.begin()));
  }
  return index.is_special || index.has_prefix ? std::nullopt : std::optional{columns};
}

// False if the source has not checked what one of them demands.
bool note_unique_indexes(BoundTable& table) {
  bool are_checked = true;
  for (const Index& index : table.design.indexes) {
    const std::optional<Columns> columns = index.is_unique ? columns_of(index, table) : std::nullopt;
    table.has_opaque_uniqueness |= index.is_unique && !columns;
    if (!columns) continue;
    const bool is_key = !table.key_is_unique && std::ranges::is_permutation(*columns, table.key);
    table.key_is_unique |= is_key;
    table.unique.insert(is_key ? table.unique.begin() : table.unique.end(),
                        {crc32c(sql_names(index.columns)), *columns});
    if (is_key) continue;
    UniqueIndex in_source;
    for (const std::uint16_t place : *columns) in_source.columns.push_back(table.source->columns[place].name);
    are_checked &= std::ranges::count(table.source->other_unique, digest_of(in_source)) != 0;
    table.in_other_unique.insert(table.in_other_unique.end(), columns->begin(), columns->end());
  }
  std::ranges::sort(table.in_other_unique);
  return are_checked && !table.has_opaque_uniqueness;
}

void check_has_no_triggers(Client& client, const TableName& name) {
  const TextRows triggers = client.query(fmt::format(
      "SELECT trigger_name FROM information_schema.triggers WHERE event_object_schema = {} AND event_object_table = {}",
      literal(name.schema), literal(name.table)));
  if (!triggers.empty()) {
    throw Error{Code::kTargetUnfit,
                fmt::format("target table {} has the trigger {}, which would do again what the source has done",
                            to_string(name), display_name(triggers[0][0])),
                "Drop it until the cutover. If it is meant to fire, add DBOPTIONS NOSUPPRESSTRIGGERS."};
  }
  if (Rights{client.connection()}.has("TRIGGER", name)) return;
  throw Error{Code::kTargetUnfit, fmt::format("the user cannot see whether {} has triggers", to_string(name)),
              fmt::format("Run GRANT TRIGGER ON {}.* TO the user.", backquoted(name.schema))};
}

}  // namespace

BoundTable::BoundTable(const TableDefinition& definition, Table its_design) : design{std::move(its_design)} {
  source = &definition;
  name = design.name;
  sql_name = mysql::sql_name(name);
  storage = id_of_table(name);
  key = key_columns(definition);
  locating = locating_columns(*this);
  Names names(design.columns.size());
  std::ranges::transform(design.columns, names.begin(), &Column::name);
  places = pair_columns(definition, name, names, addition_of);
  for (std::size_t place = 0; place < places.size(); ++place) {
    const bool is_assigned = definition.columns[place].converted;
    has_assigned_columns |= is_assigned;
    column_names.push_back(mysql::sql_name(column(place).name));
    if (!column(place).is_generated || !is_assigned)
      (column(place).is_generated ? computed : written).push_back(static_cast<std::uint16_t>(place));
  }
  for (std::size_t place = 0; place < names.size(); ++place) {
    if (!design.columns[place].is_generated && std::ranges::count(places, place) == 0)
      own_columns.push_back(mysql::sql_name(names[place]));
  }
  for (const ForeignKey& reference : design.foreign_keys) related.push_back(id_of_table(reference.parent));

  const bool are_checked = note_unique_indexes(*this);
  const auto is_plain = [&](std::size_t place) { return compares_exactly(column(place)) && column(place).not_null; };
  const auto is_foldable = [&](std::size_t place) {
    return is_equal_only_as_bytes(definition.columns[place]) || definition.columns[place].type == ValueType::kNumeric;
  };
  has_plain_key = key_is_unique && std::ranges::all_of(key, is_plain);
  has_one_unique_index = unique.size() == 1 && !has_opaque_uniqueness;
  is_plain_heap = key.empty() && unique.empty() && !has_opaque_uniqueness;
  is_searched_by_scan = std::ranges::none_of(design.indexes, [&](const Index& index) {
    return !index.is_special && std::ranges::any_of(locating, [&](std::size_t place) {
      return column(place).name == index.columns.front();
    });
  });
  if (key_is_unique && are_checked && std::ranges::all_of(key, is_foldable))
    reorder_policy = design.has_checks ? ReorderPolicy::kReorder : ReorderPolicy::kFold;
}

// A long value is cut, and followed by its digest, since the server gives NULL for a text that grows too long.
std::string BoundTable::exact_text(const std::string& alias, const std::string& quoted_column) const {
  const Column& stored =
      *std::ranges::find(design.columns, quoted_column, [](const Column& some) { return mysql::sql_name(some.name); });
  const Kind kind = stored.type.kind;
  std::string value = alias + selection_of(stored);
  if (kind == Kind::kBit) return value + " + 0";
  if (kind < Kind::kChar) return value;
  const bool are_bytes = kind >= Kind::kBinary && kind <= Kind::kGeometry;
  const std::string text =
      fmt::format(fmt::runtime(are_bytes ? "CONVERT({} USING binary)" : "CONVERT({} USING utf8mb4)"), value);
  const auto shown = [&](const std::string& part) {
    return are_bytes ? fmt::format("hex({})", part)
                     : fmt::format("concat('''', replace({}, '''', ''''''), '''')", part);
  };
  return fmt::format("if(length({0}) > 256, concat({1}, sha2({0}, 256)), {2})", text,
                     shown(fmt::format("left({}, 60)", text)), shown(text));
}

std::unique_ptr<BoundTable> bind_table(Client& client, const TableDefinition& source, const TableName& name) {
  std::optional<Table> design;
  try {
    design = client.describe(name);
  } catch (const Refusal& refusal) {
    throw Error{Code::kTargetUnfit, fmt::format("cannot use target table {}: {}", to_string(name), refusal.what()),
                "Map to a table, on which the user has all rights."};
  }
  if (!design) {
    throw Error{Code::kTargetTableMissing,
                fmt::format("target table {} does not exist in {}", to_string(name), client.connection().description()),
                "Create it, have INSTANTIATE do so, or correct the MAP. A name with capitals needs double quotes."};
  }
  if (design->engine != "INNODB") {
    throw Error{Code::kTargetUnfit,
                fmt::format("target table {} has the engine {}, whose rows cannot commit with the checkpoint",
                            to_string(name), design->engine),
                fmt::format("Run ALTER TABLE {} ENGINE = InnoDB.", backquoted(name))};
  }
  if (client.options().suppress_triggers) check_has_no_triggers(client, name);
  auto table = std::make_unique<BoundTable>(source, std::move(*design));
  if (!client.options().suppress_triggers) table->reorder_policy = ReorderPolicy::kKeepAllOrder;
  check_money(*table);
  return table;
}

}  // namespace redogate::replicat::mysql
