#include "tests/fuzz/consumers.h"

#include <sqlite3.h>

#include "common/base/text.h"
#include "common/change/value_text.h"
#include "replicat/targets/kafka/connect_types.h"
#include "tests/fuzz/targets.h"

namespace redogate::fuzz {

// SQLite is the judge, since its parser is not ours.
void expect_json(Bytes text) {
  static sqlite3_stmt* const judge = [] {
    sqlite3* database = nullptr;
    sqlite3_stmt* statement = nullptr;
    sqlite3_open(":memory:", &database);
    sqlite3_prepare_v2(database, "SELECT json_valid(?)", -1, &statement, nullptr);
    return statement;
  }();
  sqlite3_bind_text(judge, 1, text.data(), static_cast<int>(text.size()), SQLITE_STATIC);
  const bool is_valid = sqlite3_step(judge) == SQLITE_ROW && sqlite3_column_int(judge, 0) == 1;
  sqlite3_reset(judge);
  if (!is_valid || text.find('\0') != Bytes::npos) expect(false, "this is JSON: " + printable(text));
}

void present_value(const ColumnDefinition& column, Bytes carried) {
  value_text(column.type, carried);
  for (const bool as_text : {true, false}) {
    const replicat::kafka::DebeziumOptions options{.decimals_are_text = as_text, .intervals_are_text = as_text};
    expect_json(connect_type_of(column, options).encode(carried));
  }
}

}  // namespace redogate::fuzz
