#include "extract/sources/postgres_wal/capture/row_player.h"

#include <fmt/core.h>

#include "extract/sources/postgres_wal/datum/text_limit.h"

namespace redogate::extract {

Error undecodable(const Transaction& transaction, std::string_view what, std::string_view cause) {
  return {Code::kWalDamaged,
          fmt::format("cannot decode {} in transaction {}, which committed at {}: {}", what, transaction.xid,
                      to_string(transaction.csn), cause),
          "Keep the WAL and report this. To go on without one table, leave it out with TABLEEXCLUDE."};
}

void RowPlayer::explain_failure(const Transaction& transaction, const Relation& relation) {
  try {
    throw;
  } catch (const UnfitValue& value) {
    throw Error{
        Code::kTypeUnsupported,
        fmt::format("cannot capture column {} of {} in transaction {}: {}",
                    display_name(relation.definition->columns.at(value.column).name), to_string(relation.name),
                    transaction.xid, value.what()),
        "Leave the column out with COLSEXCEPT until the extract has passed this point, and then copy its values."};
  } catch (const Malformed& malformed) {
    throw undecodable(transaction, "a row of " + to_string(relation.name), malformed.what());
  }
}

}  // namespace redogate::extract
