#include "extract/sources/mysql/copy/table_reader.h"

#include <fmt/core.h>

#include "common/base/text.h"
#include "extract/sources/mysql/server/server_facts.h"

namespace redogate::extract::binlog {
namespace {

constexpr unsigned kDefinitionHasChanged = 1412;
constexpr unsigned kNoSuchTable = 1146;

Error altered_error(const TableName& name) {
  return {Code::kLoad, fmt::format("table {} was altered, truncated or rebuilt meanwhile", to_string(name)),
          "Run the command again."};
}

class MysqlTableReader final : public TableReader {
 public:
  MysqlTableReader(SnapshotSession& session, const Scope& scope) : session_{session}, scope_{scope} {}

  // To roll back to the savepoint lets go of the table, so that DDL need not wait for the whole copy.
  void read(const SourceTable& source, const std::string& condition, ChangeSink& sink) override {
    const std::lock_guard lock{session_.mutex};
    const TableName& name = source.definition->name;
    const auto let_go = [&] { connection_.execute("SET character_set_results = utf8mb4; ROLLBACK TO reading"); };
    connection_.execute("SAVEPOINT reading");
    try {
      copy_rows(source, condition, sink);
    } catch (const mysql::SqlError& error) {
      let_go();
      if (error.number == kDefinitionHasChanged || error.number == kNoSuchTable) throw altered_error(name);
      throw Error{Code::kSourceUnfit, fmt::format("cannot read {}: {}", to_string(name), error.cause()),
                  fmt::format("If the user lacks a right, run GRANT SELECT ON {} TO it.", mysql::backquoted(name))};
    } catch (...) {
      let_go();
      throw;
    }
    let_go();
  }

  void read_large_objects(ChangeSink& /*sink*/) override {}  // It has none.

 private:
  // Null for what is no text.
  std::vector<const CharacterSet*> sets_of(const Table& table) {
    std::string list = "0";
    for (const Column& column : table.columns)
      list += fmt::format(", charset(any_row.{})", mysql::backquoted(column.name));
    const Names names = connection_
                            .query(fmt::format("SELECT {} FROM (SELECT 1) one LEFT JOIN {} any_row ON false", list,
                                               mysql::backquoted(table.name)))
                            .at(0);
    std::vector<const CharacterSet*> sets;
    sets.reserve(table.columns.size());
    for (const Column& column : table.columns)
      sets.push_back(column.type.is_text() ? &session_.sets.named(names.at(sets.size() + 1)) : nullptr);
    return sets;
  }

  // Text comes as it is stored, since the server would put ? for what it cannot convert. A FLOAT would be rounded.
  void copy_rows(const SourceTable& source, const std::string& condition, ChangeSink& sink) {
    const Table& whole = *scope_.catalog().find(source.definition->name);
    connection_.execute(fmt::format("SELECT 1 FROM {} LIMIT 1", mysql::backquoted(whole.name)));
    if (!has_same_design(read_table(connection_, whole.name).value_or(Table{}), whole)) throw altered_error(whole.name);
    const Table table = scope_.as_captured(whole);
    const std::vector<const CharacterSet*> sets = sets_of(table);
    Names list;
    for (const Column& column : table.columns)
      list.push_back(mysql::backquoted(column.name) +
                     (column.type.kind == Kind::kFloat || column.type.kind == Kind::kDouble ? " * 1e0" : ""));
    connection_.execute("SET character_set_results = NULL");
    const std::string query = fmt::format("SELECT {} FROM {} WHERE {}", join(list, ", "), mysql::backquoted(table.name),
                                          condition.empty() ? "true" : condition);
    connection_.for_each_row(query, [&](std::span<const Value> values) {
      image_.reset(kMiB);
      for (std::size_t place = 0; place < values.size(); ++place) put(table, place, values[place], sets[place]);
      sink.append({.table = source.definition.get(), .new_image = image_.view()}, source.definition);
    });
  }

  void put(const Table& table, std::size_t place, Value value, const CharacterSet* set) {
    if (!value.present()) return put_value(image_, value);
    const Column& column = table.columns[place];
    if (scope_.writer().put_printed(column.type, set != nullptr ? set->to_utf8(value.bytes, room_) : value.bytes,
                                    image_))
      return;
    throw Error{Code::kTypeUnsupported,
                fmt::format("column {} of {} has a value that is not of its type", display_name(column.name),
                            to_string(table.name)),
                "Leave the column out with COLSEXCEPT, and report this."};
  }

  SnapshotSession& session_;
  mysql::Connection& connection_ = session_.connection;
  const Scope& scope_;
  ByteBuffer image_;
  std::string room_;
};

}  // namespace

std::unique_ptr<TableReader> open_table_reader(SnapshotSession& session, const Scope& scope) {
  return std::make_unique<MysqlTableReader>(session, scope);
}

}  // namespace redogate::extract::binlog
