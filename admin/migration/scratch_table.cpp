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
    : target_{target}, name_{std::move(name)}, stands_for_{like.name}, columns_{std::move(columns)} {
  std::vector<std::string> list = columns_;
  list.push_back(fmt::format("CAST('' AS text) AS {}", kShapeColumn));
  target_.expect_sql().execute(
      fmt::format("CREATE TEMP TABLE {} AS SELECT {} FROM {} LIMIT 0", name_, join(list, ", "), like.sql_name));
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
  feed.table = target_.expect_sql().bind_temporary(feed.definition, name_);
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

void ScratchTable::flush() {
  for (auto& [route, feed] : feeds_) {
    replicat::Step step{
        replicat::Action::kInsert, feed.table.get(), replicat::Columns(feed.places.size() + 1), {}, false};
    std::iota(step.columns.begin(), step.columns.end(), 0);
    for (const std::string& image : feed.images) step.rows.push_back({{}, image});
    if (!step.rows.empty() && !target_.expect_rows().apply_steps({&step, 1})) {
      throw Error{
          Code::kVerify,
          fmt::format("a row of {} has a value that does not fit {}", to_string(feed.definition.name),
                      to_string(stands_for_)),
          "Give the target's columns the source's types, or ask for the conversion by assigning them in a COLMAP."};
    }
    feed.images.clear();
  }
  bytes_ = 0;
}

}  // namespace redogate::admin
