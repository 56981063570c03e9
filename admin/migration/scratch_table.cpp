#include "admin/migration/scratch_table.h"

#include <fmt/core.h>

#include <numeric>

#include "common/base/text.h"

namespace redogate::admin {
namespace {

constexpr std::size_t kMostBytesHeld = 2 * kMiB;

}  // namespace

ScratchTable::ScratchTable(replicat::Target& target, std::string name, const replicat::TargetTable& like,
                           std::vector<std::string> columns)
    : target_{target},
      name_{std::move(name)},
      sql_name_{target.expect_sql().create_scratch(name_, like, columns, kShapeColumn)},
      stands_for_{like.name},
      columns_{std::move(columns)} {}

void ScratchTable::index(const std::vector<std::string>& key) {
  flush();
  target_.expect_sql().index_scratch(sql_name_, key);
}

ScratchTable::Feed& ScratchTable::feed_of(const replicat::Route& route, const std::vector<bool>& is_known) {
  const auto [entry, is_new] = feeds_.try_emplace({&route, is_known});
  Feed& feed = entry->second;
  if (!is_new) return feed;
  const replicat::TargetTable& table = *route.table;
  feed.definition.name = table.source->name;
  std::vector<std::string> shape;
  for (std::size_t place = 0; place < table.column_names.size(); ++place) {
    if (!is_known[place] || std::ranges::count(columns_, table.column_names[place]) == 0) continue;
    feed.places.push_back(static_cast<std::uint16_t>(place));
    feed.definition.columns.push_back(table.source->columns[place]);
    shape.push_back(table.column_names[place]);
  }
  feed.shape = std::to_string(std::ranges::find(shapes_, shape) - shapes_.begin());
  if (std::ranges::count(shapes_, shape) == 0) shapes_.push_back(shape);
  feed.definition.columns.push_back({kShapeColumn, ValueType::kText, "text"});
  feed.table = target_.expect_sql().bind_scratch(feed.definition, name_);
  return feed;
}

bool ScratchTable::add(const replicat::Route& route, Bytes image, bool must_be_whole) {
  split_image(image, route.table->column_names.size(), values_);
  std::vector<bool> is_known(values_.size());
  for (std::size_t place = 0; place < values_.size(); ++place) is_known[place] = values_[place].known();
  Feed& feed = feed_of(route, is_known);
  if (must_be_whole && feed.places.size() != columns_.size()) return false;
  image_.reset(kMiB);
  for (const std::size_t place : feed.places) put_value(image_, values_[place]);
  put_value(image_, Value::of(feed.shape));
  feed.images.emplace_back(image_.view());
  bytes_ += image_.size() + sizeof(std::string);
  if (bytes_ > kMostBytesHeld) flush();
  return true;
}

void ScratchTable::play(const replicat::Route& route, Operation operation, Bytes old_image, Bytes new_image) {
  if (operation != Operation::kInsert) {
    flush();
    auto& table = played_[&route];
    if (!table) table = target_.expect_sql().bind_scratch(*route.table->source, name_);
    replicat::Columns columns;
    split_image(new_image, route.table->column_names.size(), values_);
    for (const std::uint16_t column : table->written) {
      if (values_[column].known()) columns.push_back(column);
    }
    const bool deletes = operation == Operation::kDelete;
    const bool is_there =
        target_.expect_rows().apply_row(deletes ? replicat::Action::kDelete : replicat::Action::kUpdate, *table,
                                        columns, {old_image.empty() ? new_image : old_image, new_image});
    if (is_there || deletes) return;
  }
  add(route, new_image, false);
}

// A set of rows is refused with no reason. One row at a time gives it.
void ScratchTable::insert(const replicat::Step& step) {
  replicat::SqlSession& sql = target_.expect_sql();
  sql.execute("SAVEPOINT scratch");
  try {
    if (!target_.expect_rows().apply_steps({&step, 1})) {
      sql.execute("ROLLBACK TO scratch");
      for (const replicat::Row& row : step.rows)
        target_.expect_rows().apply_row(step.action, *step.table, step.columns, row);
    }
  } catch (const replicat::Refusal& refusal) {
    std::string reason = refusal.what();  // It is to name the user's table, and not this one.
    const std::string own = to_string(step.table->name);
    if (const std::size_t at = reason.find(own); at != std::string::npos)
      reason.replace(at, own.size(), to_string(stands_for_));
    throw Error{Code::kVerify,
                fmt::format("a row of {} has a value that does not fit {}: {}", to_string(step.table->source->name),
                            to_string(stands_for_), reason),
                ""};
  }
  sql.execute("RELEASE SAVEPOINT scratch");
}

void ScratchTable::flush() {
  for (auto& [route, feed] : feeds_) {
    replicat::Step step{
        replicat::Action::kInsert, feed.table.get(), replicat::Columns(feed.places.size() + 1), {}, false};
    std::iota(step.columns.begin(), step.columns.end(), 0);
    for (const std::string& image : feed.images) step.rows.push_back({{}, image});
    if (!step.rows.empty()) insert(step);
    feed.images.clear();
  }
  bytes_ = 0;
}

}  // namespace redogate::admin
