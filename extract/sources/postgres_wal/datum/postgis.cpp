// The stored form (GSERIALIZED) and WKB both have a collection's members right after its count, so one pass needs no
// stack.
#include "extract/sources/postgres_wal/datum/postgis.h"

#include "extract/sources/postgres_wal/datum/text_limit.h"

namespace redogate::extract {
namespace {

// Stored types. Those not named are collections, and up to 12 they have the same number in WKB.
enum : std::uint8_t { kPoint = 1, kLine = 2, kPolygon = 3, kArcs = 8, kPolyhedron = 13, kTriangle = 14, kTin = 15 };

std::uint32_t wkb_type(std::uint32_t type) {
  if (type < kPoint || type > kTin) throw Malformed{"a geometry has an unknown type"};
  switch (type) {
    case kPolyhedron: return 15;
    case kTin: return 16;
    case kTriangle: return 17;
    default: return type;
  }
}

class Geometry {
 public:
  Geometry(ByteReader& stored, std::string& out) : stored_{stored}, out_{out} {
    enum : std::uint8_t { kZ = 1, kM = 2, kBox = 4, kGeodetic = 8, kMoreFlags = 0x10, kSecondVersion = 0x40 };
    const auto header = stored.read_big_endian<std::uint32_t>("a geometry's header");
    const auto has = [&](std::uint32_t flags) { return (header & flags) == flags; };
    if (has(0x80)) throw Malformed{"a geometry has an unknown version"};
    srid_ = static_cast<std::int32_t>(header << 3) >> 11;  // 21 bits with a sign.
    dimensions_ = 2U + (has(kZ) ? 1 : 0) + (has(kM) ? 1 : 0);
    dimension_bits_ = (has(kZ) ? 0x8000'0000U : 0) | (has(kM) ? 0x4000'0000U : 0);
    if (has(kSecondVersion | kMoreFlags)) stored.skip(8, "a geometry's further flags");
    if (has(kBox)) stored.skip((has(kGeodetic) ? 3 : dimensions_) * 2 * sizeof(float), "a geometry's bounding box");
  }

  // Returns the number of its members, which come next.
  std::uint32_t append_shape() {
    constexpr std::uint32_t kWithSrid = 0x2000'0000;
    const auto type = stored_.read<std::uint32_t>("a geometry's type");
    const auto count = stored_.read<std::uint32_t>("a geometry's size");
    const std::int32_t srid = std::exchange(srid_, 0);  // Only the outermost shape names it.
    out_ += "01";                                       // Little-endian.
    append_word(wkb_type(type) | dimension_bits_ | (srid > 0 ? kWithSrid : 0));
    if (srid > 0) append_word(static_cast<std::uint32_t>(srid));
    switch (type) {
      case kPoint: append_point(count); return 0;
      case kLine:
      case kArcs: append_line(count); return 0;
      case kPolygon: append_rings(count); return 0;
      case kTriangle:
        if (count > 0) append_word(1);  // WKB has it as a polygon of one ring.
        append_line(count);
        return 0;
      default: append_word(count); return count;
    }
  }

 private:
  void append_hex(Bytes bytes) {
    check_text_length(out_.size() + bytes.size() * 2);
    for (const char byte : bytes) {
      out_ += "0123456789ABCDEF"[byte >> 4 & 0xF];
      out_ += "0123456789ABCDEF"[byte & 0xF];
    }
  }

  void append_word(std::uint32_t word) {
    char bytes[sizeof word];
    store(bytes, word);
    append_hex({bytes, sizeof bytes});
  }

  Bytes take_points(std::size_t count) {
    return stored_.take(count * dimensions_ * sizeof(double), "a geometry's points");
  }

  void append_point(std::uint32_t count) {
    if (count > 0) return append_hex(take_points(1));
    for (std::size_t axis = 0; axis < dimensions_; ++axis) out_ += "000000000000F87F";  // WKB has NaN for empty.
  }

  void append_line(std::uint32_t count) {
    append_word(count);
    append_hex(take_points(count));
  }

  void append_rings(std::uint32_t count) {
    ByteReader sizes{stored_.take(align_up(count, 2) * 4, "a polygon's rings")};
    const bool empty = count == 0 || read_at<std::uint32_t>(sizes.rest(), 0, "a ring's size") == 0;
    append_word(empty ? 0 : count);
    for (; count > 0; --count) {
      const auto points = sizes.read<std::uint32_t>("a ring's size");
      if (empty) {
        take_points(points);
      } else {
        append_line(points);
      }
    }
  }

  ByteReader& stored_;
  std::string& out_;
  std::int32_t srid_ = 0;
  std::size_t dimensions_ = 2;
  std::uint32_t dimension_bits_ = 0;
};

}  // namespace

void append_geometry(ByteReader& stored, std::string& out) {
  Geometry geometry{stored, out};
  for (std::uint64_t shapes = 1; shapes > 0; --shapes) shapes += geometry.append_shape();
  stored.expect_end("a geometry");
}

}  // namespace redogate::extract
