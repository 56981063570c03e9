#include "extract/sources/postgres_wal/copy/copy_reader.h"

#include <fmt/core.h>
#include <libpq-fe.h>

#include <algorithm>
#include <array>
#include <set>

#include "common/base/text.h"
#include "common/change/definition.h"
#include "common/postgres/tables.h"
#include "extract/sources/postgres_wal/datum/exact_text.h"

namespace redogate::extract {
namespace {

constexpr std::size_t kCopyHeaderBytes = 19;  // The signature PGCOPY, the flags and the extension's length.
constexpr std::size_t kLargeObjectPieceBytes = kMiB;

// A cast to text differs from a type's output for a few, such as inet. format() does not.
std::string select_list(const TableDefinition& table, bool as_carried) {
  std::vector<std::string> columns;
  for (const ColumnDefinition& column : table.columns) {
    if (as_carried && prints_inexactly(column)) {
      columns.push_back(exact_text_expression(column));
      continue;
    }
    const std::string name = enclose(column.name, '"');
    const bool as_text = as_carried && column.type == ValueType::kOutputText;
    columns.push_back(as_text ? fmt::format("CASE WHEN num_nulls({0}) = 0 THEN format('%s', {0}) END", name) : name);
  }
  return join(columns, ", ");
}

// The server prints an enum or a composite as it is now, whatever the snapshot. These are the versions of the labels,
// and the lists of fields, in a table's types.
constexpr const char* kSpellingQuery = R"(
  WITH RECURSIVE types (id) AS (
    SELECT atttypid FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 UNION
    SELECT part FROM types JOIN pg_type t ON t.oid = id, LATERAL (
      SELECT typbasetype UNION ALL SELECT typelem UNION ALL
      SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 UNION ALL
      SELECT rngsubtype FROM pg_range WHERE id IN (rngtypid, rngmultitypid)) parts (part))
  SELECT concat(e.oid, ' ', e.xmin) FROM types JOIN pg_enum e ON enumtypid = id UNION ALL
  SELECT concat(id, ':', string_agg(atttypid::text, ' ' ORDER BY attnum))
  FROM types JOIN pg_type t ON t.oid = id JOIN pg_attribute ON attrelid = typrelid AND attnum > 0 GROUP BY id)";

std::set<std::string> spellings_in(postgres::Connection& connection, const TableDefinition& table) {
  const auto is_spelled = [](const TypeNode& type) {
    return type.kind == TypeKind::kEnum || type.kind == TypeKind::kComposite;
  };
  std::set<std::string> spellings;
  if (std::ranges::none_of(table.columns,
                           [&](const auto& column) { return std::ranges::any_of(column.shape, is_spelled); }))
    return spellings;
  const postgres::Result found = connection.query_often(kSpellingQuery, {std::to_string(table.source_id)});
  for (int row = 0; row < found.rows(); ++row) spellings.insert(found.text(row, 0));
  return spellings;
}

Error altered(const SourceTable& table) {
  return {Code::kLoad,
          fmt::format("table {} was altered, truncated or rewritten meanwhile", to_string(table.definition->name)),
          "Run the command again."};
}

// The last three say that the snapshot's holder is gone.
bool is_recovery_conflict(const postgres::SqlError& error) {
  constexpr std::array kStates{"40001", "40P01", "22023", "42704", "55000"};
  return std::ranges::count(kStates, error.sqlstate()) != 0;
}

// Empty at the end.
std::unique_ptr<char, void (*)(void*)> next_copy_row(postgres::Connection& connection, int& size) {
  char* row = nullptr;
  while ((size = PQgetCopyData(connection.native(), &row, 1)) == 0) connection.take_input(true);
  return {row, PQfreemem};
}

}  // namespace

// A standby ends a statement or a session that holds up its replay: this one, or the one that keeps the snapshot.
void CopyReader::mind_recovery(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    const auto* refused = dynamic_cast<const postgres::SqlError*>(&error);
    const bool has_ended = refused != nullptr ? is_recovery_conflict(*refused) : !connection_.is_open();
    if (!source_.is_at_standby() || !has_ended) throw;
    throw Error{Code::kLoad, fmt::format("the standby has broken off the reading: {}", error.cause()),
                "Set hot_standby_feedback = on there, or raise max_standby_streaming_delay. Then run this again."};
  }
}

void CopyReader::begin() {
  if (in_transaction_) connection_.execute("ROLLBACK");
  in_transaction_ = true;
  connection_.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT " +
                      enclose(source_.exported_name(), '\''));
}

// Planning a query locks the table and then its indexes. An application may hold an index and then want the table, and
// the server would end the deadlock by failing its statement. So the reader lets go well before the server looks.
postgres::Result CopyReader::begin_and_lock(const std::string& query) {
  for (;;) {
    begin();
    try {
      connection_.execute(
          "SELECT set_config('lock_timeout', "
          "ceil(least(extract(epoch FROM current_setting('deadlock_timeout')::interval), 1) * 250)::text, true)");
      postgres::Result result = connection_.query(query);
      connection_.execute("SET LOCAL lock_timeout = 0");
      return result;
    } catch (const postgres::SqlError& error) {
      if (error.sqlstate() != kLockNotAvailable && error.sqlstate() != "40P01") throw;
      if (if_locked_ == IfLocked::kGiveUp) throw Error{Code::kLoad, "a table that is to be copied is locked", ""};
    }
  }
}

void CopyReader::end_with(const SourceTable& table) {
  const std::set<std::string> in_snapshot = spellings_in(connection_, *table.definition);
  connection_.execute("COMMIT");
  in_transaction_ = false;
  if (!std::ranges::includes(spellings_in(connection_, *table.definition), in_snapshot)) throw altered(table);
}

