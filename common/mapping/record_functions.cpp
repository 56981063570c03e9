// The functions that tell of a change and where it came from.
#include <fmt/core.h>
#include <pwd.h>
#include <unistd.h>

#include <array>

#include "common/base/crc32c.h"
#include "common/base/text.h"
#include "common/change/datetime_text.h"
#include "common/mapping/call.h"
#include "common/mapping/value_order.h"

namespace redogate {
namespace {

using enum Formula::Type;
using State = Operand::State;

Formula one_image(const FunctionCall& call) {
  const std::size_t place = column_of(call[0], call.table);
  const ColumnDefinition& column = call.table.columns[place];
  const auto read = [column, place, before = call.name() == "BEFORE"](const Subject& subject) {
    return read_column(column, (before ? subject.before : subject.after)[place]);
  };
  return {type_of(column), read, {place}, true, value_order_of(column)};
}

Formula token(const FunctionCall& call) {
  if (!call.environment.reads_trail) throw call.mistake("is for a MAP, which reads what TOKENS has stored");
  if (call[0].kind == Expression::Kind::kCall) throw call.mistake("takes a name in quotes");
  const auto read = [name = call[0].text](const Subject& subject) {
    for (ByteReader tokens{subject.change.tokens}; !tokens.done();) {
      const Bytes own_name = tokens.read_string("a token's name");
      const Bytes value = tokens.read_string("a token");
      if (own_name.empty() && equal_ignoring_case(value, name)) return Operand::none();
      if (!own_name.empty() && equal_ignoring_case(own_name, name)) return Operand::of(std::string{value});
    }
    return Operand{State::kMissing};
  };
  return {kText, read, {}, true};
}

// The hash is part of the interface: it decides which of several replicats has a row.
Formula range(const FunctionCall& call) {
  const auto constant = [&](std::size_t place) {
    const std::string& text = call[place].text;
    return call[place].kind == Expression::Kind::kNumber && text.size() < 8 && text.find('.') == text.npos
               ? std::stoul(text)
               : 0;
  };
  const std::uint64_t bucket = constant(0);
  const std::uint64_t buckets = constant(1);
  if (bucket < 1 || bucket > buckets) throw call.mistake("takes two whole numbers, the first from 1 to the second");
  Formula formula{kNumber};
  std::vector<std::pair<std::size_t, ColumnDefinition>> hashed;
  for (std::size_t place = 2; place < call.size(); ++place) formula.columns.insert(column_of(call[place], call.table));
  for (std::size_t place = 0; place < call.table.columns.size(); ++place) {
    const ColumnDefinition& column = call.table.columns[place];
    if (call.size() == 2 && (column.key || !call.table.has_key())) formula.columns.insert(place);
    if (formula.columns.contains(place)) hashed.emplace_back(place, column);
  }
  formula.evaluate = [hashed, bucket, buckets](const Subject& subject) {
    std::uint32_t hash = 0;
    for (const auto& [place, column] : hashed) {
      Operand value = read_column(column, (subject.is_before ? subject.before : subject.after)[place]);
      if (value.state == State::kMissing) return value;
      hash = crc32c(value.text + '\0', hash);
    }
    const std::uint32_t spread = hash * 0x9E3779B1;
    return Operand::truth((spread * buckets >> 32) + 1 == bucket);
  };
  return formula;
}

std::string kind_of_change(const Subject& subject) {
  if (subject.change.operation != Operation::kUpdate) return std::string{to_string(subject.change.operation)};
  const std::vector<ColumnDefinition>& columns = subject.change.table->columns;
  for (std::size_t place = 0; place < columns.size(); ++place) {
    if (columns[place].key && subject.before[place].known() && subject.before[place] != subject.after[place])
      return "PK UPDATE";
  }
  return std::ranges::all_of(subject.after, &Value::known) ? "UPDATE" : "SQL COMPUPDATE";
}

std::string place_in_transaction(const Subject& subject) {
  const Circumstances& at = subject.circumstances;
  const bool is_last = at.is_last != nullptr && *at.is_last && (*at.is_last)();
  return at.is_first ? (is_last ? "WHOLE" : "BEGIN") : (is_last ? "END" : "MIDDLE");
}

std::optional<std::string> constant_of_run(const std::string& key, const FunctionCall& call) {
  if (key == "GGENVIRONMENT.GROUPNAME") return to_upper(call.environment.group);
  if (key == "DBENVIRONMENT.DBNAME") return call.environment.database;
  if (key == "DBENVIRONMENT.DBVERSION") return std::to_string(call.environment.version);
  if (key == "GGHEADER.TABLENAME") return to_string(call.table.name);
  std::array<char, 4096> buffer{};
  if (key == "GGENVIRONMENT.HOSTNAME") return ::gethostname(buffer.data(), buffer.size() - 1) == 0 ? buffer.data() : "";
  if (key != "GGENVIRONMENT.OSUSERNAME") return std::nullopt;
  passwd entry{};
  passwd* found = nullptr;
  ::getpwuid_r(::geteuid(), &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(::geteuid());
}

Formula last_error(const std::string& key) {
  const auto read = [key](const Subject& subject) {
    const LastError* error = subject.circumstances.error;
    if (error == nullptr) return Operand{State::kMissing};
    return Operand::of(key.ends_with("DBERRNUM")   ? error->sqlstate
                       : key.ends_with("DBERRMSG") ? error->message
                       : key.ends_with("OPTYPE")   ? kind_of_change(subject)
                       : error->is_of_mapping      ? "MAP"
                                                   : "DB");
  };
  return {kText, read, {}, true};
}

Formula environment_value(const FunctionCall& call) {
  const std::string& key = call[0].text;
  if (auto value = constant_of_run(key, call)) return {kText, [value](const Subject&) { return Operand::of(*value); }};
  const bool is_of_trail =
      key.starts_with("RECORD.") || key.starts_with("LASTERR.") || key.ends_with("TRANSACTIONINDICATOR");
  if (is_of_trail && !call.environment.reads_trail) throw call.mistake(fmt::format("has {} only in a MAP", key));
  if (key.starts_with("LASTERR.")) return last_error(key);

  const auto of = [](Formula::Type type, auto read) {
    return Formula{
        type, [read](const Subject& subject) { return Operand::of(fmt::format("{}", read(subject))); }, {}, true};
  };
  if (key.ends_with("OPTYPE")) return of(kText, kind_of_change);
  if (key.ends_with("TRANSACTIONINDICATOR")) return of(kText, place_in_transaction);
  if (key.ends_with("BEFOREAFTERINDICATOR"))
    return of(kText, [](const Subject& in) { return in.is_before ? "BEFORE" : "AFTER"; });
  if (key.ends_with("COMMITTIMESTAMP"))
    return of(kTime, [](const Subject& in) { return utc_text(in.circumstances.transaction->commit_time); });
  if (key.ends_with("FILESEQNO"))
    return of(kNumber, [](const Subject& in) { return in.circumstances.position.sequence; });
  if (key.ends_with("FILERBA")) return of(kNumber, [](const Subject& in) { return in.circumstances.position.offset; });
  if (key.ends_with("LOGRBA"))
    return of(kNumber, [](const Subject& in) { return in.circumstances.transaction->csn.timeline; });
  if (key.ends_with("ID")) return of(kNumber, [](const Subject& in) { return in.circumstances.transaction->xid; });
  return of(kNumber, [](const Subject& in) { return to_number(in.circumstances.transaction->csn.lsn); });
}

}  // namespace

std::optional<Formula> compile_record_function(const FunctionCall& call) {
  const std::string& name = call.name();
  if (name == "BEFORE" || name == "AFTER") return one_image(call);
  if (name == "TOKEN") return token(call);
  if (name == "RANGE") return range(call);
  if (name == "GETENV") return environment_value(call);
  return std::nullopt;
}

}  // namespace redogate
