#include <fmt/core.h>

#include <cstdio>

#include "admin/commands/change_choice.h"
#include "admin/commands/change_counts.h"
#include "admin/commands/commands.h"
#include "common/base/json.h"
#include "common/base/text.h"
#include "common/change/datetime_text.h"
#include "common/change/definition.h"
#include "common/change/row_image.h"
#include "common/change/value_text.h"
#include "common/trail/reader.h"

namespace redogate::admin {
namespace {

using Event = trail::Reader::Event;

// A value that the log does not carry is left out.
std::string image_json(const TableDefinition& table, Bytes image) {
  std::string text;
  JsonWriter json{text};
  json.begin_object();
  ImageReader values{image};
  for (const ColumnDefinition& column : table.columns) {
    const Value value = values.next();
    if (value.present()) {
      json.key(column.name).string(value_text(column.type, value.bytes));
    } else if (value.known()) {
      json.key(column.name).null();
    }
  }
  json.end_object();
  return text;
}

// Empty if none has a value.
std::string tokens_json(Bytes tokens) {
  std::string text;
  JsonWriter json{text};
  json.begin_object();
  for (ByteReader reader{tokens}; !reader.done();) {
    const Bytes name = reader.read_string("a token's name");
    const Bytes value = reader.read_string("a token");
    if (!name.empty()) json.key(name).string(value);
  }
  json.end_object();
  return text == "{}" ? "" : text;
}

void write_common_members(const trail::Reader& reader, std::string_view op, const TableName& name, JsonWriter& json) {
  const Transaction& transaction = reader.transaction();
  json.key("op").string(op);
  json.key("database").string(reader.identity().database);
  json.key("schema").string_or_null(name.schema);
  json.key("table").string_or_null(name.table);
  json.key("xid").number(transaction.xid);
  json.key("scn").string(to_string(transaction.csn.lsn));
  json.key("timeline").number(transaction.csn.timeline);
  json.key("commit_time").string(utc_text(transaction.commit_time));
  json.key("tag").string_or_null(transaction.tag);
  json.key("seqno").number(reader.position().sequence);
  json.key("rba").number(reader.position().offset);
}

void write_members(const trail::Reader& reader, const Change& change, JsonWriter& json) {
  write_common_members(reader, to_string(change.operation), change.table->name, json);
  if (change.reloads) json.key("reload").boolean(true);
  if (change.may_be_absent) json.key("may_be_absent").boolean(true);
  json.key("old").raw(image_json(*change.table, change.old_image));
  json.key("new").raw(image_json(*change.table, change.new_image));
  if (const std::string tokens = tokens_json(change.tokens); !tokens.empty()) json.key("tokens").raw(tokens);
}

void write_members(const trail::Reader& reader, const Ddl& ddl, JsonWriter& json) {
  write_common_members(reader, "DDL", ddl.object, json);
  json.key("command_type").string(fmt::format("{} {}", to_string(ddl.verb), ddl.object_type));
  json.key("object_type").string(ddl.object_type);
  json.key("base_table_owner").string_or_null(ddl.table.name.schema);
  json.key("base_table_name").string_or_null(ddl.table.name.table);
  json.key("ddl_text").string_or_null(ddl.definition ? to_string(*ddl.definition) : ddl.statement.render());
  json.key("omitted").string_or_null(ddl.omitted);
}

void write_members(const trail::Reader& reader, const SequenceValue& sequence, JsonWriter& json) {
  write_common_members(reader, "SEQUENCE", sequence.name, json);
  json.key("value").string(std::to_string(sequence.value));
  json.key("is_called").boolean(sequence.is_called);
  json.key("restarts").boolean(sequence.restarts);
}

void write_members(const trail::Reader& reader, const LargeObjectChange& change, JsonWriter& json) {
  write_common_members(reader, to_string(change.action), {}, json);
  json.key("oid").number(change.id);
  json.key("offset").number(change.offset);
  json.key("data").string_or_null(change.data.empty() ? "" : value_text(ValueType::kBytea, change.data));
  if (change.access) json.key("owner").string(change.access->owner);
}

std::string as_json(const trail::Reader& reader, Event event) {
  std::string text;
  JsonWriter json{text};
  json.begin_object();
  if (event == Event::kChange) {
    write_members(reader, reader.change(), json);
  } else {
    std::visit([&](const auto& change) { write_members(reader, change, json); }, reader.object_change());
  }
  json.end_object();
  return text;
}

std::string as_text(const Ddl& ddl) {
  if (ddl.effect == DdlEffect::kWrittenByReplicat) return "Written by a replicat";
  if (!ddl.omitted.empty()) return fmt::format("DDL {}, without {}", describe(ddl), ddl.omitted);
  if (ddl.definition) return "DDL " + to_string(*ddl.definition);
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
  if (!change.old_image.empty()) line += " old " + image_json(*change.table, change.old_image);
  if (!change.new_image.empty()) line += " new " + image_json(*change.table, change.new_image);
  if (const std::string tokens = tokens_json(change.tokens); !tokens.empty()) line += " tokens " + tokens;
  return printable(line);
}

std::string heartbeat_json(const trail::Reader& reader, const Heartbeat& heartbeat) {
  std::string text;
  JsonWriter json{text};
  json.begin_object();
  json.key("op").string("HEARTBEAT");
  json.key("database").string(reader.identity().database);
  json.key("complete_until").string(utc_text(heartbeat.complete_until));
  json.key("source_clock_ahead_microseconds").number(heartbeat.source_ahead.count());
  json.key("seqno").number(reader.heartbeat_position().sequence);
  json.key("rba").number(reader.heartbeat_position().offset);
  json.key("hops").begin_array();
  for (const Heartbeat::Hop& hop : heartbeat.hops)
    json.begin_object().key("group").string(hop.group).key("time").string(utc_text(hop.time)).end_object();
  json.end_array().end_object();
  return safe_json(text);
}

std::string heartbeat_text(const trail::Reader& reader, const Heartbeat& heartbeat, const Path& trail) {
  return fmt::format("Heartbeat of {}, written {}, complete until {}, at {}", heartbeat.path(),
                     utc_text(heartbeat.hops.front().time), utc_text(heartbeat.complete_until),
                     trail::describe(trail, reader.heartbeat_position()));
}

void print_dumped_line(std::string line) {
  line += '\n';
  if (std::fwrite(line.data(), 1, line.size(), stdout) != line.size())
    throw_system_error(errno, "write to", "standard output");
}

struct DumpOptions {
  bool json = false;
  bool with_heartbeats = false;
  ChangeChoice choice{};
  std::optional<ChangeCounts::By> count{};
  std::uint64_t limit = UINT64_MAX;  // Of changes.
};

class Dump {
 public:
  Dump(Call& call, const Path& name, DumpOptions options)
      : call_{call}, name_{name}, trail_{call.home().resolve(name)}, options_{std::move(options)} {}

