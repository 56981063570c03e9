#include "extract/sources/postgres_wal/capture/large_objects.h"

#include "extract/sources/postgres_wal/ddl/privileges.h"
#include "extract/sources/postgres_wal/dictionary/field_reader.h"

namespace redogate::extract {
namespace {

using Action = LargeObjectChange::Action;

constexpr std::uint64_t kObjectPageBytes = kPageBytes / 4;  // LOBLKSIZE
constexpr std::size_t kLongestWrite = kMiB;

}  // namespace

bool is_of_large_object(const CatalogChange& change) {
  return holds_large_objects(change.catalog) ||
         (change.catalog == Catalog::kComment &&
          number_in_field(change.catalog, change.row, "classoid") == describe(Catalog::kLargeObjectPage).oid);
}

LargeObjectEvent large_object_event(const CatalogChange& change) {
  using enum LargeObjectEvent;
  if (change.catalog == Catalog::kComment) return change.removed ? kCommentRemoved : kCommented;
  if (change.catalog == Catalog::kLargeObjectPage) {
    if (change.removed) return kPageRemoved;
    return change.row.size() < change.replaced.size() ? kPageCut : kPageWritten;
  }
  if (!change.replaced.empty()) return kAccessChanged;
  return change.removed ? kErased : kCreated;
}

void LargeObjectAssembler::take(LargeObjectEvent event, Bytes row) {
  // A page has loid, pageno and data; an object its oid, owner and privileges; a comment objoid, classoid and its text.
  FieldReader fields{row};
  const Oid id = fields.oid();
  const Oid second = fields.oid();
  const std::uint64_t offset = second * kObjectPageBytes;
  const Bytes data = fields.text();
  if (id != id_ || event == LargeObjectEvent::kCreated || event == LargeObjectEvent::kErased) finish();
  id_ = id;
  switch (event) {
    case LargeObjectEvent::kCreated: emit_({Action::kCreate, id}); return write_access(second, data);
    case LargeObjectEvent::kAccessChanged: return write_access(second, data);
    case LargeObjectEvent::kCommented:
      // No comment is empty, so this one is out of line. If it has changed again by now, the log brings that too.
      return data.empty() ? emit_({.action = Action::kComment, .id = id, .data = ask_comment_(id)})
                          : write_comment(data);
    case LargeObjectEvent::kCommentRemoved: return write_comment("");
    case LargeObjectEvent::kErased: erased_ = true; return emit_({Action::kErase, id});
    case LargeObjectEvent::kPageWritten: return write_page(offset, data);
    case LargeObjectEvent::kPageCut:
      write_page(offset, data);
      end_write();
      return emit_({Action::kTrim, id, offset + data.size()});
    case LargeObjectEvent::kPageRemoved:
      if (!erased_) first_removed_ = std::min(first_removed_.value_or(offset), offset);
      return;
  }
  throw Malformed{"a large object's change has an unknown kind"};
}

void LargeObjectAssembler::write_access(Oid owner, Bytes privileges) {
  if (auto access = access_of_large_object(dictionary_, owner, privileges))
    emit_({.action = Action::kSetAccess, .id = id_, .access = std::make_shared<const Access>(std::move(*access))});
}

// An erasure takes the comment along.
void LargeObjectAssembler::write_comment(Bytes text) {
  if (erased_) return;
  std::string comment{text};
  if (dictionary_.transcoder()) dictionary_.transcoder()->convert(comment);
  emit_({.action = Action::kComment, .id = id_, .data = std::move(comment)});
}

// A truncation writes the new last page, and removes those behind it. If that page was in a hole, it comes after the
// first removal. An empty page is nothing but a length.
void LargeObjectAssembler::write_page(std::uint64_t offset, Bytes data) {
  end_trim(offset < first_removed_ ? offset + data.size() : 0);
  if (offset != write_.offset + write_.data.size() || write_.data.size() >= kLongestWrite) end_write();
  if (write_.data.empty()) write_ = {Action::kWrite, id_, offset};
  write_.data.append(data);
  last_page_ = offset;
  last_page_end_ = offset + data.size();
  if (!data.empty()) return;
  end_write();
  emit_({Action::kTrim, id_, offset});
}

void LargeObjectAssembler::end_write() {
  if (!write_.data.empty()) emit_(std::exchange(write_, {}));
}

void LargeObjectAssembler::end_trim(std::uint64_t least_length) {
  if (!first_removed_) return;
  end_write();
  emit_({Action::kTrim, id_, std::max(least_length, last_page_ < *first_removed_ ? last_page_end_ : 0)});
  first_removed_.reset();
}

void LargeObjectAssembler::finish() {
  end_trim();
  end_write();
  last_page_ = UINT64_MAX;
  erased_ = false;
}

}  // namespace redogate::extract
