#include "extract/sources/postgres_wal/capture/row_player.h"

#include <fmt/core.h>

#include "extract/sources/postgres_wal/datum/text_limit.h"

namespace redogate::extract {
namespace {

Error page_is_lost(const Transaction& transaction, const Relation& relation) {
  return {
      Code::kTablePages,
      fmt::format("transaction {} changes a row of {}, and the log that is left does not have its page",
                  transaction.xid, to_string(relation.name)),
      fmt::format("Name an archive that has the earlier log with TRANLOGOPTIONS ALTARCHIVELOGDEST, and start the "
                  "extract. If it is gone for good, have the extract pass this point with TABLEEXCLUDE {}, and then "
                  "copy that table afresh.",
                  to_string(relation.name))};
}

// The server logs the old key of an update only if that has changed.
void check_key_is_kept(const TableDefinition& table, Bytes old_image, Bytes new_image) {
  ImageReader before{old_image};
  ImageReader after{new_image};
  for (const ColumnDefinition& column : table.columns) {
    if (before.next() != after.next() && column.key) throw Malformed{"the row in its page has another key"};
  }
}

}  // namespace

void RowPlayer::play_chunk(const Transaction& transaction, const Entry& entry, const Relation& relation) {
  if (entry.kind == EntryKind::kInsert) return decoder_.toast().add_chunk(entry.data);
  if (entry.kind != EntryKind::kDeleteWithPage || !relation.needs_pages) return;
  const Bytes chunk = split_old_tuples(entry.old_tuple).from_page;
  if (chunk.empty()) throw page_is_lost(transaction, relation);
  decoder_.toast().add_chunk(chunk);
}

std::optional<DecodedRow> RowPlayer::play_with_page(const Transaction& transaction, const Entry& entry,
                                                    const Relation& relation) {
  const auto [key, tuple] = split_old_tuples(entry.old_tuple);
  const Operation operation = entry.kind == EntryKind::kUpdateWithPage ? Operation::kUpdate : Operation::kDelete;
  if (!relation.needs_pages) return decode_as_logged(operation, relation, entry.data, key, false);
  if (tuple.empty()) throw page_is_lost(transaction, relation);
  if (operation == Operation::kDelete && has_values_out_of_line(tuple)) {
    deleted_from_ = &relation;
    deleted_tuples_ = entry.old_tuple;
    return std::nullopt;
  }
  const Bytes old = decoder_.old_image_from_page(relation.columns, tuple, key, entry.data);
  if (operation == Operation::kDelete) return DecodedRow{operation, &relation, old, {}};
  const Bytes updated = decoder_.updated_image(relation.columns, entry.data, old);
  if (key.empty() && relation.as_logged->definition->old_row == OldRow::kKey)
    check_key_is_kept(*relation.definition, old, updated);
  return DecodedRow{operation, &relation, old, updated, decoder_.huge_image()};
}

// It keeps the chunks, as some may be those of the update that comes next.
DecodedRow RowPlayer::decode_waiting_delete(const Transaction& transaction) {
  const Relation& relation = *std::exchange(deleted_from_, nullptr);
  try {
    const auto [key, tuple] = split_old_tuples(deleted_tuples_);
    return {Operation::kDelete, &relation, decoder_.old_image_from_page(relation.columns, tuple, key, {}), {}};
  } catch (const Malformed&) {
    explain_failure(transaction, relation);
  }
}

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
