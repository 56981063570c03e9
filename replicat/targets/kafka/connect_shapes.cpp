// PostgreSQL's and PostGIS's geometry, as Debezium's structures with well-known binary.
#include <fmt/core.h>

#include <charconv>

#include "replicat/targets/kafka/connect_types.h"

namespace redogate::replicat::kafka {
namespace {

using Numbers = std::vector<std::string_view>;
enum Shape : std::uint32_t { kPoint = 1, kLineString = 2, kPolygon = 3 };

constexpr std::uint32_t kHasSrid = 0x2000'0000;

Numbers numbers_in(std::string_view text, std::size_t fewest) {
  constexpr std::string_view kPunctuation = "()[]{}<>,";
  Numbers numbers;
  for (std::size_t at = 0; (at = text.find_first_not_of(kPunctuation, at)) != std::string_view::npos;
       at += numbers.back().size())
    numbers.push_back(text.substr(at, text.find_first_of(kPunctuation, at) - at));
  if (numbers.size() < fewest) throw Malformed{"it is not the geometric type that its name says"};
  return numbers;
}

std::string binary_json(Shape shape, Numbers numbers) {
  if (shape == kPolygon && !std::ranges::equal(std::span{numbers}.first(2), std::span{numbers}.last(2)))
    numbers.insert(numbers.end(), {numbers[0], numbers[1]});
  ByteBuffer out;
  out.push_back(1);  // Little-endian.
  out.put<std::uint32_t>(shape);
  if (shape == kPolygon) out.put<std::uint32_t>(1);  // One ring.
  if (shape != kPoint) out.put(static_cast<std::uint32_t>(numbers.size() / 2));
  for (const std::string_view text : numbers) {
    double number = 0;
    std::from_chars(text.data(), text.data() + text.size(), number);
    out.put(std::bit_cast<std::uint64_t>(number));
  }
  return bytes_json(out.view());
}

std::string point_json(const Numbers& numbers) {
  return json_object({{"x", float_json(numbers[0])},
                      {"y", float_json(numbers[1])},
                      {"wkb", binary_json(kPoint, {numbers[0], numbers[1]})},
                      {"srid", "null"}});
}

std::string geometry_json(std::string_view binary, std::string_view srid, std::string_view extensions) {
  return json_object({{"wkb", binary}, {"srid", srid}, {"extensions", extensions}});
}

std::string figure_json(const std::string& type, std::string_view text) {
  Numbers n = numbers_in(text, type == "box" ? 4 : 2);
  if (type == "box") n = {n[0], n[1], n[0], n[3], n[2], n[3], n[2], n[1], n[0], n[1]};
  const bool is_closed = text.starts_with('(');
  std::string extensions;
  JsonWriter json{extensions};
  json.begin_object().key("type").string(type);
  if (type == "path") json.key("closed").string(is_closed ? "true" : "false");
  json.end_object();
  return geometry_json(binary_json(is_closed ? kPolygon : kLineString, n), "null", extensions);
}

std::string postgis_json(std::string_view text) {
  const std::string bytes = from_hex(text);
  ByteReader reader{bytes};
  reader.take(1, "the byte order");
  const bool has_srid = (reader.read<std::uint32_t>("the shape") & kHasSrid) != 0;
  return geometry_json(bytes_json(bytes), has_srid ? std::to_string(reader.read<std::int32_t>("the SRID")) : "null",
                       "null");
}

}  // namespace

std::optional<ConnectType> spatial_type(std::string_view name, const DebeziumOptions& options) {
  const auto number = [](std::string_view field) { return field_schema(plain_schema("double"), false, field); };
  const auto schema = [](std::string_view meaning, const std::vector<std::string>& fields) {
    return struct_schema(fmt::format("io.debezium.data.geometry.{}", meaning), fields);
  };
  const std::string srid = field_schema(plain_schema("int32"), true, "srid");
  const Schema point =
      schema("Point", {number("x"), number("y"), field_schema(plain_schema("bytes"), true, "wkb"), srid});
  if (name == "point") return {{point, [](std::string_view text) { return point_json(numbers_in(text, 2)); }}};
  if (name == "circle") {
    return {{schema("Circle", {field_schema(point, false, "center"), number("radius")}), [](std::string_view text) {
               const Numbers numbers = numbers_in(text, 3);
               return json_object({{"center", point_json(numbers)}, {"radius", float_json(numbers[2])}});
             }}};
  }
  if (name == "line") {
    return {{schema("Line", {number("a"), number("b"), number("c")}), [](std::string_view text) {
               const Numbers n = numbers_in(text, 3);
               return json_object({{"a", float_json(n[0])}, {"b", float_json(n[1])}, {"c", float_json(n[2])}});
             }}};
  }
  const bool is_postgis = name == "geometry" || name == "geography";
  if (!is_postgis && name != "box" && name != "lseg" && name != "path" && name != "polygon") return std::nullopt;
  const Schema map = map_schema("string", "string");
  return {{schema(name == "geography" ? "Geography" : "Geometry",
                  {field_schema(plain_schema("bytes"), false, "wkb"), srid, field_schema(map, true, "extensions")}),
           [is_postgis, type = std::string{name}](std::string_view text) {
             return is_postgis ? postgis_json(text) : figure_json(type, text);
           },
           geometry_json(bytes_json(options.placeholder), "null", "null")}};
}

}  // namespace redogate::replicat::kafka
