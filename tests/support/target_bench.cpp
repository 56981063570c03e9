#include "tests/support/target_bench.h"

#include "common/base/text.h"
#include "common/daemon/log.h"
#include "common/postgres/lsn_arithmetic.h"
#include "replicat/parallel/job_dispatcher.h"
#include "replicat/targets/kinds.h"

namespace redogate::test {

TablePointer make_table(const std::string& name, std::string_view columns, const std::vector<std::string>& names) {
  TableDefinition table{{"public", name},
                        {},
                        has(columns, "I") || has(columns, "N") ? OldRow::kKey : OldRow::kWhole,
                        static_cast<std::uint32_t>(std::hash<std::string>{}(name))};
  for (std::size_t index = 0; index < columns.size(); ++index) {
    const bool text = columns[index] == 't';
    const bool number = columns[index] == 'N';
    table.columns.push_back({.name = names[index],
                             .type = text     ? ValueType::kText
                                     : number ? ValueType::kNumeric
                                              : ValueType::kInt4,
                             .type_name = text     ? "text"
                                          : number ? "numeric"
                                                   : "int4",
                             .number = static_cast<std::uint16_t>(index + 1),
                             .key = columns[index] == 'I' || number,
                             .not_null = columns[index] == 'I' || number});
  }
  return std::make_shared<const TableDefinition>(table);
}

std::string make_image(const TableDefinition& table, const std::vector<std::string>& values) {
  ByteBuffer image;
  for (std::size_t index = 0; index < values.size(); ++index) {
    const std::string& value = values[index];
    if (value == "NULL" || value == "UNCHANGED" || value == "ABSENT") {
      put_state(image, value == "NULL"        ? ValueState::kNull
                       : value == "UNCHANGED" ? ValueState::kUnchanged
                                              : ValueState::kNotCaptured);
    } else if (table.columns[index].type == ValueType::kText) {
      put_value(image, Value::of(value));
    } else if (table.columns[index].type == ValueType::kNumeric) {
      // One digit of base 10,000; its weight and sign; the scale; the digit.
      put_value_size(image, 10);
      for (const int word : {1, 0, 0, value.ends_with(".0") ? 1 : 0, std::stoi(value)})
        image.put_big_endian(static_cast<std::int16_t>(word));
    } else {
      put_value_size(image, 4);
      image.put_big_endian(std::stoi(value));
    }
  }
  return std::string{image.view()};
}

TargetBench::TargetBench(TargetKind kind) {
  silence_standard_error();
  if (kind == TargetKind::kPostgres) database_ = Cluster::shared_target().create();
  settings_.database.login.database = database_ ? database_->conninfo() : "sqlite:target.db";
  if (kind == TargetKind::kMysql)
    settings_.database.login = {.database = mysql_.emplace().create("", "public").address(), .user = "root"};
  settings_.replicat.maps.push_back(
      {{NamePattern{"public"}, NamePattern{"*"}}, {NamePattern{"public"}, NamePattern{"*"}}});
}

std::string TargetBench::sql(const std::string& statements) {
  if (database_) return database_->sql(statements);
  if (mysql_) return MysqlDatabase{&*mysql_, "public"}.sql(statements);
  return std::string{trim(run_well(
      {{"sqlite3", "-bail", "-nullvalue", "NULL", "-newline", " ", folder_ / "target.db"}, {}, statements + ";"}))};
}

std::unique_ptr<replicat::Target> TargetBench::open() {
  auto target = replicat::open_target({local_file_system(), folder_.path()}, settings_,
                                      {"rep", "trail", Globals{}.checkpoint_table}, nullptr);
  if (!target->read_checkpoint()) target->create_checkpoint();
  return target;
}

TargetBench::Result TargetBench::apply(const std::vector<std::vector<MadeChange>>& transactions) {
  const auto target = open();
  const Csn start = target->read_checkpoint().value();
  DiscardFile discards{local_file_system(), folder_ / "discards", {}};
  Statistics statistics;
  const replicat::CollisionSwitches switches;
  replicat::Applier::Context context{settings_.replicat, switches, *target, discards, statistics, "aa"};
  context.make_dispatcher = replicat::make_job_dispatcher;
  replicat::Applier applier{context, start};
  Result result;
  try {
    std::uint64_t number = 0;
    TrailPosition position;
    for (const std::vector<MadeChange>& changes : transactions) {
      ++number;
      applier.begin({{1, start.lsn + number}, number, wall_clock()});
      for (const MadeChange& change : changes) {
        ++position.offset;
        applier.add({change.operation, change.table.get(), make_image(*change.table, change.old_values),
                     make_image(*change.table, change.new_values)},
                    change.table, position);
      }
      applier.commit(position);
    }
    applier.flush();
  } catch (const Error& error) {
    result.abend = error;
    target->roll_back();
  }
  result.transactions = target->read_checkpoint().value().lsn - start.lsn;
  result.fallbacks = applier.fallbacks();
  result.counts = statistics.sum();
  return result;
}

std::string TargetBench::take_discards() {
  std::string content = read_file(folder_ / "discards");
  std::filesystem::remove(folder_ / "discards");
  return content;
}

}  // namespace redogate::test
