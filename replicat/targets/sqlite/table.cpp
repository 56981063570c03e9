#include "replicat/targets/sqlite/table.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/change/value_text.h"
#include "common/daemon/log.h"
#include "common/mapping/decimal.h"
#include "replicat/targets/interface/binding.h"

namespace redogate::replicat::sqlite {
namespace {

constexpr std::size_t kMostStatements = 64;
constexpr std::size_t kMostValuesInInsert = 512;

std::string add_column_statement(const TableName& table, const ColumnDefinition& column) {
  return fmt::format("ALTER TABLE {} ADD {};", enclose(table.table, '"'), column_declaration(shape_of(column)));
}

}  // namespace

Shape::Column shape_of(const ColumnDefinition& column) {
  return {column.name, std::string{declared_type_for(column.type)}};
}

std::string column_declaration(const Shape::Column& column) {
  return enclose(column.name, '"') + (column.type.empty() ? "" : " ") + column.type;
}

std::string create_statement(const std::string& table, const Shape& shape) {
  std::vector<std::string> parts;
  std::vector<std::string> key;
  parts.reserve(shape.columns.size() + 1);
  key.reserve(shape.key.size());
  for (const Shape::Column& column : shape.columns) parts.push_back(column_declaration(column));
  for (const std::string& name : shape.key) key.push_back(enclose(name, '"'));
  if (!key.empty()) parts.push_back(fmt::format("PRIMARY KEY ({})", join(key, ", ")));
  return fmt::format("CREATE TABLE {} ({})", enclose(table, '"'), join(parts, ", "));
}

Table::Table(const Database& database, const TableDefinition& definition, const TableName& mapped_name, Mode mode)
    : database_{database}, quoted_name_{enclose(mapped_name.table, '"')} {
  source = &definition;
  name = {"", mapped_name.table};
  key = key_columns(definition);
  locating_ = locating_columns(*this);
  sql_name = quoted_name_;
  if (mode == Mode::kTemporary) {
    describe_columns();
    return;
  }

  const std::string own_form = own_statement();
  Statement find = database_.prepare("SELECT sql FROM sqlite_schema WHERE type = 'table' AND name = ? COLLATE NOCASE");
  const std::string found = find.bind(name.table).next_row() ? find.text(0) : "";
  find.reset();
  check_claim(mapped_name, !found.empty());
  if (found.empty() && mode == Mode::kExisting) {
    throw Error{Code::kTargetTableMissing, fmt::format("SQLite table {} does not exist", to_string(name)),
                "Start the replicat again, which creates it."};
  }
  if (found.empty()) create();
  claim_name(mapped_name);  // Only now, so that a claim without a table means that someone has dropped it.
  describe_columns();
  key_is_unique = has_unique_key();
  is_searched_by_scan =
      !key_is_unique && database_.prepare("SELECT 1 FROM pragma_index_list(?)").bind(name.table).run() == 0;
  if (!key_is_unique && row_id_.empty()) {
    throw Error{Code::kTargetUnfit,
                fmt::format("SQLite table {} has neither the key of {} nor a rowid to find its rows by",
                            to_string(name), to_string(source->name)),
                "Give the source and the target the same primary key."};
  }

  // Someone else's table may have any constraint, and another index may be unique.
  const bool as_created = (found.empty() || found == own_form) &&
                          database_.prepare("SELECT 1 FROM pragma_index_list(?) WHERE \"unique\" AND origin <> 'pk'")
                                  .bind(name.table)
                                  .run() == 0;
  const auto is_exact = [&](std::size_t column) { return is_equal_only_as_bytes(definition.columns[column]); };
  reorder_policy = as_created && key_is_unique && std::ranges::all_of(key, is_exact) ? ReorderPolicy::kFold
                                                                                     : ReorderPolicy::kKeepOrder;
}

void Table::create() {
  try {
    database_.execute(own_statement());
  } catch (const Error& error) {
    if (error.code() != Code::kSqlFailed) throw;
    throw Error{Code::kTargetUnfit,
                fmt::format("cannot create a table for {}: {}", to_string(source->name), error.cause()),
                "Map it to another name, or leave it out with MAPEXCLUDE."};
  }
  log_info(Code::kTableCreated, fmt::format("created table {} for {}", to_string(name), to_string(source->name)));
  Statement earlier =
      database_.prepare("SELECT name, source_name FROM redogate_tables WHERE source_id = ? AND source_name <> ?");
  if (!earlier.bind(source->source_id).bind(to_string(source->name)).next_row()) return;
  note_on_earlier_rows_ =
      fmt::format("{} was {} before, and its earlier rows are in SQLite table {}, not in the new {}",
                  to_string(source->name), earlier.text(1), display_name(earlier.text(0)), to_string(name));
}

// Tables of two schemas, or with names that differ only in case, must not be mixed up in one by accident.
void Table::check_claim(const TableName& mapped_name, bool exists) {
  const std::string lower = to_lower(name.table);
  if (lower.starts_with("redogate_") && !lower.starts_with("redogate_parked_")) {
    throw Error{Code::kTargetUnfit,
                fmt::format("{} is mapped to {}, and such names are Redogate's own", to_string(source->name), lower),
                "Map it to another name."};
  }
  Statement claim = database_.prepare("SELECT mapped_name, source_name, source_id FROM redogate_tables WHERE name = ?");
  if (!claim.bind(name.table).next_row()) return;
  const bool same_name = claim.text(1) == to_string(source->name);
  const bool same_table = claim.integer(2) == source->source_id;
  if (!exists && (same_table || !same_name)) {
    throw Error{Code::kTargetTableMissing,
                fmt::format("SQLite table {}, which held the rows of {}, does not exist any more", to_string(name),
                            claim.text(1)),
                fmt::format("Restore it. To go on with an empty one, run DELETE FROM redogate_tables WHERE name = {};",
                            enclose(name.table, '\''))};
  }
  if (same_name || same_table || claim.text(0) == to_string(mapped_name)) return;
  throw Error{
      Code::kTargetUnfit,
      fmt::format("{} and {} would share the SQLite table {}", claim.text(1), to_string(source->name), to_string(name)),
      fmt::format("Give one another name, as in MAP {}, TARGET {}; or, to merge them, map both to {}.",
                  to_string(source->name), display_name(source->name.schema + '_' + name.table), claim.text(0))};
}

// It writes only what is new. VERIFY binds tables within its snapshot, and SQLite fails a reader that turns into a
// writer at once, without waiting, if another has written since.
void Table::claim_name(const TableName& mapped_name) {
  Statement same =
      database_.prepare("SELECT rowid FROM redogate_tables WHERE name = ? AND source_name = ? AND source_id = ?");
  if (same.bind(name.table).bind(to_string(source->name)).bind(source->source_id).next_row()) {
    storage = static_cast<std::uint64_t>(same.integer(0));
    return;
  }
  database_
      .prepare(
          "INSERT INTO redogate_tables VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET source_name = "
          "excluded.source_name, source_id = excluded.source_id")
      .bind(name.table)
      .bind(to_string(mapped_name))
      .bind(to_string(source->name))
      .bind(source->source_id)
      .run();
  Statement claim = database_.prepare("SELECT rowid FROM redogate_tables WHERE name = ?");
  claim.bind(name.table).next_row();
  storage = static_cast<std::uint64_t>(claim.integer(0));
}

std::string Table::own_statement() const {
  Shape shape;
  for (const ColumnDefinition& column : source->columns) {
    shape.columns.push_back(shape_of(column));
    if (column.key) shape.key.push_back(column.name);
  }
  return create_statement(name.table, shape);
}

void Table::describe_columns() {
  std::vector<std::string> names;
  std::vector<Affinity> affinities;
  std::vector<bool> generated;
  std::optional<std::string> row_id_column;
  Statement kind = database_.prepare("SELECT strict, wr FROM pragma_table_list(?)");
  kind.bind(name.table).next_row();
  Statement found = database_.prepare(
      "SELECT name, type, hidden, pk AND upper(type) = 'INTEGER' AND max(pk) OVER () = 1 FROM pragma_table_xinfo(?) "
      "ORDER BY cid");
  for (found.bind(name.table); found.next_row();) {
    names.push_back(found.text(0));
    affinities.push_back(affinity_of(found.text(1), kind.integer(0) != 0));
    if (found.integer(3) != 0) row_id_column = names.back();
    generated.push_back(found.integer(2) != 0);
  }
  const std::vector<std::size_t> places = pair_columns(*source, name, names, add_column_statement);
  for (std::size_t place = 0; place < names.size(); ++place) {
    if (!generated[place] && std::ranges::count(places, place) == 0) own_columns.push_back(enclose(names[place], '"'));
  }
  for (const std::size_t place : places) {
    if (!generated[place]) written.push_back(static_cast<std::uint16_t>(columns_.size()));
    if (generated[place] && !source->columns[columns_.size()].converted)
      computed.push_back(static_cast<std::uint16_t>(columns_.size()));
    column_names.push_back(enclose(names[place], '"'));
    columns_.push_back({enclose(names[place], '"'), affinities[place], names[place] == row_id_column});
  }
  if (kind.integer(1) != 0) return;  // WITHOUT ROWID
  for (const std::string_view alias : {"rowid", "oid", "_rowid_"}) {
    if (std::ranges::none_of(names, [&](const std::string& taken) { return equal_ignoring_case(taken, alias); }))
      row_id_ = alias;
  }
}

bool Table::has_unique_key() const {
  std::map<std::string, std::vector<std::string>> indexes;
  Statement found = database_.prepare(
      "SELECT '', name FROM pragma_table_info(?1) WHERE pk UNION ALL SELECT list.name, info.name "
      "FROM pragma_index_list(?1) list, pragma_index_info(list.name) info WHERE list.\"unique\" AND NOT list.partial");
  for (found.bind(name.table); found.next_row();) indexes[found.text(0)].push_back(enclose(found.text(1), '"'));
  std::vector<std::string> wanted;
  wanted.reserve(key.size());
  for (const std::size_t column : key) wanted.push_back(columns_[column].quoted_name);
  return std::ranges::any_of(indexes,
                             [&](const auto& index) { return std::ranges::is_permutation(index.second, wanted); });
}

// One comparison of rows, since SQLite limits the depth of a chain of ANDs.
std::string Table::match(const Columns& columns) const {
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const std::size_t column : columns) names.push_back(columns_[column].quoted_name);
  return fmt::format("({}) IS ({})", join(names, ", "), join(std::vector<std::string>(names.size(), "?"), ", "));
}