  void run() {
    FileSystem& files = call_.home().files();
    check_first_file(trail::list_files(files, trail_));
    call_.printed_itself = true;
    // Only up to the last whole transaction as it is now, so that it ends however fast the trail grows.
    const Csn last = trail::find_last_commit(files, trail_);
    reader_.pass_files_before(std::max(choice_.start.sequence, trail::find_first_file(files, trail_, choice_.range)));
    if (options_.count) counts_.emplace(*options_.count, options_.json, print_dumped_line);
    if (options_.with_heartbeats) reader_.on_heartbeat([this](const Heartbeat& heartbeat) { take(heartbeat); });
    for (Event event = reader_.next(); event != Event::kDry && reader_.transaction().csn <= last;
         event = reader_.next()) {
      if (choice_.range.ends_before(reader_.transaction())) break;
      try {
        if (choice_.range.has(reader_.transaction())) take(event);
      } catch (const Malformed& malformed) {
        throw trail::damage(trail_, reader_.position(), malformed.what());
      }
      if (taken_ == options_.limit) break;
    }
    if (counts_) counts_->finish();
    if (has_seen_row_ && !could_ask_ && taken_ == 0)
      Call::warn_beside_output("no table in that part of the trail has such a name, key and columns");
  }

 private:
  void check_first_file(const std::vector<std::uint32_t>& sequences) const {
    if (sequences.empty()) {
      throw Error{Code::kTrailMissing, fmt::format("trail {} has no files", trail_.string()),
                  "INFO EXTTRAIL * lists the trails."};
    }
    if (choice_.start == TrailPosition{} || std::ranges::binary_search(sequences, choice_.start.sequence)) return;
    throw Error{Code::kTrailMissing,
                fmt::format("there is no file {}", trail::file_path(trail_, choice_.start.sequence).string()),
                fmt::format("The trail has the files from {} to {}.", sequences.front(), sequences.back())};
  }

