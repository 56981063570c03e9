#include "common/mapping/image_trimmer.h"

namespace redogate {

void ImageTrimmer::trim(Change& change, const Toggles& toggles) {
  const bool is_update = change.operation == Operation::kUpdate;
  const bool wanted =
      is_update ? toggles.compress_updates : change.operation == Operation::kDelete && toggles.compress_deletes;
  if (!wanted || change.table->old_row != OldRow::kWhole || !change.table->has_key()) return;
  ImageReader old_values{change.old_image};
  ImageReader new_values{change.new_image};
  old_.reset(kMiB);
  new_.reset(kMiB);
  for (const ColumnDefinition& column : change.table->columns) {
    const Value before = old_values.next();
    const Value after = new_values.next();
    put_value(old_, column.key ? before : Value{});
    if (is_update) put_value(new_, column.key || after != before ? after : Value{});
  }
  if (!is_update || !toggles.update_befores) change.old_image = old_.view();
  change.new_image = new_.view();
}

}  // namespace redogate