std::string Table::sql_for(Action action, const Columns& columns, std::size_t rows,
                           const std::string& row_by_id) const {
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const std::size_t column : columns) names.push_back(columns_[column].quoted_name);
  const std::string list = join(names, ", ");
  const std::string marks = join(std::vector<std::string>(names.size(), "?"), ", ");
  const std::string one_row =
      !row_by_id.empty() ? row_by_id
      : key_is_unique    ? match()
                         : fmt::format("{0} = (SELECT {0} FROM {1} WHERE {2} LIMIT 1)", row_id_, quoted_name_, match());
  // OR ABORT overrules a table's own ON CONFLICT clause, which could drop rows without a word.
  if (action == Action::kInsert)
    return fmt::format("INSERT OR ABORT INTO {} ({}) VALUES ({})", quoted_name_, list,
                       join(std::vector(rows, marks), "), ("));
  if (action == Action::kDelete) return fmt::format("DELETE FROM {} WHERE {}", quoted_name_, one_row);
  if (columns.empty()) return fmt::format("SELECT 1 FROM {} WHERE {}", quoted_name_, one_row);
  return fmt::format("UPDATE OR ABORT {} SET ({}) = ({}) WHERE {}", quoted_name_, list, marks, one_row);
}

void Table::bind(Statement& statement, const Columns& columns, Bytes image) {
  split_image(image, columns.empty() ? 0 : columns.back() + 1U, values_);
  for (const std::size_t column : columns) {
    if (columns_[column].is_row_id && !values_[column].present() && &columns != &locating_)
      throw Refusal{
          fmt::format("SQLite would make up a number for NULL in its key column {}", columns_[column].quoted_name),
          false};
    bind_value(statement, source->columns[column], columns_[column].affinity, values_[column]);
  }
}

