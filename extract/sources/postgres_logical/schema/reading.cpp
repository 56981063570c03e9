#include "extract/sources/postgres_logical/schema/reading.h"

namespace redogate::extract::logical {
namespace {

bool read_flag(ByteReader& reader) { return reader.read<std::uint8_t>("a flag") != 0; }

void put_oids(ByteBuffer& out, const std::set<Oid>& oids) {
  out.put_varint(oids.size());
  for (const Oid oid : oids) out.put(oid);
}

std::set<Oid> read_oids(ByteReader& reader) {
  std::set<Oid> oids;
  for (std::size_t left = reader.read_count("tables"); left > 0; --left) oids.insert(reader.read<Oid>("a table"));
  return oids;
}

void put_reading(ByteBuffer& out, const Reading& reading) {
  reading.dictionary.save(out);
  out.put_varint(reading.tables.size());
  for (const auto& [oid, table] : reading.tables) {
    out.put(oid);
    out.put_string(table.version);
    for (const bool flag : {table.is_listed, table.has_updates, table.has_identity}) out.put(flag);
  }
  out.put(reading.trigger.log_table);
  out.put_string(reading.trigger.version);
  out.put(reading.sends_generated);
  out.put_varint(reading.formulas.size());
  for (const auto& [oid, formula] : reading.formulas) {
    out.put(oid);
    out.put_string(formula);
  }
  out.put(reading.mark);
  put_oids(out, reading.copied);
}

Reading read_reading(ByteReader& reader) {
  Reading reading{Dictionary::load(reader)};
  reading.dictionary.serve_slot();
  for (std::size_t left = reader.read_count("the tables"); left > 0; --left) {
    Publishing& table = reading.tables[reader.read<Oid>("a table")];
    table = {std::string{reader.read_string("a version")}, read_flag(reader), read_flag(reader), read_flag(reader)};
  }
  reading.trigger = {reader.read<Oid>("the trigger's table"), std::string{reader.read_string("a version")}};
  reading.sends_generated = read_flag(reader);
  for (std::size_t left = reader.read_count("the formulas"); left > 0; --left) {
    std::string& formula = reading.formulas[reader.read<Oid>("a default")];
    formula = reader.read_string("a formula");
  }
  reading.mark = reader.read<std::uint64_t>("a mark");
  reading.copied = read_oids(reader);
  return reading;
}

}  // namespace

const Publishing& Reading::publishing_of(Oid table) const {
  static const Publishing none;
  const auto found = tables.find(table);
  return found == tables.end() ? none : found->second;
}

std::string encode_schema(const SchemaState& state) {
  ByteBuffer out;
  put_reading(out, state.current);
  out.put(state.ahead.has_value());
  if (state.ahead) put_reading(out, *state.ahead);
  out.put_varint(state.flows.size());
  for (const auto& [oid, flow] : state.flows) {
    out.put(oid);
    out.put(static_cast<std::uint8_t>(flow));
  }
  put_oids(out, state.truncated);
  return std::string{out.view()};
}

SchemaState decode_schema(Bytes stored) {
  ByteReader reader{stored};
  SchemaState state{read_reading(reader)};
  if (read_flag(reader)) state.ahead = read_reading(reader);
  for (std::size_t left = reader.read_count("the tables"); left > 0; --left) {
    Flow& flow = state.flows[reader.read<Oid>("a table")];
    flow = Flow{reader.read<std::uint8_t>("a table's flow")};
    if (flow > Flow::kStale) throw Malformed{"a table's flow is unknown"};
  }
  state.truncated = read_oids(reader);
  reader.expect_end("the schema");
  return state;
}

std::optional<TypeRow> base_of(const Dictionary& dictionary, Oid oid) {
  auto type = dictionary.find<TypeRow>(oid);
  while (type && type->base != 0) type = dictionary.find<TypeRow>(type->base);
  return type;
}

bool comes_in_binary(const Dictionary& dictionary, Oid type) {
  const auto base = base_of(dictionary, type);
  return base && (is_value_type(base->oid) || base->kind == typtype::kEnum);
}

bool is_logged_table(const ClassRow& table) { return table.kind == relkind::kTable && table.has_logged_rows(); }

std::vector<ClassRow> captured_classes(const Dictionary& dictionary, const Relations& relations) {
  std::vector<ClassRow> tables = dictionary.classes();
  std::erase_if(tables,
                [&](const ClassRow& table) { return !is_logged_table(table) || relations.rule_for(table) == nullptr; });
  return tables;
}

}  // namespace redogate::extract::logical
