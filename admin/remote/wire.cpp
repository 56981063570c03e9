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

// As in a trail, but for what a trail does not store whole.
void WireWriter::put(const Ddl& ddl) {
  Ddl stored = ddl;
  stored.definition.reset();
  if (ddl.definition) stored.effect = DdlEffect::kNone;
  put(ObjectChange{std::move(stored)});
  put(ddl.phase);
  put(ddl.definition != nullptr);
  if (ddl.definition) put(*ddl.definition);
}

void WireReader::get(Ddl& ddl) {
  ddl = take_object<Ddl>(*this);
  get(ddl.phase);
  if (ddl.phase > DdlPhase::kAfterAllTables) throw Malformed{"a statement is of no known phase"};
  if (!take<bool>()) return;
  ddl.effect = DdlEffect::kDefine;
  ddl.definition = std::make_shared<const Definition>(take<Definition>());
}

void WireReader::get(SqlText& sql) {
  for (SqlText::Piece& piece : take<std::vector<SqlText::Piece>>()) sql.append(std::move(piece));
}

}  // namespace redogate::admin