Statement& Table::statement_for(Action action, const Columns& columns, std::size_t rows) {
  auto found = statements_.find(std::tie(action, columns, rows));
  if (found == statements_.end()) {
    if (statements_.size() >= kMostStatements) statements_.clear();
    found = statements_.try_emplace({action, columns, rows}, database_.prepare(sql_for(action, columns, rows))).first;
  }
  return found->second;
}

std::int64_t Table::run(Statement& statement, Action action, const Columns& columns, std::span<const Row> rows) {
  if (const Columns unknown = action != Action::kInsert ? unknown_in_locator(*this, rows.front().locator) : Columns{};
      !unknown.empty())
    return apply_without(unknown, action, columns, rows.front());
  if (key_may_repeat && action != Action::kInsert) refuse_several_matches(rows.front().locator);
  statement.reset();
  for (const Row& row : rows) bind(statement, columns, row.values);
  if (action != Action::kInsert) bind(statement, locating_, rows.front().locator);
  const std::int64_t touched = statement.run();
  if (computed.empty() || action == Action::kDelete || touched == 0) return touched;
  for (const Row& row : rows) compare_computed(columns, row.values);
  return touched;
}

std::int64_t Table::apply_without(const Columns& unknown, Action action, const Columns& columns, Row row) {
  const Columns known = locating_columns(*this, unknown);
  std::string condition = known.empty() ? "1" : match(known);
  std::vector<std::string> groups;
  for (const std::size_t column : unknown) {
    condition += fmt::format(" AND {} IS NOT NULL", columns_[column].quoted_name);
    groups.push_back(columns_[column].quoted_name + " COLLATE BINARY");
  }
  Statement find = database_.prepare(fmt::format("SELECT min({}) FROM {} WHERE {} GROUP BY {} LIMIT 2", row_id_,
                                                 quoted_name_, condition, join(groups, ", ")));
  bind(find, known, row.locator);
  if (!find.next_row()) return 0;
  const std::string found = fmt::format("{} = {}", row_id_, find.integer(0));
  if (find.next_row()) throw Refusal{"several rows match", false, Refusal::kSeveralRows};
  Statement write = database_.prepare(sql_for(action, columns, 1, found));
  bind(write, columns, row.values);
  const std::int64_t touched = write.run();
  if (!computed.empty() && action != Action::kDelete) compare_computed(columns, row.values);
  return touched;
}

