#include "extract/sources/mysql/events/table_map.h"

#include <fmt/core.h>

#include <algorithm>

namespace redogate::extract::binlog {
namespace {

constexpr unsigned kBitsOfByte = 8;

TableName take_table_name(ByteReader& reader) {
  const auto take_part = [&] {
    std::string part{reader.take(reader.read<std::uint8_t>("a table's name"), "a table's name")};
    reader.skip(1, "a table's name");
    return part;
  };
  reader.skip(8, "a table's number");
  return {take_part(), take_part()};
}

// CHAR, ENUM and SET share a code. The high bits of the length are hidden in the real one.
void describe_string(ByteReader& details, MappedColumn& column) {
  constexpr unsigned kEnum = 247;
  constexpr unsigned kSet = 248;
  const unsigned code = details.read<std::uint8_t>("a column's type");
  const unsigned length = details.read<std::uint8_t>("a column's length") | (((code & 0x30U) ^ 0x30U) << 4);
  const bool has_labels = code == kEnum || code == kSet;
  column.type = has_labels ? ColumnType{code == kEnum ? Kind::kEnum : Kind::kSet} : ColumnType{Kind::kChar, length};
  column.width = has_labels ? length : length > UINT8_MAX ? 2 : 1;
}

MappedColumn describe_column(std::uint8_t code, ByteReader& details) {
  const auto detail = [&] { return std::uint32_t{details.read<std::uint8_t>("a column's size")}; };
  MappedColumn column;
  column.is_compressed = code == 140 || code == 141;
  const auto set = [&](ColumnType type, std::uint32_t width = 0) {
    column.type = std::move(type);
    column.width = width;
  };
  switch (code) {
    case 1:
    case 2: set({Kind::kInteger, code}); break;
    case 9: set({Kind::kInteger, 3}); break;
    case 3: set({Kind::kInteger, 4}); break;
    case 8: set({Kind::kInteger, 8}); break;
    case 4: set({Kind::kFloat}, detail()); break;
    case 5: set({Kind::kDouble}, detail()); break;
    case 246: set({Kind::kDecimal, detail(), detail()}); break;
    case 16: set({Kind::kBit, detail() + kBitsOfByte * detail()}); break;
    case 13: set({Kind::kYear}); break;
    case 10: set({Kind::kDate}); break;
    case 17: set({Kind::kTimestamp, 0, detail()}); break;
    case 18: set({Kind::kDatetime, 0, detail()}); break;
    case 19: set({Kind::kTime, 0, detail()}); break;
    case 15:
    case 141: {
      const std::uint32_t length = details.read<std::uint16_t>("a column's length");
      set({Kind::kVarchar, length - (column.is_compressed ? 1 : 0)}, length > UINT8_MAX ? 2 : 1);
      break;
    }
    case 254: describe_string(details, column); break;
    case 140:
    case 242:  // VECTOR
    case 252: set({Kind::kText}, detail()); break;
    case 255: set({Kind::kGeometry}, detail()); break;
    case 245: set({Kind::kJson}, detail()); break;
    default: break;
  }
  return column;
}

// Each field of the optional metadata lists something for the columns of certain kinds.
class MetadataReader {
 public:
  MetadataReader(TableMap& map, bool is_mariadb, CharacterSets& sets)
      : columns_{map.columns}, is_mariadb_{is_mariadb}, sets_{sets} {}

  void read(std::uint8_t field, ByteReader reader) {
    const auto has_characters = [&](Kind kind) {
      return (kind >= Kind::kChar && kind <= Kind::kText) || (kind == Kind::kGeometry && is_mariadb_);
    };
    const auto has_labels = [](Kind kind) { return kind == Kind::kEnum || kind == Kind::kSet; };
    switch (field) {
      case 1: return read_signs(reader.rest());
      case 2:
      case 3: return read_sets(reader, those_that(has_characters), field == 2);
      case 10:
      case 11: return read_sets(reader, those_that(has_labels), field == 10);
      case 4:
        for (MappedColumn& column : columns_) column.name = take_string(reader);
        return;
      case 5:
      case 6: return read_labels(reader, field == 5 ? Kind::kSet : Kind::kEnum);
      case 8:
      case 9: return read_key(reader, field == 9);
      default: return;
    }
  }

 private:
  using Some = std::vector<MappedColumn*>;

  static Bytes take_string(ByteReader& reader) { return reader.take(read_packed(reader, "a name"), "a name"); }

