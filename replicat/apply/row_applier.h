// Row-by-row apply, which defines what applying a change means. HANDLECOLLISIONS acts here.
#pragma once

#include "common/base/error.h"
#include "replicat/apply/batch.h"
#include "replicat/apply/change_view.h"
#include "replicat/apply/discard_file.h"

namespace redogate::replicat {

// A change that stops the replicat.
struct ChangeFailure : Error {
  ChangeFailure(const Error& error, std::size_t failed_item, std::string entry)
      : Error{error}, item{failed_item}, discard_entry{std::make_shared<const std::string>(std::move(entry))} {}

  std::size_t item;
  std::shared_ptr<const std::string> discard_entry;
};

class RowApplier {
 public:
  RowApplier(Target& target, const Router& router, DiscardFile& discards, Path trail)
      : target_{target}, router_{router}, discards_{discards}, trail_{std::move(trail)} {}

  // Both throw ChangeFailure. Collisions and discards are counted as uncommitted in the item's route.
  void apply(const Batch& batch, std::size_t item);
  void truncate(const Batch& batch, std::size_t first, std::size_t end);

 private:
  void check_reload_loses_nothing() const;
  void check_truncate_spares_others(const std::set<TableName>& truncated) const;
  void insert();
  void update();
  void update_key();
  void remove();
  bool write(Action action, Bytes locator, bool with_key);
  void insert_for_update();

  void select(const Batch& batch, std::size_t item);
  void note_collision(Counter kind, std::string_view outcome);
  void drop(Counter kind);
  void note_lacking_values(std::string_view outcome);
  [[noreturn]] void fail(Code code, std::string_view cause, std::string_view next_step) const;
  [[noreturn]] void fail_not_found() const;
  std::string describe_change() const;
  std::string discard_entry(std::string_view reason) const;

  Target& target_;
  const Router& router_;
  DiscardFile& discards_;
  Path trail_;
  std::set<std::pair<TableName, std::string>> said_;

  // The change in hand.
  const Batch* batch_ = nullptr;
  std::size_t item_ = 0;
  Route* route_ = nullptr;
  TargetTable* table_ = nullptr;
  Change change_;
  ChangeView view_;
};

}  // namespace redogate::replicat
