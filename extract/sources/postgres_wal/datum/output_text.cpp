#include "extract/sources/postgres_wal/datum/output_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "common/base/text.h"
#include "common/change/row_image.h"
#include "common/change/value_text.h"
#include "extract/sources/postgres_wal/datum/scalar_text.h"
#include "extract/sources/postgres_wal/datum/text_limit.h"
#include "extract/sources/postgres_wal/datum/toast.h"
#include "extract/sources/postgres_wal/datum/wire_form.h"

namespace redogate::extract {
namespace {

constexpr std::size_t kHeaderBytes = 4;     // VARHDRSZ. Offsets within a value count it, whichever header was stored.
constexpr std::size_t kMostDimensions = 6;  // MAXDIM

// A part of a value is never out of line, but may be compressed. The result lives as long as `toast`.
Bytes content_of_part(const StoredType& type, Bytes stored, Detoaster& toast) {
  if (type.storage.length != kVariableLength) return stored;
  const auto content = toast.content(stored);
  if (!content) throw Malformed{"a part of a value is stored out of line"};
  return *content;
}

std::string text_of_part(const StoredType& type, Bytes stored) {
  Detoaster toast;
  std::string text;
  append_output_text(type, content_of_part(type, stored, toast), text);
  return text;
}

// The values that lie one after another in an array or a range.
class Parts {
 public:
  Parts(Bytes content, std::size_t offset, Storage storage) : content_{content}, offset_{offset}, storage_{storage} {}

  void align() { offset_ = align_up(offset_ + kHeaderBytes, storage_.alignment) - kHeaderBytes; }

  Bytes next() {
    const bool variable = storage_.length == kVariableLength;
    if (!variable || read_at<char>(content_, offset_, "a part of a value") == 0) align();
    ByteReader reader{bytes_from(content_, offset_, "a part of a value")};
    const Bytes part = reader.take(variable ? varlena_bytes(reader.rest()) : static_cast<std::size_t>(storage_.length),
                                   "a part of a value");
    offset_ += part.size();
    return part;
  }

 private:
  Bytes content_;
  std::size_t offset_;
  Storage storage_;
};

bool needs_quotes(std::string_view text, std::string_view punctuation) {
  const auto is_special = [&](char c) {
    return c == '"' || c == '\\' || c == ' ' || (c >= '\t' && c <= '\r') || std::ranges::count(punctuation, c) != 0;
  };
  return text.empty() || std::ranges::any_of(text, is_special);
}

enum class Escape : std::uint8_t { kWithBackslash, kByDoubling };

void append_part(std::string_view text, bool quoted, Escape escape, std::string& out) {
  check_text_length(out.size() + text.size());  // Each level of nesting doubles the quotes.
  if (!quoted) {
    out += text;
    return;
  }
  out += '"';
  for (const char c : text) {
    if (c == '"' || c == '\\') out += escape == Escape::kByDoubling ? c : '\\';
    out += c;
  }
  out += '"';
}

// ArrayType: ndim, dataoffset, elemtype, the sizes, the lower bounds, a null bitmap if dataoffset is set, the elements.
class StoredArray {
 public:
  StoredArray(const StoredType& element, Bytes content) : element_{element}, parts_{content, 0, element.storage} {
    ByteReader header{content};
    dimensions_ = header.read<std::uint32_t>("an array's dimensions");
    const std::size_t offset_after_nulls = header.read<std::uint32_t>("an array's offset");
    header.take(sizeof(Oid), "an array's type");
    if (dimensions_ > kMostDimensions) throw Malformed{"an array has too many dimensions"};
    for (auto* numbers : {&sizes_, &lower_bounds_}) {
      for (std::size_t index = 0; index < dimensions_; ++index)
        (*numbers)[index] = header.read<std::int32_t>("an array's bounds");
    }
    if (std::ranges::min(sizes_) < 0) throw Malformed{"an array has a negative size"};
    if (offset_after_nulls != 0) null_bitmap_ = header.rest();
    const std::size_t offset =
        null_bitmap_ ? offset_after_nulls : align_up(kHeaderBytes + content.size() - header.rest().size(), 8);
    parts_ = {content, offset - kHeaderBytes, element.storage};
  }