Statement& Table::search_by(const Columns& columns) {
  if (const auto found = searches_.find(columns); found != searches_.end()) return found->second;
  if (searches_.size() >= kMostStatements) searches_.clear();
  const std::string sql = fmt::format("SELECT 1 FROM {} WHERE {} LIMIT 1", quoted_name_, match(columns));
  return searches_.try_emplace(columns, database_.prepare(sql)).first->second;
}

// The row that was just written must be there with the source's values. With no key, it is found by those that it has.
void Table::compare_computed(const Columns& columns, Bytes image) {
  split_image(image, columns_.size(), values_);
  choose_computed(*this, columns, values_, compared_);
  for (const std::uint16_t column : compared_) {
    sought_.assign(1, column);
    for (const std::uint16_t other : locating_) {
      if (values_[other].known() && !std::ranges::binary_search(computed, other)) sought_.push_back(other);
    }
    std::ranges::sort(sought_);
    const Value value = values_[column];
    Statement& statement = search_by(sought_);
    statement.reset();
    for (const std::uint16_t own : sought_)
      bind_value(statement, source->columns[own], columns_[own].affinity, values_[own]);
    if (statement.run() > 0) continue;
    throw replaced_value(
        fmt::format("column {} of SQLite table {}", display_name(source->columns[column].name), to_string(name)),
        value.present() ? value_text(source->columns[column].type, value.bytes) : "NULL");
  }
}

std::int64_t Table::apply(Action action, const Columns& columns, Row row) {
  return run(statement_for(action, columns, 1), action, columns, {&row, 1});
}

