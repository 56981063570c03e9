#include "extract/sources/postgres_wal/undo/undo_script.h"

#include <fmt/core.h>

#include <ranges>

#include "common/base/text.h"
#include "common/change/datetime_text.h"
#include "extract/sources/postgres_wal/undo/row_sql.h"

namespace redogate::extract {
namespace {

constexpr std::size_t kMostObstacles = 20;
constexpr std::size_t kBlockBytes = 256 * kKiB;  // The server keeps the plans of a whole DO block.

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

void UndoScript::add(const Transaction& transaction, const Change& change, std::string_view place) {
  if (const auto column = column_lacking_for_undo(change)) {
    return obstacles_.add(fmt::format("transaction {} changes a row of {} whose value of {} is gone", transaction.xid,
                                      to_string(change.table->name), display_name(*column)));
  }
  ++changes_;
  if (transactions_ == 0) first_ = transaction;
  if (transactions_ == 0 || last_.csn != transaction.csn) ++transactions_;
  last_ = transaction;
  TableUse& use = tables_[change.table->source_id];
  use.gains_values |= change.operation != Operation::kInsert;
  use.loses_values |= change.operation != Operation::kDelete;
  statement_bytes_ += statements_.emplace_back(undoing_statement(change, transaction.xid, place)).size() + 1;
  if (statement_bytes_ >= kBlockBytes) end_block();
}

void UndoScript::end_block() {
  std::string reversed;
  for (const std::string& statement : statements_ | std::views::reverse) reversed += statement;
  statements_.clear();
  statement_bytes_ = 0;
  if (!reversed.empty()) blocks_.push_back(context_.spill.append(&file_, as_do_block(reversed)));
}

void UndoScript::print(const Dictionary& dictionary, const Relations& relations, const std::string& database) {
  end_block();
  const Guards guards = guards_for(dictionary, relations, tables_);
  const auto comment = [&](const std::string& text) { context_.print("-- " + printable(text) + '\n'); };
  comment(fmt::format("Takes back {} change(s) of {} transaction(s) in database {}.", changes_, transactions_,
                      display_name(database)));
  comment((transactions_ > 1 ? "The first is " : "It is ") + describe_commit(first_) + '.');
  if (transactions_ > 1) comment("The last is " + describe_commit(last_) + '.');
  for (const std::string& obstacle : obstacles_.texts()) comment("NOT taken back: " + obstacle);
  context_.print(kOpening);
  context_.print(guards.before);
  ChunkReader disk{context_.home.files()};
  for (const ChunkPlace& block : blocks_ | std::views::reverse) context_.print(disk.read(block));
  context_.print(guards.after);
  context_.print("COMMIT;\n");
}

}  // namespace redogate::extract
