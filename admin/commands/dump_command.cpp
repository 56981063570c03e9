#include <fmt/core.h>

#include <cstdio>

#include "admin/commands/commands.h"
#include "common/base/json_text.h"
#include "common/base/text.h"
#include "common/change/datetime_text.h"
#include "common/change/row_image.h"
#include "common/change/value_text.h"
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

std::string as_json(const trail::Reader& reader) {
  const Change& change = reader.change();
  const Transaction& transaction = reader.transaction();
  std::string line = fmt::format(
      R"({{"op":"{}","database":{},"schema":{},"table":{},"xid":{},"scn":"{}","timeline":{},"commit_time":"{}","tag":{},"seqno":{},"rba":{},"old":)",
      to_string(change.operation), Datum{reader.identity().database}.json, Datum{change.table->name.schema}.json,
      Datum{change.table->name.table}.json, transaction.xid, to_string(transaction.csn.lsn), transaction.csn.timeline,
      utc_text(transaction.commit_time), transaction.tag.empty() ? "null" : Datum{transaction.tag}.json,
      reader.position().sequence, reader.position().offset);
  append_image(*change.table, change.old_image, line);
  append_image(*change.table, change.new_image, line += R"(,"new":)");
  return line += '}';
}

std::string as_text(const trail::Reader& reader, Event event, const Path& trail) {
  const Transaction& transaction = reader.transaction();
  if (event == Event::kBegin) {
    return fmt::format("Transaction {}, CSN {}, committed {}, at {}", transaction.xid, to_string(transaction.csn),
                       utc_text(transaction.commit_time), trail::describe(trail, reader.position()));
  }
  const Change& change = reader.change();
  std::string line = fmt::format("  {} {}", to_string(change.operation), to_string(change.table->name));
  if (!change.old_image.empty()) append_image(*change.table, change.old_image, line += " old ");
  if (!change.new_image.empty()) append_image(*change.table, change.new_image, line += " new ");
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
    if (event != Event::kChange && (json || event != Event::kBegin)) continue;
    try {
      const std::string line = (json ? as_json(reader) : as_text(reader, event, name)) + '\n';
      if (std::fwrite(line.data(), 1, line.size(), stdout) != line.size())
        throw_system_error(errno, "write to", "standard output");
    } catch (const Malformed& malformed) {
      throw trail::damage(trail, reader.position(), malformed.what());
    }
  }
}

}  // namespace redogate::admin