  static std::size_t take_place(ByteReader& reader, std::size_t count) {
    const std::uint64_t place = read_packed(reader, "a column's number");
    if (place >= count) throw Malformed{"a table map names a column that it lacks"};
    return place;
  }

  Some those_that(const std::function<bool(Kind)>& is_chosen) {
    Some some;
    for (MappedColumn& column : columns_) {
      if (is_chosen(column.type.kind)) some.push_back(&column);
    }
    return some;
  }

  void read_signs(Bytes bits) {
    const Some numbers = those_that([](Kind kind) { return kind <= Kind::kDecimal || kind == Kind::kYear; });
    for (std::size_t place = 0; place < numbers.size(); ++place) {
      const auto byte = read_at<std::uint8_t>(bits, place / kBitsOfByte, "the signs of columns");
      ColumnType& type = numbers[place]->type;
      type.is_unsigned = type.kind == Kind::kInteger && (byte & (0x80U >> (place % kBitsOfByte))) != 0;
    }
  }

  // Either one for each; or the usual one, and then the exceptions.
  void read_sets(ByteReader reader, const Some& some, bool has_usual) {
    const auto take_set = [&] { return &sets_.of_collation(read_packed(reader, "a collation")); };
    const CharacterSet* const usual = has_usual ? take_set() : nullptr;
    for (MappedColumn* column : some) column->set = has_usual ? usual : take_set();
    while (has_usual && !reader.done()) {
      MappedColumn* const column = some[take_place(reader, some.size())];
      column->set = take_set();
    }
    reader.expect_end("the collations of columns");
  }

  void read_labels(ByteReader reader, Kind wanted) {
    for (MappedColumn* column : those_that([&](Kind kind) { return kind == wanted; })) {
      for (std::uint64_t left = read_packed(reader, "a number of labels"); left > 0; --left)
        column->type.labels.emplace_back(take_string(reader));
    }
  }

  void read_key(ByteReader reader, bool has_prefixes) {
    while (!reader.done()) {
      columns_[take_place(reader, columns_.size())].is_key = true;
      if (has_prefixes) read_packed(reader, "a prefix");
    }
  }

  std::vector<MappedColumn>& columns_;
  bool is_mariadb_;
  CharacterSets& sets_;
};

void apply_character_set(MappedColumn& column) {
  ColumnType& type = column.type;
  std::string room;
  for (std::string& label : type.labels) label = std::string{column.set->to_utf8(label, room)};
  type.length /= column.set->longest_character();
  if (!column.set->is_binary() || type.kind >= Kind::kEnum) return;
  type = type.kind == Kind::kChar ? ColumnType{Kind::kBinary, type.length} : ColumnType{Kind::kBlob};
}

}  // namespace

TableName name_in_table_map(Bytes body) {
  ByteReader reader{body};
  return take_table_name(reader);
}

TableMap read_table_map(Bytes body, bool is_mariadb, CharacterSets& sets) {
  constexpr std::uint32_t kMostPlacesOfTime = 6;
  ByteReader reader{body};
  TableMap map{take_table_name(reader), {}, {}};
  const Bytes codes = reader.take(read_packed(reader, "a number of columns"), "the types of columns");
  ByteReader details{reader.take(read_packed(reader, "the sizes of columns"), "the sizes of columns")};
  const Bytes nullable = reader.take((codes.size() + 7) / kBitsOfByte, "the nullable columns");
  for (const char code : codes) {
    map.columns.push_back(describe_column(static_cast<std::uint8_t>(code), details));
    MappedColumn& column = map.columns.back();
    column.is_nullable = bit_at(nullable, map.columns.size() - 1);
    if (column.type.kind != Kind::kDecimal && column.type.scale > kMostPlacesOfTime)
      throw Malformed{"a time has an impossible precision"};
    if (column.type.kind != Kind::kUnknown) continue;
    map.obstacle = fmt::format("column {} has a type of an old or unknown format, which ALTER TABLE ... FORCE may mend",
                               map.columns.size());
    return map;
  }
  for (MetadataReader metadata{map, is_mariadb, sets}; !reader.done();) {
    const auto field = reader.read<std::uint8_t>("a table's metadata");
    metadata.read(field, ByteReader{reader.take(read_packed(reader, "a table's metadata"), "a table's metadata")});
  }
  for (MappedColumn& column : map.columns) {
    if (column.name.empty() || (column.type.is_text() && column.set == nullptr)) {
      map.obstacle = "binlog_row_metadata was not FULL";
    } else if (column.type.is_text()) {
      apply_character_set(column);
    }
  }
  return map;
}

}  // namespace redogate::extract::binlog
