#include "replicat/targets/mysql/ddl_runner.h"

#include <fmt/core.h>

#include "common/base/crc32c.h"
#include "common/daemon/log.h"
#include "common/mysql/schema/tokens.h"
#include "replicat/targets/mysql/literals.h"
#include "replicat/targets/mysql/translation.h"
#include "replicat/targets/mysql/types.h"

namespace redogate::replicat::mysql {
namespace {

constexpr unsigned kCounterNeedsIndex = 1075;
constexpr unsigned kForeignKeyNeedsIndex = 1553;

// Its bytes are written in another way. And a cascade leaves a column with ON UPDATE alone.
std::string cascade_statement(const std::string& statement, const Table& table) {
  std::string own;
  const char* end = statement.data();
  std::string_view earlier;
  for (const Token& token : tokens_of(statement, {.sql_mode = Dialect::kAnsiQuotes | Dialect::kNoBackslashes})) {
    own.append(end, token.as_written.data());
    const bool are_bytes = token.form == Token::Form::kText && earlier == "bytea";
    if (token.as_written != "bytea")
      own += are_bytes ? 'x' + literal(token.text.substr(2)) : std::string{token.as_written};
    for (const Column& column : table.columns) {
      if (column.is_stamped && token.as_written == "SET") own += fmt::format(" {0} = {0},", sql_name(column.name));
    }
    earlier = token.as_written;
    end = token.as_written.end();
  }
  return own;
}

}  // namespace

bool has_database(Client& client, const std::string& name) {
  try {
    client.query("SHOW CREATE DATABASE " + sql_name(name));
    return true;
  } catch (const ServerRefusal& refusal) {
    return refusal.sqlstate() != "3F000";
  }
}

void DdlWriter::run(const TableName& table, const std::function<void()>& statements) {
  try {
    progress_.run_on(table, [&] { transaction_.commit_so_far(); }, statements);
  } catch (const Refusal&) {
    transaction_.begin_again();
    throw;
  }
  transaction_.begin_again();
}

void DdlWriter::create_database(const std::string& name) {
  if (!has_database(client_, name)) execute("CREATE DATABASE " + sql_name(name));
}

void DdlWriter::create_table(const TableDefinition& table, const TableName& name) {
  const std::string statement = create_statement(client_, table, name);
  run(name, [&] {
    create_database(name.schema);
    execute(statement);
  });
}

void DdlWriter::drop_table(const TableName& name, bool is_there) {
  const std::string aside =
      sql_name(TableName{name.schema, fmt::format("{}{:08x}", kDroppedPrefix, crc32c(name.table))});
  const std::string removal = "DROP TABLE IF EXISTS " + aside;
  if (!is_there) {  // The notes of the run that has renamed it have to stay.
    transaction_.commit_so_far();
    execute(removal);
    return transaction_.begin_again();
  }
  run(name, [&] {
    execute(removal);
    execute(fmt::format("RENAME TABLE {} TO {}", sql_name(name), aside));
    execute(removal);
  });
}

void DdlWriter::respell(const MappedDdl& ddl, const Table& table) {
  const ColumnDefinition& source = ddl.source.table.columns.at(0);
  const Column* const column = table.column(source.name);
  if (!ddl.source.value || source.shape.size() > 1 || column == nullptr)
    throw Refusal{"the column's values are written in another way now; copy the table afresh with INSTANTIATE", false,
                  Refusal::kAlteredValue};
  std::string statement = fmt::format("UPDATE {} SET {} = ", sql_name(table.name), sql_name(column->name));
  append_literal(source, *column, Value::of(*ddl.source.value), statement);
  append_match(source, *column, Value::of(ddl.source.old_name), statement += " WHERE ");
  client_.execute(statement);
}

DdlOutcome DdlWriter::alter_table(const MappedDdl& ddl, const Table& table) {
  const Translation translation = translate(client_, ddl, table);
  if (translation.statement.empty()) return translation.outcome;
  const auto attempt = [&] {
    if (ddl.source.effect == DdlEffect::kMove && ddl.source.object_type == "TABLE") create_database(ddl.to.schema);
    try {
      execute(translation.statement);
    } catch (const ServerRefusal& refusal) {
      if (translation.second_try.empty() ||
          (refusal.number != kCounterNeedsIndex && refusal.number != kForeignKeyNeedsIndex))
        throw;
      execute(translation.second_try);
    }
  };
  try {
    run(table.name, attempt);
    return DdlOutcome::applied();
  } catch (const Refusal& refusal) {
    // If the rows break a rule that the source's keep, they are not the source's.
    if (!translation.is_optional || refusal.sqlstate() == "42501" || refusal.sqlstate().starts_with("23")) throw;
    if (refusal.sqlstate() == "42P07") return DdlOutcome::not_needed();
    log_warning(Code::kDdlOmitted,
                fmt::format("the target goes without {}: {}", translation.statement, refusal.what()));
    return DdlOutcome::skipped("MySQL does not take it");
  }
}

DdlOutcome DdlWriter::apply(const MappedDdl& ddl) {
  const Ddl& source = ddl.source;
  if (source.effect == DdlEffect::kCascade) {
    client_.execute(cascade_statement(ddl.statement, client_.describe(ddl.table).value_or(Table{})),
                    "The cascade to " + sql_name(ddl.table));
    return DdlOutcome::applied();
  }
  if (source.object_type == "SEQUENCE" && source.is_of_table()) return DdlOutcome::not_needed();  // Its column counts.
  if (!source.is_of_table() || source.effect == DdlEffect::kCreateParent || source.effect == DdlEffect::kDefine)
    return kNoTranslation.outcome;
  if (progress_.has_run_on(ddl.table)) {
    if (source.effect == DdlEffect::kDropTable) drop_table(ddl.table, false);
    return DdlOutcome::applied();
  }
  if (source.effect == DdlEffect::kCreateTable) {
    if (source.table.columns.empty()) return kNoTranslation.outcome;
    create_table(source.table, ddl.table);
    return DdlOutcome::applied();
  }
  const std::optional<Table> table = client_.describe(ddl.table);
  if (!table) return DdlOutcome::skipped("the target has no such table");
  if (source.effect == DdlEffect::kDropTable) {
    drop_table(ddl.table, true);
  } else if (source.effect == DdlEffect::kRespell) {
    respell(ddl, *table);
  } else {
    return alter_table(ddl, *table);
  }
  return DdlOutcome::applied();
}

}  // namespace redogate::replicat::mysql
