#include "admin/remote/wire.h"

#include "common/trail/format.h"
#include "common/trail/object_format.h"

namespace redogate::admin {
namespace {

template <typename Kind>
Kind take_object(WireReader& reader) {
  auto change = reader.take<ObjectChange>();
  if (!std::holds_alternative<Kind>(change)) throw Malformed{"a record is of another kind than was asked for"};
  return std::get<Kind>(std::move(change));
}

}  // namespace

void WireWriter::put(const TablePointer& table) { trail::put_definition(out, *table); }

void WireReader::get(TablePointer& table) {
  table = std::make_shared<const TableDefinition>(trail::read_definition(in));
}

void WireWriter::put(const ObjectChange& change) {
  ByteBuffer record;
  trail::put_object_change(record, change);
  out.put_string(record.view());
}

void WireReader::get(ObjectChange& change) {
  ByteReader record{in.read_string("a record")};
  const auto kind = record.read<std::uint8_t>("a record's kind");
  if (!trail::is_object_record(kind)) throw Malformed{"a record is of no known kind"};
  change = trail::read_object_change(record, kind);
}

void WireReader::get(SequenceValue& sequence) { sequence = take_object<SequenceValue>(*this); }

// As in a trail, and then what a trail does not store.
void WireWriter::put(const Ddl& ddl) {
  put(ObjectChange{ddl});
  put(ddl.phase);
}

void WireReader::get(Ddl& ddl) {
  ddl = take_object<Ddl>(*this);
  get(ddl.phase);
}

}  // namespace redogate::admin
