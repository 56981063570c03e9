// Row-by-row apply, which defines what applying a change means. HANDLECOLLISIONS acts here.
#pragma once

#include "common/base/error.h"
#include "common/daemon/discard_file.h"
#include "replicat/apply/batch.h"
#include "replicat/apply/change_view.h"
#include "replicat/apply/feeders.h"
#include "replicat/apply/origin_guard.h"

namespace redogate::replicat {

// A change that cannot be applied, or a commit that is refused.
struct ChangeFailure : Error {
  static constexpr std::size_t kAtCommit = SIZE_MAX;

  struct Details {
    Transaction transaction;
    LastError error;
    std::string change{};  // In words.
    std::string discard_entry{};
  };

  ChangeFailure(const Error& abend, std::size_t failed_item, Details known)
      : Error{abend}, item{failed_item}, details{std::make_shared<const Details>(std::move(known))} {}

  std::size_t item;
  std::shared_ptr<const Details> details;
  const ErrorRule* rule = nullptr;  // If it is one for the whole transaction.
};

class RowApplier {
 public:
  RowApplier(Target& target, Feeders& feeders, const OriginGuard& origins, DiscardFile& discards, Path trail)
      : target_{target},
        feeders_{feeders},
        origins_{origins},
        discards_{discards},
        trail_{std::move(trail)},
        notebook_{target} {}

  // Both throw ChangeFailure. Collisions and discards are counted as uncommitted in the item's route.
  void apply(const Batch& batch, std::size_t item);
  void truncate(const Batch& batch, std::size_t first, std::size_t end);

 private:
  void resolve_conflicts();
  void publish();
  void insert();
  void update();
  void update_key();
  void remove();
  enum class Found : std::uint8_t { kNothing, kInside, kOutside, kUndecided };
  Found find_in_subset() const;
  void check_row_is_not_anothers() const;
  void remove_if_in_subset();
  void refuse_row_without_large_values() const;
  bool change_row(Action action, const Columns& columns, Row row);
  bool write(Action action, Bytes locator, bool with_key);
  void insert_for_update();

  void select(const Batch& batch, std::size_t item);
  void note_collision(Counter kind, std::string_view outcome);
  void drop(Counter kind);
  void note_lacking_values(std::string_view outcome);
  [[noreturn]] void fail(Code code, std::string_view cause, std::string_view next_step,
                         std::string_view sqlstate = Refusal::kNotSupported) const;
  [[noreturn]] void fail_not_found() const;
  std::string describe_change() const;
  std::string entry_for(std::string_view reason) const;

  Target& target_;
  Feeders& feeders_;
  const OriginGuard& origins_;
  DiscardFile& discards_;
  Path trail_;
  Notebook notebook_;
  std::set<std::pair<TableName, std::string>> said_;

  // The change in hand.
  const Batch* batch_ = nullptr;
  std::size_t item_ = 0;
  Route* route_ = nullptr;
  TargetTable* table_ = nullptr;
  Change change_;
  ChangeView view_;
  std::optional<Batch::Origin> unmapped_;  // If its mapping failed.
};

}  // namespace redogate::replicat
