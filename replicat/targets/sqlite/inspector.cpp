#include "replicat/targets/sqlite/inspector.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "common/base/text.h"
#include "common/change/numeric.h"
#include "common/daemon/supervisor.h"
#include "replicat/targets/sqlite/ddl.h"
#include "replicat/targets/sqlite/table.h"

namespace redogate::replicat::sqlite {
namespace {

template <typename Integer>
void put_integer(std::int64_t value, ByteBuffer& image) {
  put_value_size(image, sizeof(Integer));
  image.put_big_endian(static_cast<Integer>(value));
}

void put_uuid(std::string text, ByteBuffer& image) {
  std::erase(text, '-');
  std::string bytes(16, '\0');
  bool is_uuid = text.size() == 2 * bytes.size();
  for (std::size_t place = 0; is_uuid && place < bytes.size(); ++place) {
    std::uint8_t byte = 0;
    is_uuid = std::from_chars(&text[2 * place], &text[2 * place] + 2, byte, 16).ec == std::errc{};
    bytes[place] = static_cast<char>(byte);
  }
  put_value(image, is_uuid ? Value::of(bytes) : Value{});
}

// The way back from bind_value(), where that loses nothing. A numeric loses its scale, and so is not among them.
void put_stored(const Statement& found, int index, ValueType type, ByteBuffer& image) {
  using enum ValueType;
  if (!found.shown(index)) return put_state(image, ValueState::kNull);
  switch (type) {
    case kBool: return put_value(image, Value::of(Bytes{found.integer(index) != 0 ? "\1" : "\0", 1}));
    case kInt2: return put_integer<std::int16_t>(found.integer(index), image);
    case kInt4:
    case kOid: return put_integer<std::int32_t>(found.integer(index), image);
    case kInt8: return put_integer<std::int64_t>(found.integer(index), image);
    case kUuid: return put_uuid(found.text(index), image);
    case kJsonb: return put_value(image, Value::of('\1' + found.text(index)));
    case kBytea:
    case kName:
    case kText:
    case kJson:
    case kOutputText:
    case kBpchar:
    case kVarchar: return put_value(image, Value::of(found.text(index)));
    default: return put_state(image, ValueState::kNotCaptured);
  }
}

void put_row(const Statement& found, const TargetTable& table, const Columns& columns, ByteBuffer& image) {
  image.reset(kMiB);
  int index = 0;
  for (std::size_t place = 0; place < table.source->columns.size(); ++place) {
    if (std::ranges::binary_search(columns, place)) {
      put_stored(found, index++, table.source->columns[place].type, image);
    } else {
      put_state(image, ValueState::kNotCaptured);
    }
  }
}

class SqliteInspector final : public RowInspector {
 public:
  SqliteInspector(const Database& database, SqlSession& sql) : database_{database}, sql_{sql} {}

  Rows ask(const std::string& statement) override { return sql_.fetch(statement); }
  TableName normal(const TableName& name) const override { return {"", to_lower(name.table)}; }

  OwnTables own_tables() override {
    if (!has_table(database_, "redogate_loads")) database_.execute(kCreateNotesTable);
    return {"redogate_loads", "redogate_checkpoint"};
  }

  std::vector<OwnTables> tables_of_others(const TableName& /*table*/) override { return {}; }
  std::optional<Server> server() override { return std::nullopt; }
  bool may_have_committed(const Origin& /*origin*/) override { return false; }

  std::optional<Relation> relation(const TableName& name) override {
    return has_table(database_, name.table) ? std::optional{Relation{}} : std::nullopt;
  }

  bool has_object(std::string_view /*type*/, const TableName& /*name*/, const TableName& /*table*/) override {
    return false;
  }
  bool has_gap_for(const TableName& /*table*/, const std::string& /*bound*/) override { return false; }
  bool is_empty(const TableName& table) override { return first_row(table, "1").run() == 0; }

  bool all_rows_have(const TableName& table, const ColumnDefinition& column,
                     const std::optional<std::string>& value) override {
    Statement other = first_row(table, enclose(column.name, '"') + " IS NOT ?");
    bind_value(other, column, affinity_of(declared_type_for(column.type), false),
               value ? Value::of(*value) : Value{ValueState::kNull});
    return other.run() == 0;
  }

  bool holds_label(const TableName& /*type*/, const TableName& table, const std::string& column,
                   const std::string& label, bool is_nested) override {
    // Within an array or a composite, a label with quotes or backslashes has more of them.
    const auto bare = [](const std::string& text) {
      return fmt::format(R"(replace(replace({}, '\', ''), '"', ''))", text);
    };
    const std::string stored = enclose(column, '"');
    return first_row(table, is_nested ? fmt::format("instr({}, {})", bare(stored), bare("?")) : stored + " = ?")
               .bind(label)
               .run() > 0;
  }

  std::optional<std::string> read_row(TargetTable& table, Bytes locator, const Columns& columns) override {
    Statement found = static_cast<Table&>(table).select(columns, locator);
    if (!found.next_row()) return std::nullopt;
    ByteBuffer image;
    put_row(found, table, columns, image);
    return std::string{image.view()};
  }

  void scan(TargetTable& table, const Columns& columns, const std::function<bool(Bytes)>& visit) override {
    ByteBuffer image;
    for (Statement found = static_cast<Table&>(table).select(columns, std::nullopt); found.next_row();) {
      put_row(found, table, columns, image);
      supervisor::feed_watchdog();
      if (!visit(image.view())) return;
    }
  }

 private:
  Statement first_row(const TableName& table, const std::string& condition) const {
    return database_.prepare(fmt::format("SELECT 1 FROM {} WHERE {} LIMIT 1", enclose(table.table, '"'), condition));
  }

  const Database& database_;
  SqlSession& sql_;
};

}  // namespace

std::unique_ptr<RowInspector> make_inspector(const Database& database, SqlSession& sql) {
  return std::make_unique<SqliteInspector>(database, sql);
}

}  // namespace redogate::replicat::sqlite
