#include "common/trail/object_format.h"

#include <fmt/core.h>

#include "common/change/definition.h"
#include "common/trail/format.h"

namespace redogate::trail {
namespace {

enum Kind : std::uint8_t { kDdl = 5, kSequence = 6, kLargeObject = 7 };
constexpr std::uint8_t kUnaskedAction = 128;  // Of a large object.
enum DdlFlag : std::uint8_t {
  kOptional = 1,
  kUnasked = 2,
  kWasUnlogged = 4,
  kBringsUncapturedRows = 8,
  kHasOwner = 16,
  kEssential = 32
};

template <typename Enum>
void put_code(ByteBuffer& out, Enum code) {
  out.put(static_cast<std::uint8_t>(code));
}

template <typename Enum>
Enum read_code(ByteReader& reader, Enum first, Enum last, const char* field) {
  const auto code = static_cast<Enum>(reader.read<std::uint8_t>(field));
  if (code < first || code > last) throw Malformed{fmt::format("{} is unknown", field)};
  return code;
}

bool read_flag(ByteReader& reader) { return reader.read<std::uint8_t>("a flag") != 0; }
std::string read_text(ByteReader& reader) { return std::string{reader.read_string("a text")}; }

// They go into SQL and JSON with no quoting.
std::string read_keywords(ByteReader& reader) {
  std::string words = read_text(reader);
  if (words.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ ") != std::string::npos)
    throw Malformed{"a DDL's kind of object is unknown"};
  return words;
}

void put_object(ByteBuffer& out, const ObjectName& object) {
  put_code(out, object.kind);
  put_name(out, object.name);
  out.put(object.id);
  out.put(object.parked);
  out.put(object.parked_schema);
}

ObjectName read_object(ByteReader& reader) {
  return {read_code(reader, ObjectName::Kind::kTable, ObjectName::Kind::kOfExtension, "an object's kind"),
          read_name(reader), reader.read<std::uint32_t>("an object's id"), read_flag(reader),
          reader.read<std::uint32_t>("a schema's id")};
}

void put_statement(ByteBuffer& out, const SqlText& statement) {
  out.put_varint(statement.pieces().size());
  for (const SqlText::Piece& piece : statement.pieces()) {
    put_code(out, piece.form);
    if (piece.form == SqlText::Form::kText) {
      out.put_string(piece.text);
    } else {
      put_object(out, piece.object);
    }
  }
}

SqlText read_statement(ByteReader& reader) {
  using enum SqlText::Form;
  SqlText statement;
  for (std::size_t left = reader.read_count("a statement's pieces"); left > 0; --left) {
    const SqlText::Form form = read_code(reader, kText, kLiteral, "a piece of a statement");
    statement += form == kText ? SqlText{read_text(reader)} : SqlText{read_object(reader), form};
  }
  return statement;
}

void put_access(ByteBuffer& out, const std::optional<Access>& access) {
  out.put(access.has_value());
  if (!access) return;
  out.put_string(access->owner);
  out.put_varint(access->grants.size());
  for (const Grant& grant : access->grants) {
    for (const std::string* text : {&grant.grantee, &grant.grantor, &grant.privilege, &grant.column})
      out.put_string(*text);
    out.put(grant.is_grantable);
  }
}

std::optional<Access> read_access(ByteReader& reader) {
  if (!read_flag(reader)) return std::nullopt;
  Access access{read_text(reader)};
  for (std::size_t left = reader.read_count("an object's grants"); left > 0; --left)
    access.grants.push_back(
        {read_text(reader), read_text(reader), read_keywords(reader), read_text(reader), read_flag(reader)});
  return access;
}

void put_addresses(ByteBuffer& out, const std::vector<ObjectAddress>& addresses) {
  out.put_varint(addresses.size());
  for (const ObjectAddress& address : addresses) {
    out.put(address.catalog);
    out.put(address.id);
    out.put(address.column);
  }
}

std::vector<ObjectAddress> read_addresses(ByteReader& reader) {
  std::vector<ObjectAddress> addresses;
  for (std::size_t left = reader.read_count("an object's needs"); left > 0; --left) {
    addresses.push_back({reader.read<std::uint32_t>("a catalog's id"), reader.read<std::uint32_t>("an object's id"),
                         reader.read<std::int32_t>("a column's number")});
  }
  return addresses;
}

void put_object_definition(ByteBuffer& out, const Definition& definition) {
  out.put(definition.address.catalog);
  out.put(definition.address.id);
  out.put_string(definition.kind);
  put_object(out, definition.name);
  put_object(out, definition.table);
  out.put_varint(definition.arguments.size());
  for (const SqlText& argument : definition.arguments) put_statement(out, argument);
  put_statement(out, definition.create);
  out.put_varint(definition.properties.size());
  for (const Property& property : definition.properties) {
    out.put_string(property.key);
    for (const SqlText* statement : {&property.set, &property.reset, &property.change}) put_statement(out, *statement);
  }
  put_access(out, definition.access);
  put_access(out, definition.earlier_access);
  out.put_varint(definition.roles.size());
  for (const std::string& role : definition.roles) out.put_string(role);
  out.put(definition.can_run_code);
  put_code(out, definition.phase);
  out.put(definition.version);
  out.put_string(definition.omitted);
  put_statement(out, definition.shape);
  put_statement(out, definition.stand_in);
  out.put(definition.is_stand_in);
  for (const auto* needs : {&definition.needs, &definition.needed_columns, &definition.stand_in_needs})
    put_addresses(out, *needs);
}

Definition read_object_definition(ByteReader& reader) {
  Definition definition{
      .address = {reader.read<std::uint32_t>("a catalog's id"), reader.read<std::uint32_t>("an object's id")},
      .kind = read_keywords(reader),
      .name = read_object(reader),
      .table = read_object(reader)};
  for (std::size_t left = reader.read_count("an object's arguments"); left > 0; --left)
    definition.arguments.push_back(read_statement(reader));
  definition.create = read_statement(reader);
  for (std::size_t left = reader.read_count("an object's properties"); left > 0; --left)
    definition.properties.push_back(
        {read_text(reader), read_statement(reader), read_statement(reader), read_statement(reader)});
  definition.access = read_access(reader);
  definition.earlier_access = read_access(reader);
  for (std::size_t left = reader.read_count("an object's roles"); left > 0; --left)
    definition.roles.push_back(read_text(reader));
  definition.can_run_code = read_flag(reader);
  definition.phase = read_code(reader, DdlPhase::kBeforeRows, DdlPhase::kAfterAllTables, "an object's phase");
  definition.version = reader.read<std::uint32_t>("an object's version");
  definition.omitted = read_text(reader);
  definition.shape = read_statement(reader);
  definition.stand_in = read_statement(reader);
  definition.is_stand_in = read_flag(reader);
  for (auto* needs : {&definition.needs, &definition.needed_columns, &definition.stand_in_needs})
    *needs = read_addresses(reader);
  return definition;
}

void put_record(ByteBuffer& out, const Ddl& ddl) {
  put_code(out, kDdl);
  put_code(out, ddl.verb);
  out.put_string(ddl.object_type);
  put_name(out, ddl.object);
  put_definition(out, ddl.table);
  put_statement(out, ddl.statement);
  out.put_string(ddl.omitted);
  put_code(out, ddl.condition);
  out.put(ddl.follows_parent);
  out.put(ddl.needed);
  out.put(static_cast<std::uint8_t>((ddl.optional ? kOptional : 0) | (ddl.unasked ? kUnasked : 0) |
                                    (ddl.was_unlogged ? kWasUnlogged : 0) |
                                    (ddl.brings_uncaptured_rows ? kBringsUncapturedRows : 0) |
                                    (ddl.owner.empty() ? 0 : kHasOwner) | (ddl.is_essential ? kEssential : 0)));
  put_code(out, ddl.effect);
  put_object(out, ddl.from);
  put_object(out, ddl.to);
  out.put_string(ddl.old_name);
  out.put_string(ddl.new_name);
  out.put(ddl.value.has_value());
  if (ddl.value) out.put_string(*ddl.value);
  if (!ddl.owner.empty()) out.put_string(ddl.owner);
  if (ddl.effect == DdlEffect::kDefine) put_object_definition(out, *ddl.definition);
}

Ddl read_ddl(ByteReader& reader) {
  Ddl ddl{.verb = read_code(reader, DdlVerb::kCreate, DdlVerb::kRename, "a DDL's verb"),
          .object_type = read_keywords(reader),
          .object = read_name(reader),
          .table = read_definition(reader),
          .statement = read_statement(reader),
          .omitted = read_text(reader),
          .condition = read_code(reader, DdlCondition::kAlways, DdlCondition::kIfMissing, "a DDL's condition"),
          .follows_parent = read_flag(reader),
          .needed = read_flag(reader)};
  const auto flags = reader.read<std::uint8_t>("a DDL's flags");
  ddl.optional = (flags & kOptional) != 0;
  ddl.unasked = (flags & kUnasked) != 0;
  ddl.was_unlogged = (flags & kWasUnlogged) != 0;
  ddl.brings_uncaptured_rows = (flags & kBringsUncapturedRows) != 0;
  ddl.effect = read_code(reader, DdlEffect::kNone, DdlEffect::kCascadeCheck, "a DDL's effect");
  ddl.from = read_object(reader);
  ddl.to = read_object(reader);
  ddl.old_name = read_text(reader);
  ddl.new_name = read_text(reader);
  if (read_flag(reader)) ddl.value = read_text(reader);
  if ((flags & kHasOwner) != 0) ddl.owner = read_text(reader);
  ddl.is_essential = (flags & kEssential) != 0;
  if (ddl.effect == DdlEffect::kDefine)
    ddl.definition = std::make_shared<const Definition>(read_object_definition(reader));
  return ddl;
}

void put_record(ByteBuffer& out, const SequenceValue& sequence) {
  put_code(out, kSequence);
  put_name(out, sequence.name);
  put_definition(out, sequence.owner);
  out.put(sequence.value);
  out.put(sequence.is_called);
  out.put(sequence.restarts);
}

void put_record(ByteBuffer& out, const LargeObjectChange& change) {
  put_code(out, kLargeObject);
  out.put(static_cast<std::uint8_t>(static_cast<std::uint8_t>(change.action) | (change.unasked ? kUnaskedAction : 0)));
  out.put(change.id);
  out.put(change.offset);
  out.put_string(change.data);
  if (change.action == LargeObjectChange::Action::kSetAccess) put_access(out, *change.access);
}

LargeObjectChange read_large_object_change(ByteReader& reader) {
  using enum LargeObjectChange::Action;
  const auto code = reader.read<std::uint8_t>("a large object's change");
  LargeObjectChange change{.action = static_cast<LargeObjectChange::Action>(code & ~kUnaskedAction),
                           .id = reader.read<std::uint32_t>("a large object's id"),
                           .offset = reader.read<std::uint64_t>("a large object's offset"),
                           .data = read_text(reader),
                           .unasked = (code & kUnaskedAction) != 0};
  if (change.action < kCreate || change.action > kComment) throw Malformed{"a large object's change is unknown"};
  if (change.action != kSetAccess) return change;
  std::optional<Access> access = read_access(reader);
  if (!access) throw Malformed{"a large object has no owner"};
  change.access = std::make_shared<const Access>(std::move(*access));
  return change;
}

}  // namespace

bool is_object_record(std::uint8_t kind) { return kind >= kDdl && kind <= kLargeObject; }

void put_object_change(ByteBuffer& out, const ObjectChange& change) {
  std::visit([&](const auto& record) { put_record(out, record); }, change);
}

ObjectChange read_object_change(ByteReader& reader, std::uint8_t kind) {
  if (kind == kDdl) return read_ddl(reader);
  if (kind == kSequence) {
    return SequenceValue{read_name(reader), read_definition(reader), reader.read<std::int64_t>("a sequence's value"),
                         read_flag(reader), read_flag(reader)};
  }
  return read_large_object_change(reader);
}

}  // namespace redogate::trail
