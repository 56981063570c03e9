#include "extract/sources/mysql/mysql_state.h"

#include <fmt/core.h>

#include "common/base/stored_time.h"

namespace redogate::extract::binlog {
namespace {

void put_gtids(ByteBuffer& out, const GtidSet& set) {
  out.put(set.is_mariadb());
  out.put_string(set.text());
}

GtidSet read_gtids(ByteReader& reader) {
  const bool is_mariadb = reader.read<std::uint8_t>("a flag") != 0;
  return GtidSet::parse(reader.read_string("the GTIDs"), is_mariadb);
}

}  // namespace

LogPlace MysqlState::place_of(Lsn lsn) const {
  return {file, lsn, fmt::format("{}{}LSN {}", file, file.empty() ? "" : "  ", to_string(lsn))};
}

SourceState encode_state(const MysqlState& state) {
  ByteBuffer fixed;
  fixed.put(state.label.system_id);
  fixed.put_string(state.label.database);
  fixed.put(state.label.version);
  fixed.put(state.label.instance);
  put_lsn(fixed, state.began);
  fixed.put_varint(state.collations.size());
  for (const auto& [id, collation] : state.collations) {
    fixed.put(id);
    fixed.put_string(collation.set);
    fixed.put(static_cast<std::uint8_t>(collation.longest_character));
  }
  ByteBuffer changing;
  put_gtids(changing, state.restart.read);
  changing.put_string(*state.restart.catalog);
  put_lsn(changing, state.position);
  put_time(changing, state.time);
  changing.put_string(state.server);
  put_time(changing, state.newest_file_made);
  changing.put_string(state.file);
  return {to_blob(fixed.view()), to_blob(changing.view())};
}

void read_fixed_part(ByteReader& reader, MysqlState& state) {
  SourceLabel& label = state.label;
  label.system_id = label.present_system_id = reader.read<std::uint64_t>("the server's id");
  label.database = reader.read_string("the database's name");
  label.version = reader.read<int>("the server's version");
  label.instance = reader.read<std::uint64_t>("the instance");
  state.began = read_lsn(reader);
  for (std::size_t left = reader.read_count("the collations"); left > 0; --left) {
    Collation& collation = state.collations[reader.read<std::uint32_t>("a collation")];
    collation = {std::string{reader.read_string("a character set")}, reader.read<std::uint8_t>("a character's size")};
  }
}

void read_changing_part(ByteReader& reader, MysqlState& state) {
  state.restart = {read_gtids(reader), to_blob(reader.read_string("the catalog"))};
  state.position = read_lsn(reader);
  state.time = read_time(reader, "the log's time");
  state.server = reader.read_string("the server's id");
  state.newest_file_made = read_time(reader, "a file's time");
  state.file = reader.read_string("a file's name");
}

MysqlState decode_state(const SourceState& stored) {
  MysqlState state;
  ByteReader fixed{*stored.fixed};
  ByteReader changing{*stored.changing};
  read_fixed_part(fixed, state);
  read_changing_part(changing, state);
  return state;
}

Blob encode_progress(const Progress& progress) {
  ByteBuffer out;
  put_gtids(out, progress.read);
  out.put_varint(progress.names.size());
  for (const auto& [xid, name] : progress.names) {
    out.put(static_cast<std::uint32_t>(xid));
    out.put_string(name);
  }
  return to_blob(out.view());
}

Progress read_progress(ByteReader& reader) {
  Progress progress{read_gtids(reader), {}};
  for (std::size_t left = reader.read_count("the prepared transactions"); left > 0; --left) {
    const Xid xid{reader.read<std::uint32_t>("a transaction")};
    progress.names[xid] = reader.read_string("a transaction's name");
  }
  return progress;
}

}  // namespace redogate::extract::binlog