  // Empty for NULL.
  Bytes next_element() {
    const std::size_t index = taken_++;
    const bool null =
        null_bitmap_ && (read_at<std::uint8_t>(*null_bitmap_, index / 8, "an array's NULLs") >> index % 8 & 1) == 0;
    return null ? Bytes{} : parts_.next();
  }

  void append_text(std::string& out) {
    // An empty int2vector that is cast to an array keeps its dimension.
    if (dimensions_ == 0 || std::ranges::count(std::span{sizes_}.first(dimensions_), 0) != 0) {
      out += "{}";
      return;
    }
    if (std::ranges::any_of(std::span{lower_bounds_}.first(dimensions_),
                            [](std::int32_t lower) { return lower != 1; })) {
      for (std::size_t index = 0; index < dimensions_; ++index) {
        const std::int64_t lower = lower_bounds_[index];
        out += fmt::format("[{}:{}]", lower, lower + sizes_[index] - 1);
      }
      out += '=';
    }
    append_dimension(0, out);
  }

 private:
  void append_dimension(std::size_t dimension, std::string& out) {
    out += '{';
    for (std::int32_t index = 0; index < sizes_[dimension]; ++index) {
      if (index > 0) out += element_.delimiter;
      if (dimension + 1 < dimensions_) {
        append_dimension(dimension + 1, out);
      } else {
        append_element(out);
      }
    }
    out += '}';
  }

  void append_element(std::string& out) {
    const Bytes stored = next_element();
    if (stored.empty()) return append_part("NULL", false, Escape::kWithBackslash, out);
    const std::size_t start = out.size();
    append_output_text(element_, content_of_part(element_, stored, toast_), out);
    check_text_length(out.size());
    const std::string_view text = std::string_view{out}.substr(start);
    const std::array punctuation{'{', '}', element_.delimiter};
    const bool reads_as_null = text.size() == 4 && to_lower(text) == "null";
    if (!reads_as_null && !needs_quotes(text, {punctuation.data(), punctuation.size()})) return;
    const std::string unquoted{text};
    out.resize(start);
    append_part(unquoted, true, Escape::kWithBackslash, out);
  }