// To a snapshot, a table that was rewritten since looks empty.
void CopyReader::begin_with(const SourceTable& table) {
  const TableDefinition& definition = *table.definition;
  if (table.is_unlogged && source_.is_at_standby()) throw unlogged_at_standby(definition.name);
  try {
    const postgres::Result none = begin_and_lock(fmt::format(
        "SELECT {} FROM ONLY {} LIMIT 0", select_list(definition, false), postgres::quoted_name(definition.name)));
    for (int column = 0; column < none.columns(); ++column) {
      if (PQftable(none.native(), column) != definition.source_id ||
          PQftablecol(none.native(), column) != definition.columns[static_cast<std::size_t>(column)].number)
        throw altered(table);
    }
  } catch (const postgres::SqlError& error) {
    if (error.sqlstate() == "42P01" || error.sqlstate() == "42703" || error.sqlstate() == "3F000") throw altered(table);
    if (source_.is_at_standby() && is_recovery_conflict(error)) throw;
    throw Error{
        Code::kSourceUnfit, fmt::format("cannot read {}: {}", to_string(definition.name), error.cause()),
        fmt::format(
            "If the role lacks a right, run GRANT SELECT ON {} TO that role on the source. Then run this again.",
            postgres::quoted_name(definition.name))};
  }
  if (connection_.query("SELECT pg_relation_filenode($1::oid)", {std::to_string(definition.source_id)}).value(0, 0) !=
      std::to_string(table.storage_id))
    throw altered(table);
}

postgres::Result CopyReader::ask(const SourceTable& table, const std::string& query) {
  postgres::Result result;
  mind_recovery([&] {
    begin_with(table);
    result = connection_.query(query);
    end_with(table);
  });
  return result;
}

void CopyReader::read(const SourceTable& table, const std::string& condition, ChangeSink& sink) {
  mind_recovery([&] { copy_rows(table, condition, sink); });
}

void CopyReader::read_large_objects(ChangeSink& sink) {
  mind_recovery([&] { copy_large_objects(sink); });
}

void CopyReader::copy_rows(const SourceTable& table, const std::string& condition, ChangeSink& sink) {
  const TableDefinition& definition = *table.definition;
  begin_with(table);
  connection_.execute(fmt::format("COPY (SELECT {} FROM ONLY {} WHERE {}) TO STDOUT (FORMAT binary)",
                                  select_list(definition, true), postgres::quoted_name(definition.name),
                                  condition.empty() ? "true" : condition));
  std::vector<bool> is_inexact;
  is_inexact.reserve(definition.columns.size());
  for (const ColumnDefinition& column : definition.columns) is_inexact.push_back(prints_inexactly(column));
  ByteBuffer image;
  int size = 0;
  for (std::size_t header = kCopyHeaderBytes; const auto row = next_copy_row(connection_, size); header = 0) {
    ByteReader fields{{row.get(), static_cast<std::size_t>(size)}};
    fields.skip(header, "the header of COPY");
    if (fields.read_big_endian<std::int16_t>("a row's width") < 0) continue;
    image.reset(kMiB);
    for (std::size_t place = 0; !fields.done(); ++place) {
      const auto length = fields.read_big_endian<std::int32_t>("a value's length");
      if (length < 0) {
        put_state(image, ValueState::kNull);
      } else if (const Bytes value = fields.take(static_cast<std::size_t>(length), "a value"); is_inexact.at(place)) {
        put_value(image, Value::of(exact_text(definition.columns[place], value)));
      } else {
        put_value(image, Value::of(value));
      }
    }
    sink.append({Operation::kInsert, &definition, {}, image.view()}, table.definition);
  }
  connection_.check(connection_.finish_statement());
  end_with(table);
}

void CopyReader::copy_large_objects(ChangeSink& sink) {
  using enum LargeObjectChange::Action;
  const auto append = [&](LargeObjectChange change) {
    change.unasked = !source_.settings().large_objects.has_value();
    sink.append(change);
  };
  begin();
  connection_.execute(
      "DECLARE objects CURSOR FOR SELECT oid, pg_get_userbyid(lomowner), obj_description(oid, 'pg_largeobject') "
      "FROM pg_largeobject_metadata");
  for (postgres::Result next; (next = connection_.query("FETCH objects")).rows() > 0;) {
    const auto id = static_cast<std::uint32_t>(next.integer(0, 0));
    append({kCreate, id});
    if (!next.is_null(0, 2)) append({kComment, id, 0, next.text(0, 2)});
    const postgres::Result grants = connection_.query_often(
        "SELECT pg_get_userbyid(nullif(grantee, '0')), pg_get_userbyid(grantor), privilege_type, is_grantable FROM "
        "pg_largeobject_metadata, aclexplode(coalesce(lomacl, acldefault('L', lomowner))) WHERE oid = $1",
        {std::to_string(id)});
    auto access = std::make_shared<Access>(Access{next.text(0, 1)});
    access->grants.reserve(static_cast<std::size_t>(grants.rows()));
    for (int row = 0; row < grants.rows(); ++row)
      access->grants.push_back(
          {grants.text(row, 0), grants.text(row, 1), grants.text(row, 2), "", grants.boolean(row, 3)});
    for (std::uint64_t offset = 0;; offset += kLargeObjectPieceBytes) {
      const postgres::Result piece =
          connection_.query("SELECT lo_get($1, $2, $3)",
                            {std::to_string(id), std::to_string(offset), std::to_string(kLargeObjectPieceBytes)},
                            postgres::ResultFormat::kBinary);
      if (piece.value(0, 0).empty()) break;
      append({kWrite, id, offset, piece.text(0, 0)});
    }
    append({.action = kSetAccess, .id = id, .access = std::move(access)});
  }
}

}  // namespace redogate::extract
