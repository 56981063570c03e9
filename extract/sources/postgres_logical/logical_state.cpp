#include "extract/sources/postgres_logical/logical_state.h"

#include <fmt/core.h>

#include "common/base/secrecy.h"
#include "common/base/stored_time.h"
#include "extract/sources/postgres_wal/recovery/wal_state.h"

namespace redogate::extract::logical {

LogPlace LogicalState::place_of(Csn point) const {
  const std::string segment = source.segment_name(point.timeline, point.lsn);
  return {segment, point.lsn, fmt::format("{}  LSN {}", segment, to_string(point.lsn))};
}

SourceState encode_state(const LogicalState& state) {
  ByteBuffer fixed;
  put_identity(fixed, state.source);
  fixed.put(state.instance);
  put_lsn(fixed, state.began);

  ByteBuffer changing;
  changing.put_string(*state.schema);
  put_csn(changing, state.position);
  put_time(changing, state.time);
  changing.put(state.recent_xid);
  changing.put_varint(state.sequences.size());
  for (const auto& [oid, sequence] : state.sequences) {
    changing.put(oid);
    changing.put(sequence.value);
    changing.put(sequence.is_called);
  }
  return {to_blob(fixed.view()), to_blob(changing.view())};
}

void read_fixed_part(ByteReader& reader, LogicalState& state) {
  state.source = read_identity(reader);
  state.instance = reader.read<std::uint64_t>("the extract's id");
  state.began = read_lsn(reader);
}

void read_changing_part(ByteReader& reader, LogicalState& state) {
  state.schema = to_blob(reader.read_string("the schema"));
  state.position = read_csn(reader);
  state.time = read_time(reader, "the source's time");
  state.recent_xid = reader.read<std::uint64_t>("an xid");
  for (std::size_t left = reader.read_count("the sequences"); left > 0; --left) {
    SequenceState& sequence = state.sequences[reader.read<Oid>("a sequence")];
    sequence = {reader.read<std::int64_t>("a sequence's value"), reader.read<std::uint8_t>("a flag") != 0};
  }
}

LogicalState decode_state(const SourceState& stored) {
  LogicalState state;
  ByteReader fixed{*stored.fixed};
  ByteReader changing{*stored.changing};
  read_fixed_part(fixed, state);
  read_changing_part(changing, state);
  return state;
}

Blob stored_schema(const SchemaState& schema) {
  return std::make_shared<const std::string>(stored_dictionary(encode_schema(schema)));
}

SchemaState schema_of(const LogicalState& state) {
  try {
    return decode_schema(secrecy::reveal_whole(*state.schema, "the dictionary in the checkpoint file"));
  } catch (const Malformed& malformed) {
    throw damaged_dictionary_error(malformed);
  }
}

}  // namespace redogate::extract::logical