  const StoredType& element_;
  Parts parts_;
  Detoaster toast_;
  std::size_t dimensions_ = 0;
  std::array<std::int32_t, kMostDimensions> sizes_{};
  std::array<std::int32_t, kMostDimensions> lower_bounds_{};
  std::optional<Bytes> null_bitmap_;
  std::size_t taken_ = 0;
};

// A composite is a whole tuple, whose HeapTupleHeaderData begins with the varlena header.
void append_composite(const StoredType& type, Bytes content, std::string& out) {
  TupleReader reader{bytes_from(content, kUnloggedTupleBytes - kHeaderBytes, "a composite's header")};
  std::string_view separator;
  out += '(';
  for (const StoredColumn& field : type.fields) {
    const bool in_tuple = !reader.done();
    const Bytes stored = in_tuple ? reader.next(field.storage) : Bytes{};
    if (!field.type) continue;
    out += separator;
    separator = ",";
    if (in_tuple ? stored.empty() : !field.missing_value) continue;
    const std::string text =
        in_tuple ? text_of_part(*field.type, stored) : value_text(field.type->carried_as, *field.missing_value);
    append_part(text, needs_quotes(text, "(),"), Escape::kByDoubling, out);
  }
  if (!reader.done()) throw Malformed{"a composite has more fields than the dictionary gives its type"};
  out += ')';
}

void append_range_of(const StoredType& bound, char flags, Parts& bounds, std::string& out) {
  // RANGE_EMPTY, RANGE_LB_INC, RANGE_UB_INC, RANGE_LB_INF and RANGE_UB_INF.
  enum : std::uint8_t { kEmpty = 1, kWithLower = 2, kWithUpper = 4, kNoLower = 8, kNoUpper = 16 };
  if ((flags & kEmpty) != 0) {
    out += "empty";
    return;
  }
  const auto append_bound = [&] {
    const std::string text = text_of_part(bound, bounds.next());
    append_part(text, needs_quotes(text, "()[],"), Escape::kByDoubling, out);
  };
  out += (flags & kWithLower) != 0 ? '[' : '(';
  if ((flags & kNoLower) == 0) append_bound();
  out += ',';
  if ((flags & kNoUpper) == 0) append_bound();
  out += (flags & kWithUpper) != 0 ? ']' : ')';
}

// RangeType: rangetypid, the bounds, and a byte of flags.
void append_range(const StoredType& bound, Bytes content, std::string& out) {
  if (content.size() <= sizeof(Oid)) throw Malformed{"a range lacks its flags"};
  Parts bounds{content, sizeof(Oid), bound.storage};
  append_range_of(bound, content.back(), bounds, out);
}

// MultirangeType: multirangetypid, rangeCount, an offset for each range but the first, their flags, their bounds.
void append_multirange(const StoredType& bound, Bytes content, std::string& out) {
  ByteReader header{bytes_from(content, sizeof(Oid), "a multirange's type")};
  const std::size_t count = header.read<std::uint32_t>("a multirange's size");
  if (count > 0) header.take((count - 1) * 4, "a multirange's offsets");
  const Bytes flags = header.take(count, "a multirange's flags");
  Parts bounds{content, content.size() - header.rest().size(), bound.storage};
  out += '{';
  for (std::size_t index = 0; index < count; ++index) {
    if (index > 0) out += ',';
    bounds.align();
    append_range_of(bound, flags[index], bounds, out);
  }
  out += '}';
}

const std::string& label_of(const StoredType& type, Bytes content) {
  const auto value = read_at<Oid>(content, 0, "an enum's value");
  const auto found = type.labels.find(value);
  if (found == type.labels.end()) throw Malformed{fmt::format("the dictionary has no enum label {}", value)};
  return found->second;
}

}  // namespace

void append_output_text(const StoredType& type, Bytes content, std::string& out) {
  switch (type.kind) {
    using enum StoredType::Kind;
    case kWireScalar:
      if (type.carried_as == ValueType::kText && !type.transcoder) {
        out += content;
        return;
      }
      return append_value_text(type.carried_as, carried_value(type, content), out);
    case kTextScalar: {
      ByteReader stored{content};
      const std::size_t start = out.size();
      type.printer(stored, out);
      if (type.transcoder) type.transcoder->convert(out, start);
      return;
    }
    case kNames: out += type.name_printer(content); return;
    case kEnum: out += label_of(type, content); return;
    case kArray: return StoredArray{*type.element, content}.append_text(out);
    case kComposite: return append_composite(type, content, out);
    case kRange: return append_range(*type.element, content, out);
    case kMultirange: return append_multirange(*type.element, content, out);
  }
}

std::string carried_value(const StoredType& type, Bytes content) {
  if (type.carried_as == ValueType::kOutputText) {
    std::string text;
    append_output_text(type, content, text);
    return text;
  }
  ByteBuffer image;
  put_wire_value(type.carried_as, content, image);
  std::string wire{ImageReader{image.view()}.next().bytes};
  if (type.transcoder) type.transcoder->convert(wire);
  return wire;
}

std::string carried_only_element(const StoredType& element, Bytes array) {
  const Bytes stored = StoredArray{element, array}.next_element();
  if (stored.empty()) throw Malformed{"a column's value for older rows is NULL"};
  Detoaster toast;
  return carried_value(element, content_of_part(element, stored, toast));
}

}  // namespace redogate::extract