// Inserts go many to a statement, which opens the table and its indexes once.
bool Table::apply(const Step& step) {
  const Action action = step.action == Action::kExpectAbsent ? Action::kDelete : step.action;
  const bool in_bulk = action == Action::kInsert && !step.one_by_one;
  std::span left{step.rows};
  for (const std::size_t rows : {in_bulk ? kMostValuesInInsert / (step.columns.size() + 1) + 1 : 1, std::size_t{1}}) {
    if (left.size() < rows) continue;
    Statement& statement = statement_for(action, step.columns, rows);
    for (; left.size() >= rows; left = left.subspan(rows)) {
      const std::int64_t expected = step.action == Action::kExpectAbsent ? 0 : static_cast<std::int64_t>(rows);
      if (run(statement, action, step.columns, left.first(rows)) != expected) return false;
    }
  }
  return true;
}

void Table::refuse_several_matches(Bytes locator) {
  Statement statement = database_.prepare(fmt::format("SELECT 1 FROM {} WHERE {} LIMIT 2", quoted_name_, match()));
  bind(statement, locating_, locator);
  if (statement.run() > 1) throw Refusal{"several rows match", false, Refusal::kSeveralRows};
}

bool Table::is_taken(Bytes image, Bytes except) {
  Statement statement =
      database_.prepare(fmt::format("SELECT 1 FROM {0} WHERE {1} AND NOT {1}", quoted_name_, match()));
  bind(statement, locating_, image);
  bind(statement, locating_, except);
  return statement.run() > 0;
}

std::optional<std::vector<int>> Table::compare(Bytes locator, std::span<const Probe> probes) {
  std::vector<std::string> answers;
  for (const Probe& probe : probes) {
    answers.push_back(fmt::format("CASE WHEN ?{0} IS {1} THEN 0 WHEN ?{0} > {1} OR {1} IS NULL THEN 1 ELSE -1 END",
                                  answers.size() + 1, columns_[probe.column].quoted_name));
  }
  answers.emplace_back("0");
  Statement statement =
      database_.prepare(fmt::format("SELECT {} FROM {} WHERE {}", join(answers, ", "), quoted_name_, match()));
  for (const Probe& probe : probes)
    bind_value(statement, source->columns[probe.column], columns_[probe.column].affinity, probe.value);
  bind(statement, locating_, locator);
  if (!statement.next_row()) return std::nullopt;
  std::vector<int> orders(probes.size());
  for (std::size_t index = 0; index < orders.size(); ++index)
    orders[index] = static_cast<int>(statement.integer(static_cast<int>(index)));
  return orders;
}

// In exact decimals, since SQLite's own arithmetic would round.
void Table::add_difference(Bytes locator, std::uint16_t column, Value before, Value after) {
  const std::string& quoted = columns_[column].quoted_name;
  Statement read =
      database_.prepare(fmt::format("SELECT coalesce({}, 0) FROM {} WHERE {}", quoted, quoted_name_, match()));
  bind(read, locating_, locator);
  std::optional<std::string> sum = read.next_row() ? read.text(0) : "";
  read.reset();
  for (const auto& [sign, value] : {std::pair{'+', after}, {'-', before}}) {
    if (sum && value.present()) sum = compute(sign, *sum, value_text(source->columns[column].type, value.bytes));
  }
  ByteBuffer image;
  if (!sum || !put_numeric_value(*sum, image))
    throw Refusal{"USEDELTA met a value that is no number in column " + quoted, false, "22000"};
  Statement write =
      database_.prepare(fmt::format("UPDATE OR ABORT {} SET {} = ? WHERE {}", quoted_name_, quoted, match()));
  bind_value(write, {source->columns[column].name, ValueType::kNumeric}, columns_[column].affinity,
             ImageReader{image.view()}.next());
  bind(write, locating_, locator);
  write.run();
}

void Table::truncate() { database_.execute("DELETE FROM " + quoted_name_); }

Statement Table::select(const Columns& columns, std::optional<Bytes> locator) {
  std::string list;
  for (const std::size_t column : columns) list += columns_[column].quoted_name + ", ";
  Statement statement =
      database_.prepare(fmt::format("SELECT {}0 FROM {} WHERE {}", list, quoted_name_, locator ? match() : "1"));
  if (locator) bind(statement, locating_, *locator);
  return statement;
}

}  // namespace redogate::replicat::sqlite