  void take(const Heartbeat& heartbeat) const {
    const CommitRange& range = choice_.range;
    const Timestamp time = heartbeat.complete_until;
    if (reader_.heartbeat_position() < choice_.start || time < range.from.time ||
        (range.to.time && time >= range.to.time))
      return;
    print_dumped_line(options_.json ? heartbeat_json(reader_, heartbeat) : heartbeat_text(reader_, heartbeat, name_));
  }

  void take(Event event) {
    if (event == Event::kBegin && !options_.json && !counts_) heading_ = as_text(reader_, event, name_);
    if ((event != Event::kChange && event != Event::kObjectChange) || !is_wanted(event)) return;
    ++taken_;
    if (counts_) return counts_->add(reader_, event);
    if (!heading_.empty()) print_dumped_line(std::exchange(heading_, ""));
    print_dumped_line(options_.json ? safe_json(as_json(reader_, event)) : as_text(reader_, event, name_));
  }

  bool is_wanted(Event event) {
    if (reader_.position() < choice_.start) return false;
    if (event == Event::kObjectChange) {
      const Ddl* ddl = std::get_if<Ddl>(&reader_.object_change());
      if (ddl != nullptr && ddl->effect == DdlEffect::kWrittenByReplicat)
        return !options_.json && !counts_ && !choice_.picks_within_transactions();
      return choice_.has(reader_.object_change());
    }
    has_seen_row_ = true;
    could_ask_ = could_ask_ || (choice_.has_table(*reader_.table()) && choice_.can_ask(*reader_.table()));
    return choice_.has(reader_.change());
  }

  Call& call_;
  Path name_;
  Path trail_;
  DumpOptions options_;
  const ChangeChoice& choice_ = options_.choice;
  trail::Reader reader_{call_.home().files(), trail_, std::nullopt};
  std::optional<ChangeCounts> counts_;
  std::string heading_;  // Of the transaction in hand, until one of its changes is printed.
  std::uint64_t taken_ = 0;
  bool has_seen_row_ = false;
  bool could_ask_ = false;
};

ChangeCounts::By take_grouping(params::Scanner& in) {
  if (!in.accept("BY")) return ChangeCounts::By::kNothing;
  if (in.accept("TABLE")) return ChangeCounts::By::kTable;
  if (in.accept("TRANSACTION")) return ChangeCounts::By::kTransaction;
  throw in.unexpected("TABLE or TRANSACTION");
}

}  // namespace

void dump_trail(Call& call) {
  static constexpr auto kOptions =
      std::to_array<std::string_view>({"FORMAT", "HEARTBEATS", "TABLE", "OPERATION", "KEY", "COLUMN", "VALUE", "XID",
                                       "CSN", "FROM", "TO", "EXTSEQNO", "COUNT", "LIMIT"});
  params::Scanner& in = call.in;
  const std::string name = in.trail_name();
  DumpOptions options{call.session.json};
  while (!in.at_end()) {
    if (in.accept("HEARTBEATS")) {
      options.with_heartbeats = true;
    } else if (in.accept("FORMAT")) {
      options.json = in.accept("JSON");
      if (!options.json && !in.accept("TEXT")) throw in.unexpected("JSON or TEXT");
    } else if (in.accept("COUNT")) {
      options.count = take_grouping(in);
    } else if (in.accept("LIMIT")) {
      options.limit = in.number("LIMIT", 1, INT64_MAX);
    } else if (!options.choice.take_option(in)) {
      throw in.unknown("option", kOptions);
    }
  }
  if (options.count && options.with_heartbeats)
    throw mistake("COUNT counts changes, so it does not go with HEARTBEATS");
  try {
    Dump{call, name, std::move(options)}.run();
  } catch (const Error& error) {
    if (error.code() != Code::kTrailMissing || !call.printed_itself) throw;
    throw Error{error.code(), error.cause(), "Put the file back, or begin after it with EXTSEQNO."};
  }
}

void print_trail(Call& call, const Path& name, bool json, bool with_heartbeats) {
  Dump{call, name, {json, with_heartbeats}}.run();
}

}  // namespace redogate::admin
