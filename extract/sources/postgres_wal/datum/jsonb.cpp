#include "extract/sources/postgres_wal/datum/jsonb.h"

#include <boost/container/small_vector.hpp>

#include "common/base/json.h"
#include "extract/sources/postgres_wal/datum/stored_numeric.h"
#include "extract/sources/postgres_wal/datum/text_limit.h"
#include "extract/sources/postgres_wal/datum/tuple.h"

namespace redogate::extract {
namespace {

constexpr std::uint32_t kLengthMask = 0x0FFF'FFFF;  // JENTRY_OFFLENMASK of a JEntry, JB_CMASK of a JsonbContainer.
constexpr std::uint32_t kLoneScalar = 0x1000'0000;  // JB_FSCALAR
constexpr std::uint32_t kObject = 0x2000'0000;      // JB_FOBJECT
constexpr std::uint32_t kEntryHasEndOffset = 0x8000'0000;  // JENTRY_HAS_OFF

// The bits of JENTRY_TYPEMASK: JENTRY_ISSTRING, JENTRY_ISNUMERIC and so on.
enum class EntryKind : std::uint8_t { kString, kNumeric, kFalse, kTrue, kNull, kContainer };

struct Child {
  EntryKind kind;
  Bytes bytes;
};

// Goes through a container's children. An object has all its keys first, then all its values.
class Children {
 public:
  Children(Bytes entries, Bytes data) : entries_{entries}, data_{data} {}

  Child next() {
    const auto entry = entries_.read<std::uint32_t>("a jsonb entry");
    const auto kind = static_cast<EntryKind>(entry >> 28 & 7);
    const std::size_t start =
        kind == EntryKind::kNumeric || kind == EntryKind::kContainer ? align_up(offset_, 4) : offset_;
    offset_ = (entry & kEntryHasEndOffset) != 0 ? entry & kLengthMask : offset_ + (entry & kLengthMask);
    if (start > offset_ || offset_ > data_.size()) throw Malformed{"a jsonb entry is outside its container"};
    return {kind, data_.substr(start, offset_ - start)};
  }

 private:
  ByteReader entries_;
  Bytes data_;
  std::size_t offset_ = 0;
};

struct Container {
  std::uint32_t header;
  Children keys;
  Children values;
  std::size_t printed = 0;

  bool is_object() const { return (header & kObject) != 0; }
  std::size_t count() const { return header & kLengthMask; }
  std::string_view bracket(std::size_t side) const {
    return (header & kLoneScalar) != 0 ? "" : std::string_view{is_object() ? "{}" : "[]"}.substr(side, 1);
  }
};

Container open_container(Bytes bytes, std::string& out) {
  ByteReader reader{bytes};
  const auto header = reader.read<std::uint32_t>("a jsonb container");
  const std::size_t entry_count = std::size_t{header & kLengthMask} * ((header & kObject) != 0 ? 2 : 1);
  const Bytes entries = reader.take(entry_count * 4, "a jsonb container's entries");
  Container container{.header = header, .keys = {entries, reader.rest()}, .values = {entries, reader.rest()}};
  for (std::size_t key = container.count(); key < entry_count; ++key) container.values.next();
  out += container.bracket(0);
  return container;
}

void append_scalar(const Child& child, std::string& out) {
  switch (child.kind) {
    case EntryKind::kString: return append_json_string(child.bytes, out);
    case EntryKind::kNumeric: {
      const auto first = read_at<std::uint8_t>(child.bytes, 0, "a jsonb number");
      const std::size_t header_bytes = varlena_header::is_one_byte(first) ? 1 : varlena_header::kLongBytes;
      return append_numeric_text(numeric_from_stored(bytes_from(child.bytes, header_bytes, "a jsonb number")), out);
    }
    case EntryKind::kFalse: out += "false"; return;
    case EntryKind::kTrue: out += "true"; return;
    case EntryKind::kNull: out += "null"; return;
    default: throw Malformed{"a jsonb entry has an unknown kind"};
  }
}

}  // namespace

void append_jsonb_text(Bytes content, std::string& out) {
  // Not the call stack, which the data could overflow.
  boost::container::small_vector<Container, 8> open{open_container(content, out)};
  while (!open.empty()) {
    Container& container = open.back();
    if (container.printed == container.count()) {
      out += container.bracket(1);
      open.pop_back();
      continue;
    }
    if (container.printed > 0) out += ", ";
    ++container.printed;
    if (container.is_object()) {
      append_json_string(container.keys.next().bytes, out);
      out += ": ";
    }
    const Child child = container.values.next();
    if (child.kind == EntryKind::kContainer) {
      open.push_back(open_container(child.bytes, out));
    } else {
      append_scalar(child, out);
      check_text_length(out.size());  // A number of a few bytes may have 131,072 digits.
    }
  }
}

}  // namespace redogate::extract
