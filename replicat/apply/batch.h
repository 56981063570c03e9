// Changes waiting to be applied: whole source transactions, and then perhaps the beginning of one.
#pragma once

#include "replicat/apply/router.h"

namespace redogate::replicat {

class Batch {
 public:
  struct Item {
    Route* route;
    std::size_t offset;  // Of its images.
    std::uint32_t old_bytes;
    std::uint32_t new_bytes;
    std::uint32_t origin_bytes;
    Operation operation;
    std::uint8_t ancestors_truncated;
    bool reloads;
    bool may_be_absent;
    bool spares_children;
    bool needs_care;  // Only row-by-row apply can deal with it.
    bool is_lent;     // Its new image.
    TrailPosition position;
    std::uint64_t number;  // Among its transaction's changes in the trail, from 1.

    bool is_likely_idle() const { return may_be_absent && operation == Operation::kDelete; }
    // Row-by-row apply moves such a delete back if it finds a row.
    std::uint64_t& count_in(Counts& counts) const {
      return is_likely_idle() ? counts[Counter::kIgnored] : counts[operation];
    }
  };
  struct Source {
    Transaction transaction;
    std::size_t first_item;
    TrailPosition commit_position{};
  };

  // A change as the trail has it, kept for an exceptions map or because it could not be mapped.
  struct Origin {
    Change change;
    bool is_first = false;
    bool is_last = false;
    std::optional<LastError> failure{};
  };

  void begin(const Transaction& transaction) { sources_.push_back({transaction, items_.size()}); }
  // Items with this new image do not copy it. They have to be dropped before it goes, or another is lent.
  void lend(Bytes new_image) { lent_ = new_image; }
  void number_next(std::uint64_t number) { number_ = number; }
  void add(Route& route, const Change& change, TrailPosition position, const Origin* origin = nullptr) {
    const bool needs_care =
        (route.conflicts && change.operation != Operation::kInsert) || (origin != nullptr && origin->failure) ||
        (change.may_be_absent && change.operation == Operation::kUpdate && !route.other_share.empty());
    const bool is_lent =
        !lent_.empty() && change.new_image.data() == lent_.data() && change.new_image.size() == lent_.size();
    const Bytes new_image = is_lent ? Bytes{} : change.new_image;
    items_.push_back({&route, images_.size(), static_cast<std::uint32_t>(change.old_image.size()),
                      static_cast<std::uint32_t>(new_image.size()), 0, change.operation, change.ancestors_truncated,
                      change.reloads, change.may_be_absent, change.spares_children, needs_care, is_lent, position,
                      number_});
    images_.append(change.old_image);
    images_.append(new_image);
    if (origin != nullptr || (!change.tokens.empty() && route.table->takes_tokens))
      keep(origin != nullptr ? *origin : Origin{change});
  }
  void commit(TrailPosition position) { sources_[whole_++].commit_position = position; }

  std::size_t size() const { return items_.size(); }
  std::size_t memory_bytes() const {
    return images_.size() + items_.size() * sizeof(Item) + sources_.size() * sizeof(Source);
  }
  std::size_t whole_transactions() const { return whole_; }
  bool has_open_transaction() const { return sources_.size() > whole_; }

  const Item& item(std::size_t index) const { return items_[index]; }
  Change change(std::size_t index) const {  // Its images live until the batch changes.
    const Item& item = items_[index];
    const char* images = images_.view().data() + item.offset;
    return {item.operation,
            item.route->table->source,
            {images, item.old_bytes},
            item.is_lent ? lent_ : Bytes{images + item.old_bytes, item.new_bytes}};
  }
  std::optional<Origin> origin(std::size_t index) const;
  const Source& source(std::size_t index) const { return sources_[index]; }
  std::size_t source_of(std::size_t item) const;
  std::size_t items_in_first(std::size_t transactions) const {
    return transactions < sources_.size() ? sources_[transactions].first_item : items_.size();
  }

  void move_whole_transactions_to(Batch& other);  // In place of what it had.
  void drop_whole_transactions();
  void drop_items_of_open_transaction();  // It stays open.
  void drop_open_transaction();

 private:
  void keep(const Origin& origin);

  ByteBuffer images_;
  Bytes lent_;
  std::vector<Item> items_;
  std::vector<Source> sources_;
  std::size_t whole_ = 0;
  std::uint64_t number_ = 0;
};

}  // namespace redogate::replicat
