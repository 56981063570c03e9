#include "extract/sources/postgres_wal/undo/undo_script.h"

#include <fmt/core.h>

#include <ranges>

#include "common/base/text.h"
#include "common/change/datetime_text.h"
#include "common/change/row_image.h"

namespace redogate::extract {
namespace {

constexpr std::size_t kMostObstacles = 20;
constexpr std::uint64_t kMostScans = 20;
constexpr std::size_t kBlockBytes = 64 * kKiB;  // The server keeps the plans of a whole DO block.

// Values are written and compared as the server prints them with these.
constexpr std::string_view kOpening = R"(BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL session_replication_role = replica;
SET LOCAL row_security = off;
SET LOCAL client_encoding = 'UTF8'; SET LOCAL standard_conforming_strings = on; SET LOCAL array_nulls = on;
SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO, MDY'; SET LOCAL IntervalStyle = postgres;
SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex; SET LOCAL lc_monetary = 'C'; SET LOCAL xmloption = content;
)";

std::string describe_commit(const Transaction& transaction) {
  return fmt::format("transaction {}, committed {}", transaction.xid, utc_text(transaction.commit_time));
}

}  // namespace

void Obstacles::add(std::string text) {
  if (std::ranges::count(texts_, text) != 0) return;
  has_more_ |= texts_.size() == kMostObstacles;
  if (texts_.size() < kMostObstacles) texts_.push_back(std::move(text));
}

void Obstacles::add(const Obstacles& more) {
  for (const std::string& text : more.texts_) add(text);
  has_more_ |= more.has_more_;
}

std::vector<std::string> Obstacles::texts() const {
  std::vector<std::string> all = texts_;
  if (has_more_) all.emplace_back("and more");
  return all;
}

void UndoScript::add(const Transaction& transaction, const Change& change, Xid writer) {
  if (const auto column = column_lacking_for_undo(change)) {
    return obstacles_.add(fmt::format("transaction {} changes a row of {} whose value of {} is gone", transaction.xid,
                                      to_string(change.table->name), display_name(*column)));
  }
  ++changes_;
  if (transactions_ == 0) first_ = transaction;
  if (transactions_ == 0 || last_.csn != transaction.csn) ++transactions_;
  last_ = transaction;
  const TableDefinition& definition = *change.table;
  TableUse& use = uses_[definition.source_id];
  use.gains_values |= change.operation != Operation::kInsert;
  use.loses_values |= change.operation != Operation::kDelete;
  Table& table = tables_[definition.source_id];
  table.definition = &definition;
  table.searches += change.operation != Operation::kDelete ? 1 : 0;
  ImageReader before{change.old_image};
  ImageReader after{change.new_image};
  for (std::size_t place = 0; change.operation == Operation::kUpdate && place < definition.columns.size(); ++place) {
    const Value value = after.next();
    if (value != before.next()) use.assigned.insert(definition.columns[place].number);
    if (!value.known()) table.finder.unknown.insert(place);
  }
  block_.put(definition.source_id);
  block_.put(static_cast<std::uint8_t>(change.operation));
  block_.put(transaction.xid);
  block_.put(static_cast<std::uint32_t>(writer));
  block_.put_string(change.old_image);
  block_.put_string(change.new_image);
  if (block_.size() >= kBlockBytes) end_block();
}

void UndoScript::end_block() {
  if (!block_.empty()) blocks_.push_back(context_.spill.append(&file_, block_.view()));
  block_.reset(2 * kBlockBytes);
}

const RowFinder* UndoScript::Table::useful_finder() const {
  return !definition->has_key() && searches > kMostScans ? &finder : nullptr;
}

std::string UndoScript::undoing_block(Bytes changes) const {
  std::vector<std::string> statements;
  for (ByteReader reader{changes}; !reader.done();) {
    const Table& table = tables_.at(reader.read<Oid>("a table"));
    const Operation operation{reader.read<std::uint8_t>("an operation")};
    const auto xid = reader.read<std::uint64_t>("an xid");
    const Xid writer{reader.read<std::uint32_t>("an xid")};
    const Change change{operation, table.definition, reader.read_string("an old row"), reader.read_string("a new row")};
    statements.push_back(undoing_statement(change, xid, writer, table.useful_finder()));
  }
  std::ranges::reverse(statements);
  return as_do_block(join(statements, ""));
}

void UndoScript::print(const Dictionary& dictionary, const Relations& relations, const std::string& database,
                       std::string_view origin) {
  end_block();
  const Guards guards = guards_for(dictionary, relations, uses_);
  const auto comment = [&](const std::string& text) { context_.print("-- " + printable(text) + '\n'); };
  comment(fmt::format("Takes back {} change(s) of {} transaction(s) in database {}, as {} has them.", changes_,
                      transactions_, display_name(database), origin));
  comment((transactions_ > 1 ? "The first is " : "It is ") + describe_commit(first_) + '.');
  if (transactions_ > 1) comment("The last is " + describe_commit(last_) + '.');
  for (const std::string& obstacle : obstacles_.texts()) comment("NOT taken back: " + obstacle);
  context_.print(kOpening);
  context_.print(guards.before);
  for (const auto& [oid, table] : tables_) {
    if (const RowFinder* finder = table.useful_finder()) context_.print(finder->creation(*table.definition));
  }
  ChunkReader disk{context_.home.files()};
  for (const ChunkPlace& block : blocks_ | std::views::reverse) context_.print(undoing_block(disk.read(block)));
  context_.print(guards.after);
  context_.print("COMMIT;\n");
}

}  // namespace redogate::extract
