#include "replicat/targets/mysql/inspector.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/daemon/supervisor.h"
#include "replicat/targets/mysql/literals.h"
#include "replicat/targets/mysql/row_writer.h"
#include "replicat/targets/mysql/spool.h"

namespace redogate::replicat::mysql {
namespace {

class MysqlInspector final : public RowInspector {
 public:
  MysqlInspector(Client& client, SqlSession& sql) : client_{client}, sql_{sql} {}

  Rows ask(const std::string& statement) override { return sql_.fetch(statement); }

  TableName normal(const TableName& name) const override {
    const TableName full = sql_.dialect().full_name(name);
    return client_.connection().ignores_case() ? TableName{to_lower(full.schema), to_lower(full.table)} : full;
  }

  OwnTables own_tables() override {
    const CheckpointTables tables = sql_.dialect().checkpoint_tables();
    return {sql_name(tables.notes), sql_name(tables.checkpoints)};
  }

  std::vector<OwnTables> tables_of_others(const TableName& /*table*/) override {
    std::vector<OwnTables> all;
    for (const auto& row : client_.query(fmt::format("SELECT table_schema, table_name FROM information_schema.columns "
                                                     "WHERE column_name = '{}' AND table_name <> 'redogate_ahead'",
                                                     kOriginsColumn))) {
      const OwnTables found{sql_name(TableName{row[0], "redogate_loads"}), sql_name(TableName{row[0], row[1]})};
      if (found.checkpoints != own_tables().checkpoints) all.push_back(found);
    }
    return all;
  }

  // One log has all its databases, so the site is the server. A copy of a server gets another id.
  std::optional<Server> server() override {
    if (!server_) {
      server_ = {.system_id = ask_system_id(client_.connection()) + (client_.options().is_a_clone ? 1 : 0),
                 .database = "",
                 .can_be_captured = client_.query("SELECT @@log_bin").at(0).at(0) == "1"};
    }
    return server_;
  }
  bool may_have_committed(const Origin& /*origin*/) override { return false; }

  std::optional<Relation> relation(const TableName& name) override {
    return client_.show_create(name) ? std::optional{Relation{}} : std::nullopt;
  }
  bool has_object(std::string_view /*type*/, const TableName& /*name*/, const TableName& /*table*/) override {
    return false;
  }
  bool has_gap_for(const TableName& /*table*/, const std::string& /*bound*/) override { return false; }
  bool is_empty(const TableName& table) override { return !has_row(table, "true"); }

  std::vector<TablePart> parts_of(const TableName& name) override {
    using enum TablePart::Kind;
    const Table table = client_.describe(name).value_or(Table{});
    std::vector<TablePart> parts;
    parts.reserve(table.indexes.size() + table.columns.size());
    for (const Index& index : table.indexes) parts.push_back({index.is_unique ? kUnique : kIndex, index.columns});
    for (const ForeignKey& key : table.foreign_keys) parts.push_back({kForeignKey, key.columns});
    for (const Column& column : table.columns) {
      if (column.not_null) parts.push_back({kNotNull, {column.name}});
      if (column.counts || column.preset.form != Default::Form::kNone) parts.push_back({kDefault, {column.name}});
    }
    return parts;
  }

  bool all_rows_have(const TableName& table, const ColumnDefinition& column,
                     const std::optional<std::string>& value) override {
    const Table design = client_.describe(table).value();
    std::string condition = "(";
    append_match(column, *design.column(column.name), value ? Value::of(*value) : Value{ValueState::kNull}, condition);
    return !has_row(table, condition + ") IS NOT TRUE");
  }

  // Within an array or a composite, a label with quotes or backslashes has more of them.
  bool holds_label(const TableName& /*type*/, const TableName& table, const std::string& column,
                   const std::string& label, bool is_nested) override {
    const auto bare = [](const std::string& text) {
      return fmt::format(R"(replace(replace({}, '\', ''), '"', ''))", text);
    };
    return has_row(table, is_nested ? fmt::format("instr({}, {})", bare(sql_name(column)), bare(literal(label)))
                                    : sql_name(column) + " = " + literal(label));
  }

  std::optional<std::string> read_row(TargetTable& table, Bytes locator, const Columns& columns) override {
    const auto& bound = static_cast<const BoundTable&>(table);
    std::optional<std::string> row;
    read(bound, columns, RowWriter{client_}.condition_for(bound, locator) + " LIMIT 1",
         [&](Bytes image) { row = image; });
    return row;
  }

  void scan(TargetTable& table, const Columns& columns, const std::function<bool(Bytes)>& visit) override {
    Spool images;
    read(static_cast<const BoundTable&>(table), columns, "true", [&](Bytes image) { images.add(image); });
    images.for_each(visit);
  }

 private:
  bool has_row(const TableName& table, const std::string& condition) {
    const std::string start = "SELECT 1 FROM " + sql_name(table);
    return client_.execute(fmt::format("{} WHERE {} LIMIT 1", start, condition), start) > 0;
  }

  void read(const BoundTable& table, const Columns& columns, const std::string& condition,
            const std::function<void(Bytes)>& take) {
    std::string list;
    for (const std::size_t place : columns) list += selection_of(table.column(place)) + ", ";
    const std::string start = fmt::format("SELECT {}0 FROM {}", list, table.sql_name);
    ByteBuffer image;
    client_.for_each_row(start + " WHERE " + condition, start, [&](std::span<const Value> values) {
      image.reset(kMiB);
      for (std::size_t place = 0, next = 0; place < table.places.size(); ++place) {
        const bool is_read = std::ranges::binary_search(columns, place);
        put_stored(table.source->columns[place], table.column(place), is_read ? values[next++] : Value{}, image);
      }
      supervisor::feed_watchdog();
      take(image.view());
    });
  }

  Client& client_;
  SqlSession& sql_;
  std::optional<Server> server_;
};

}  // namespace

std::unique_ptr<RowInspector> make_inspector(Client& client, SqlSession& sql) {
  return std::make_unique<MysqlInspector>(client, sql);
}

}  // namespace redogate::replicat::mysql
