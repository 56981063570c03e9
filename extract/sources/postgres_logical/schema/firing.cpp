#include "extract/sources/postgres_logical/schema/firing.h"

namespace redogate::extract::logical {
namespace {

std::vector<Value> fields_of_record(Bytes record) {
  ByteReader reader{record};
  std::vector<Value> fields;
  for (auto left = reader.read_big_endian<std::uint32_t>("a record's width"); left > 0; --left) {
    reader.skip(sizeof(Oid), "a field's type");
    const auto size = reader.read_big_endian<std::uint32_t>("a field's length");
    fields.push_back(size == UINT32_MAX ? Value{ValueState::kNull} : Value::of(reader.take(size, "a field")));
  }
  reader.expect_end("a record");
  return fields;
}

void remove_dropped(const Dictionary& dictionary, Oid object, Edits& edits) {
  using enum Catalog;
  remove_rows_of(dictionary, object, edits);
  for (const Catalog catalog : {kIndex, kConstraint, kTrigger, kPolicy, kRule, kDependency, kInherits}) {
    for (const Oid owner : dictionary.referring_to(catalog, object))
      edits.push_back({catalog, std::string{dictionary.find_row(catalog, row_key(owner, object)).value()}, true});
  }
}

}  // namespace

bool Firing::take(Bytes line) {
  std::vector<Value> fields = fields_of_record(line);
  if (fields.size() < 2) throw Malformed{"a line of the DDL trigger is too short"};
  const LineKind kind{ByteReader{fields[0].bytes}.read<char>("a line's kind")};
  const auto oid = ByteReader{fields[1].bytes}.read_big_endian<Oid>("a line's object");
  fields.erase(fields.begin(), fields.begin() + 2);
  switch (kind) {
    using enum LineKind;
    case kOwnRow:
    case kOtherRow: {
      const auto catalog = catalog_with_oid(oid);
      if (!catalog) throw Malformed{"the DDL trigger names an unknown catalog"};
      std::string image = catalog_row(*catalog, fields);
      const std::pair place{*catalog, row_key(*catalog, image)};
      if (is_worth_keeping(*catalog, image)) rows_[place] = {std::move(image), kind == kOwnRow};
      break;
    }
    case kPublished:
      if (fields.size() != 2) throw Malformed{"the DDL trigger does not say how a table is published"};
      published_[oid] = {std::string{fields[0].bytes}, fields[1].bytes == "\1", true, true};
      break;
    case kWhole: whole_.insert(oid); break;
    case kDropped: dropped_.insert(oid); break;
    case kWithdrawn: withdrawn_.insert(oid); break;
    case kUnknown: tells_all_ = false; break;
    case kBegin:
    case kEnd: break;
    default: throw Malformed{"a line of the DDL trigger is of an unknown kind"};
  }
  return kind == LineKind::kEnd;
}

Edits Firing::edits_to(const Dictionary& dictionary) const {
  Edits edits;
  for (const Oid object : whole_) remove_rows_of(dictionary, object, edits);
  // A column never goes, so one that is not here is newer than the writer's snapshot.
  std::erase_if(edits, [&](const Edit& edit) {
    return edit.catalog == Catalog::kAttribute || rows_.contains({edit.catalog, row_key(edit.catalog, edit.row)});
  });
  std::set<Oid> dropped = dropped_;
  for (const Edit& edit : edits) {
    if (edit.catalog == Catalog::kIndex) dropped.insert(IndexRow{edit.row}.index);
  }
  for (const Oid object : dropped) remove_dropped(dictionary, object, edits);
  for (const auto& [place, row] : rows_) {
    const auto known = dictionary.find_row(place.first, place.second);
    if (!known || (row.is_own && *known != row.image)) edits.push_back({place.first, row.image});
  }
  put_in_order(edits);
  return edits;
}

}  // namespace redogate::extract::logical
