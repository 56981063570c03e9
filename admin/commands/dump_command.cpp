#include <fmt/core.h>

#include <cstdio>

#include "admin/commands/commands.h"
#include "common/base/json_text.h"
#include "common/base/text.h"
#include "common/change/datetime_text.h"
#include "common/change/row_image.h"
#include "common/change/value_text.h"
#include "common/daemon/safe_json.h"
#include "common/trail/reader.h"

namespace redogate::admin {
namespace {

using Event = trail::Reader::Event;

// A value that the log does not carry is left out.
void append_image(const TableDefinition& table, Bytes image, std::string& out) {
  out += '{';
  ImageReader values{image};
  for (const ColumnDefinition& column : table.columns) {
    const Value value = values.next();
    if (!value.known()) continue;
    if (out.back() != '{') out += ',';
    append_json_string(column.name, out);
    out += ':';
    if (value.present()) {
      append_json_string(value_text(column.type, value.bytes), out);
    } else {
      out += "null";
    }
  }
  out += '}';
}

void append_tokens(Bytes tokens, std::string& out) {
  out += '{';
  for (ByteReader reader{tokens}; !reader.done();) {
    if (out.back() != '{') out += ',';
    append_json_string(reader.read_string("a token's name"), out);
    append_json_string(reader.read_string("a token"), out += ':');
  }
  out += '}';
}

std::string text_or_null(const std::string& text) { return text.empty() ? "null" : Datum{text}.json; }

// The fields that all records have, without the closing brace.
std::string json_head(const trail::Reader& reader, std::string_view op, const TableName& name) {
  const Transaction& transaction = reader.transaction();
  return fmt::format(
      R"({{"op":"{}","database":{},"schema":{},"table":{},"xid":{},"scn":"{}","timeline":{},"commit_time":"{}","tag":{},"seqno":{},"rba":{})",
      op, Datum{reader.identity().database}.json, text_or_null(name.schema), text_or_null(name.table), transaction.xid,
      to_string(transaction.csn.lsn), transaction.csn.timeline, utc_text(transaction.commit_time),
      text_or_null(transaction.tag), reader.position().sequence, reader.position().offset);
}

std::string as_json(const trail::Reader& reader, const Change& change) {
  std::string line = json_head(reader, to_string(change.operation), change.table->name);
  if (change.reloads) line += R"(,"reload":true)";
  if (change.may_be_absent) line += R"(,"may_be_absent":true)";
  append_image(*change.table, change.old_image, line += R"(,"old":)");
  append_image(*change.table, change.new_image, line += R"(,"new":)");
  if (!change.tokens.empty()) append_tokens(change.tokens, line += R"(,"tokens":)");
  return line += '}';
}

std::string as_json(const trail::Reader& reader, const Ddl& ddl) {
  return json_head(reader, "DDL", ddl.object) +
         fmt::format(
             R"(,"command_type":"{0} {1}","object_type":"{1}","base_table_owner":{2},"base_table_name":{3},"ddl_text":{4},"omitted":{5}}})",
             to_string(ddl.verb), ddl.object_type, text_or_null(ddl.table.name.schema),
             text_or_null(ddl.table.name.table), text_or_null(ddl.statement.render()), text_or_null(ddl.omitted));
}

std::string as_json(const trail::Reader& reader, const SequenceValue& sequence) {
  return json_head(reader, "SEQUENCE", sequence.name) + fmt::format(R"(,"value":"{}","is_called":{},"restarts":{}}})",
                                                                    sequence.value, sequence.is_called,
                                                                    sequence.restarts);
}

std::string as_json(const trail::Reader& reader, const LargeObjectChange& change) {
  return json_head(reader, to_string(change.action), {}) +
         fmt::format(R"(,"oid":{},"offset":{},"data":{}}})", change.id, change.offset,
                     text_or_null(change.data.empty() ? "" : value_text(ValueType::kBytea, change.data)));
}

std::string as_json(const trail::Reader& reader, Event event) {
  if (event == Event::kChange) return as_json(reader, reader.change());
  return std::visit([&](const auto& change) { return as_json(reader, change); }, reader.object_change());
}

std::string as_text(const Ddl& ddl) {
  if (ddl.effect == DdlEffect::kWrittenByReplicat) return "Written by a replicat";
  if (!ddl.omitted.empty()) return fmt::format("DDL {}, without {}", describe(ddl), ddl.omitted);
  return "DDL " + (ddl.statement.empty() ? describe(ddl) : ddl.statement.render());
}

std::string as_text(const SequenceValue& sequence) {
  return fmt::format("SEQUENCE {} {} {}", to_string(sequence.name), sequence.restarts ? "restarts at" : "is at",
                     sequence.value);
}

std::string as_text(const LargeObjectChange& change) {
  return fmt::format("{} {}, offset {}, {} bytes", to_string(change.action), change.id, change.offset,
                     change.data.size());
}

std::string as_text(const trail::Reader& reader, Event event, const Path& trail) {
  const Transaction& transaction = reader.transaction();
  if (event == Event::kBegin) {
    return fmt::format("Transaction {}, CSN {}, committed {}, at {}", transaction.xid, to_string(transaction.csn),
                       utc_text(transaction.commit_time), trail::describe(trail, reader.position()));
  }
  if (event == Event::kObjectChange)
    return "  " + printable(std::visit([](const auto& change) { return as_text(change); }, reader.object_change()));
  const Change& change = reader.change();
  std::string line = fmt::format("  {} {}", to_string(change.operation), to_string(change.table->name));
  if (!change.old_image.empty()) append_image(*change.table, change.old_image, line += " old ");
  if (!change.new_image.empty()) append_image(*change.table, change.new_image, line += " new ");
  if (!change.tokens.empty()) append_tokens(change.tokens, line += " tokens ");
  return printable(line);
}

}  // namespace

void dump_trail(Call& call) {
  const std::string name = call.in.trail_name();
  bool json = call.session.json;
  if (call.in.accept("FORMAT")) {
    json = call.in.accept("JSON");
    if (!json && !call.in.accept("TEXT")) throw call.in.unexpected("JSON or TEXT");
  }
  call.in.expect_end();
  print_trail(call, name, json);
}

void print_trail(Call& call, const Path& name, bool json) {
  FileSystem& files = call.home().files();
  const Path trail = call.home().resolve(name);
  if (trail::list_files(files, trail).empty()) {
    throw Error{Code::kTrailMissing, fmt::format("trail {} has no files", trail.string()),
                "INFO EXTTRAIL * lists the trails."};
  }
  call.printed_itself = true;
  // Only up to the last whole transaction as it is now, so that it ends however fast the trail grows.
  const Csn last = trail::find_last_commit(files, trail);
  trail::Reader reader{files, trail, std::nullopt};
  for (Event event = reader.next(); event != Event::kDry && reader.transaction().csn <= last; event = reader.next()) {
    if (event != Event::kChange && event != Event::kObjectChange && (json || event != Event::kBegin)) continue;
    const Ddl* ddl = event == Event::kObjectChange ? std::get_if<Ddl>(&reader.object_change()) : nullptr;
    if (json && ddl != nullptr && ddl->effect == DdlEffect::kWrittenByReplicat) continue;
    try {
      const std::string line = (json ? safe_json(as_json(reader, event)) : as_text(reader, event, name)) + '\n';
      if (std::fwrite(line.data(), 1, line.size(), stdout) != line.size())
        throw_system_error(errno, "write to", "standard output");
    } catch (const Malformed& malformed) {
      throw trail::damage(trail, reader.position(), malformed.what());
    }
  }
}

}  // namespace redogate::admin
