// An Applier on a real target of any kind, fed with changes that a test makes up.
#pragma once

#include "replicat/apply/applier.h"
#include "tests/support/cluster.h"
#include "tests/support/mysql_server.h"

namespace redogate::test {

enum class TargetKind { kPostgres, kSqlite, kMysql };

// A table in schema public with a column for each letter: I is an integer in the key, i any other, t is text.
// N is a numeric in the key, with values such as 7 and 7.0.
TablePointer make_table(const std::string& name, std::string_view columns, const std::vector<std::string>& names);
// Values are given as text; NULL, UNCHANGED and ABSENT stand for the other states.
std::string make_image(const TableDefinition& table, const std::vector<std::string>& values);

struct MadeChange {
  Operation operation;
  TablePointer table;
  std::vector<std::string> old_values;
  std::vector<std::string> new_values;
};

class TargetBench {
 public:
  explicit TargetBench(TargetKind kind);

  Settings& settings() { return settings_; }
  std::string sql(const std::string& statements);  // As Database::sql.
  std::unique_ptr<replicat::Target> open();

  struct Result {
    std::optional<Error> abend{};
    std::uint64_t transactions = 0;  // That the target's checkpoint has moved by.
    std::uint64_t fallbacks = 0;
    Counts counts{};
  };
  Result apply(const std::vector<std::vector<MadeChange>>& transactions);
  std::string take_discards();

 private:
  ScratchFolder folder_;
  std::optional<Database> database_;
  std::optional<MysqlServer> mysql_;
  Settings settings_;
};

}  // namespace redogate::test
