#include "common/change/sql_text.h"

#include <fmt/core.h>

#include <array>

#include "common/base/text.h"

namespace redogate {
namespace {

std::string rendered_name(SqlText::Form form, const TableName& name) {
  std::string schema = enclose(name.schema, '"');
  std::string bare = enclose(name.table, '"');
  switch (form) {
    case SqlText::Form::kSchema: return schema;
    case SqlText::Form::kBare: return bare;
    case SqlText::Form::kLiteral: return enclose(schema + '.' + bare, '\'');
    default: return name.table.empty() ? schema : schema + '.' + bare;
  }
}

// From the lowest bit: whether it has M, and Z; six bits of shape; the reference system.
std::string shape_modifier_text(std::int32_t modifier) {
  constexpr std::array kShapes{"Geometry",       "Point",
                               "LineString",     "Polygon",
                               "MultiPoint",     "MultiLineString",
                               "MultiPolygon",   "GeometryCollection",
                               "CircularString", "CompoundCurve",
                               "CurvePolygon",   "MultiCurve",
                               "MultiSurface",   "PolyhedralSurface",
                               "Triangle",       "Tin"};
  const int reference_system = modifier >> 8 & 0xFFFFF;
  return fmt::format("({}{}{}{})", kShapes.at(static_cast<std::size_t>(modifier >> 2 & 0xF)),
                     (modifier & 2) != 0 ? "Z" : "", (modifier & 1) != 0 ? "M" : "",
                     reference_system == 0 ? "" : fmt::format(",{}", reference_system));
}

}  // namespace

std::string parked_name(std::uint32_t id) { return fmt::format("redogate_parked_{}", id); }

TableName ObjectName::current(TableName mapped) const {
  if (parked) (kind == Kind::kSchema ? mapped.schema : mapped.table) = parked_name(id);
  if (parked_schema != 0) mapped.schema = parked_name(parked_schema);
  return mapped;
}

void SqlText::append(Piece piece) {
  if (piece.form == Form::kText && !pieces_.empty() && pieces_.back().form == Form::kText) {
    pieces_.back().text += piece.text;
  } else if (piece.form != Form::kText || !piece.text.empty()) {
    pieces_.push_back(std::move(piece));
  }
}

SqlText& SqlText::operator+=(const SqlText& more) {
  for (const Piece& piece : more.pieces_) append(piece);
  return *this;
}

std::string SqlText::render(const NameMapper& map) const {
  std::string text;
  for (const Piece& piece : pieces_)
    text += piece.form == Form::kText ? piece.text : rendered_name(piece.form, map(piece.object));
  return text;
}

std::string SqlText::render() const {
  return render([](const ObjectName& object) { return object.current(object.name); });
}

SqlText join_sql(const std::vector<SqlText>& parts, const char* separator) {
  SqlText joined;
  for (const SqlText& part : parts) {
    if (&part != parts.data()) joined += separator;
    joined += part;
  }
  return joined;
}

std::string modifier_text(std::string_view type, std::int32_t modifier) {
  constexpr std::int32_t kHeaderBytes = 4;
  constexpr std::int32_t kAnyPrecision = 0xFFFF;
  if (modifier < 0) return "";
  const std::int32_t size = modifier - kHeaderBytes;
  if (type == "varchar" || type == "bpchar") return fmt::format("({})", size);
  if (type == "numeric") return fmt::format("({},{})", size >> 16, ((size & 0x7FF) ^ 0x400) - 0x400);
  if (type == "geometry" || type == "geography") return shape_modifier_text(modifier);
  if (type != "interval") return fmt::format("({})", modifier);
  // The mask of its fields comes first. Only the qualified name, pg_catalog.interval, takes this form.
  const std::int32_t precision = modifier & kAnyPrecision;
  return fmt::format("({}{})", modifier >> 16, precision == kAnyPrecision ? "" : fmt::format(",{}", precision));
}

}  // namespace redogate
