#include "replicat/apply/batch.h"

#include <algorithm>

namespace redogate::replicat {
namespace {

constexpr std::size_t kKeptImageBytes = 32 * kMiB;

}  // namespace

std::size_t Batch::source_of(std::size_t item) const {
  return static_cast<std::size_t>(std::ranges::upper_bound(sources_, item, {}, &Source::first_item) -
                                  sources_.begin()) -
         1;
}

void Batch::move_whole_transactions_to(Batch& other) {
  std::swap(*this, other);
  images_.reset(kKeptImageBytes);
  items_.clear();
  sources_.clear();
  whole_ = 0;
  if (!other.has_open_transaction()) return;
  begin(other.sources_.back().transaction);
  for (std::size_t index = other.sources_.back().first_item; index < other.size(); ++index) {
    const std::size_t offset = std::exchange(items_.emplace_back(other.item(index)).offset, images_.size());
    images_.append(other.images_.view().substr(offset, std::size_t{items_.back().old_bytes} + items_.back().new_bytes));
  }
  other.drop_open_transaction();
}

void Batch::drop_whole_transactions() {
  const std::size_t items = items_in_first(whole_);
  const std::size_t bytes = items < items_.size() ? items_[items].offset : images_.size();
  images_.erase_front(bytes);
  if (images_.empty()) images_.reset(kKeptImageBytes);
  items_.erase(items_.begin(), items_.begin() + static_cast<std::ptrdiff_t>(items));
  for (Item& item : items_) item.offset -= bytes;
  sources_.erase(sources_.begin(), sources_.begin() + static_cast<std::ptrdiff_t>(std::exchange(whole_, 0)));
  for (Source& source : sources_) source.first_item = 0;
}

void Batch::drop_items_of_open_transaction() {
  const std::size_t kept = items_in_first(whole_);
  if (kept < items_.size()) images_.truncate(items_[kept].offset);
  if (images_.empty()) images_.reset(kKeptImageBytes);
  items_.resize(kept);
}

void Batch::drop_open_transaction() {
  drop_items_of_open_transaction();
  sources_.resize(whole_);
}

}  // namespace redogate::replicat
