#include "replicat/apply/unlogged_writes.h"

#include <utility>

#include "replicat/feeds/feed_tables.h"

namespace redogate::replicat {

void UnloggedWrites::note(const TableName& table) {
  if (target_.feeds() == nullptr) return;
  noted_.insert(target_.inspector().normal(table));
  notebook_.write(scope_of_unlogged_writers(target_, table), notebook_.owner(), "");
}

void UnloggedWrites::forget_past_writers(const TableName& base) {
  if (!swept_.insert(base).second) return;
  for (const TableName& table : tables_with_rows_of(target_, base)) {
    const std::string scope = scope_of_unlogged_writers(target_, table);
    for (const auto& [writer, nothing] : notebook_.read(scope)) {
      if (writer == notebook_.owner() ? noted_.contains(target_.inspector().normal(table))
                                      : notebook_.checkpoint_owners(notebook_.tables()).contains(writer))
        continue;
      for (const TableName& logged : tables_with_rows_of(target_, table)) ask_for_complete_refresh(target_, logged);
      notebook_.erase(scope, writer);
    }
  }
}

void UnloggedWrites::forget_past_writers() {
  for (const TableName& base : logged_tables(target_)) forget_past_writers(base);
}

void UnloggedWrites::end() {
  for (const TableName& table : std::exchange(noted_, {})) {
    for (const TableName& logged : tables_with_rows_of(target_, table)) ask_for_complete_refresh(target_, logged);
    notebook_.erase(scope_of_unlogged_writers(target_, table), notebook_.owner());
  }
}

}  // namespace redogate::replicat
