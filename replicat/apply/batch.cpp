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

void Batch::keep(const Origin& origin) {
  const std::size_t start = images_.size();
  images_.put(static_cast<std::uint8_t>(origin.change.operation));
  for (const Bytes bytes : {origin.change.old_image, origin.change.new_image, origin.change.tokens})
    images_.put_string(bytes);
  images_.put(origin.is_first);
  images_.put(origin.is_last);
  if (origin.failure) {
    images_.put_string(origin.failure->sqlstate);
    images_.put_string(origin.failure->message);
  }
  items_.back().origin_bytes = static_cast<std::uint32_t>(images_.size() - start);
}

std::optional<Batch::Origin> Batch::origin(std::size_t index) const {
  const Item& item = items_[index];
  if (item.origin_bytes == 0) return std::nullopt;
  ByteReader kept{images_.view().substr(item.offset + item.old_bytes + item.new_bytes, item.origin_bytes)};
  Origin origin{{Operation{kept.read<std::uint8_t>("an operation")}, item.route->source}};
  for (Bytes* bytes : {&origin.change.old_image, &origin.change.new_image, &origin.change.tokens})
    *bytes = kept.read_string("an image");
  for (bool* flag : {&origin.is_first, &origin.is_last}) *flag = kept.read<std::uint8_t>("a flag") != 0;
  if (!kept.done())
    origin.failure = {std::string{kept.read_string("an error")}, std::string{kept.read_string("a message")}, true};
  return origin;
}

void Batch::move_whole_transactions_to(Batch& other) {
  std::swap(*this, other);
  lent_ = std::exchange(other.lent_, {});
  images_.reset(kKeptImageBytes);
  items_.clear();
  sources_.clear();
  whole_ = 0;
  if (!other.has_open_transaction()) return;
  begin(other.sources_.back().transaction);
  for (std::size_t index = other.sources_.back().first_item; index < other.size(); ++index) {
    const std::size_t offset = std::exchange(items_.emplace_back(other.item(index)).offset, images_.size());
    images_.append(other.images_.view().substr(
        offset, std::size_t{items_.back().old_bytes} + items_.back().new_bytes + items_.back().origin_bytes));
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
