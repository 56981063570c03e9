#include "admin/remote/pumped_source.h"

#include <algorithm>

#include "admin/remote/row_stream.h"
#include "extract/pump/forwarder.h"
#include "extract/sources/kinds/source_kinds.h"

namespace redogate::admin {
namespace {

using extract::SourceTable;
using extract::TrailRouter;

std::vector<TrailRouter::Output> one_output(const TableSelection& selection, std::size_t number, ChangeSink& sink) {
  std::vector<TrailRouter::Output> outputs(selection.trails, {nullptr});
  outputs.at(number).sink = &sink;
  return outputs;
}

// Changes the table as the rule does. False if there is no rule.
bool pass_through(const TableRule* rule, const Environment& environment, SourceTable& table) {
  if (rule == nullptr) return false;
  const extract::TrailTable passed{*rule, table.definition, environment};
  const Toggles& toggles = rule->toggles;
  if (!toggles.inserts || !toggles.updates || !toggles.deletes || toggles.converts())
    table.obstacle = "the parameters leave out or convert some operations";
  if (passed.mapper && passed.mapper->has_transient_filter()) table.obstacle = "a FILTER depends on more than the row";
  if (passed.changed) table.definition = passed.changed;
  table.is_reshaped |= passed.changed != nullptr;
  return true;
}

template <typename Kind>
struct Gatherer final : ChangeSink {
  void begin(const Transaction& /*transaction*/) override {}
  void append(const Change& /*change*/, const TablePointer& /*owner*/) override {}
  void append(const ObjectChange& change) override { all.push_back(std::get<Kind>(change)); }
  void commit() override {}

  std::vector<Kind> all;
};

}  // namespace

// What is appended to input() reaches `sink` as it would reach the remote trail.
class PumpedSource::Rules final : private ChangeSink {
 public:
  Rules(const PumpedSource& source, ChangeSink& sink)
      : route_{source.route_},
        transaction_{csn_of_copy(source.taken().snapshot().durable_at), 0, wall_clock()},
        of_pump_{route_.of_pump.extract.tables,
                 one_output(route_.of_pump.extract.tables, route_.remote_number, sink),
                 {route_.pump.name, source.environment().database, source.environment().version},
                 unused_,
                 TrailRouter::Input::kTrail},
        of_extract_{source.of_extract_.extract.tables,
                    one_output(source.of_extract_.extract.tables, route_.local_number, *this), source.environment(),
                    unused_} {
    of_extract_.begin(transaction_);
  }

  ChangeSink& input() { return of_extract_; }

 private:
  void begin(const Transaction& transaction) override { of_pump_.begin(transaction); }
  void append(const Change& change, const TablePointer& owner) override { of_pump_.append(change, owner); }
  void append(const ObjectChange& change) override {
    if (extract::pump_maps(route_.of_pump, route_.remote_number, change)) of_pump_.append(change);
  }
  void commit() override { of_pump_.commit(); }

  const PumpRoute& route_;
  const Transaction transaction_;
  Statistics unused_;
  TrailRouter of_pump_;
  TrailRouter of_extract_;
};

PumpedSource::PumpedSource(const PumpRoute& route, Settings of_extract, Spawn spawn, extract::SourceSnapshot::Tell warn)
    : route_{route},
      of_extract_{std::move(of_extract)},
      narrowed_{of_extract_},
      spawn_{std::move(spawn)},
      warn_{std::move(warn)},
      source_{extract::open_snapshot(narrowed_)} {}

void PumpedSource::serve(const std::shared_ptr<PumpedSource>& source, Channel& channel) {
  source->self_ = source;
  for (;;) channel.send(SourceCalls::serve(*source, channel.receive()));
}

extract::SourceSnapshot& PumpedSource::taken() const {
  if (!is_taken_) throw Malformed{"it asks about a snapshot before it has had one taken"};
  return *source_;
}

const SourceTable& PumpedSource::table_with(std::uint32_t id) const {
  const auto found = sent_.find(id);
  if (found == sent_.end()) throw Malformed{"it asks for a table that the pump does not send"};
  return *found->second;
}

bool PumpedSource::pump_takes(const TableDefinition& table) const {
  return extract::pump_takes(route_.of_pump, route_.remote_number, table);
}

std::optional<SourceTable> PumpedSource::as_sent(const SourceTable& table) const {
  SourceTable sent = table;
  const auto rule_of = [&](const Settings& group, std::size_t trail) {
    return extract::rule_in_trail(group.extract.tables, trail, *sent.definition);
  };
  if (!pass_through(rule_of(of_extract_, route_.local_number), environment(), sent) || !pump_takes(*sent.definition))
    return std::nullopt;
  pass_through(rule_of(route_.of_pump, route_.remote_number), environment(), sent);
  return sent;
}

std::optional<TableName> PumpedSource::name_as_sent(const TableName& name) const {
  const auto renamed = [](const TableRule& rule, const TableName& old) {
    return rule.target.table.empty() ? old : rule.target.fill_in(old);
  };
  const TableRule* first = extract::rule_in_trail(of_extract_.extract.tables, route_.local_number, {name, {}});
  if (first == nullptr) return std::nullopt;
  const TableDefinition captured{renamed(*first, name), {}};
  if (!pump_takes(captured)) return std::nullopt;
  return renamed(*extract::rule_in_trail(route_.of_pump.extract.tables, route_.remote_number, captured), captured.name);
}

// False if there was nothing to leave out.
bool PumpedSource::narrow_to_what_is_sent() {
  std::set<TableName> kept;
  std::set<TableName> others;
  for (const SourceTable& table : source_->tables()) {
    std::set<TableName>& names = as_sent(table) ? kept : others;
    names.insert(table.definition->name);
    names.insert(table.definition->ancestors.begin(), table.definition->ancestors.end());
  }
  std::erase_if(others, [&](const TableName& name) { return kept.contains(name); });
  TableSelection& selection = narrowed_.extract.tables;
  for (const TableName& name : others)
    selection.excluded.push_back({NamePattern::literal(name.schema), NamePattern::literal(name.table)});
  // Its columns would look like mistakes.
  std::erase_if(selection.included, [&](const TableRule& rule) {
    return !others.empty() && !rule.columns.names.empty() &&
           std::ranges::none_of(kept, [&](const TableName& name) { return rule.pattern.matches(name); });
  });
  return !others.empty();
}

std::pair<Snapshot, std::vector<SourceTable>> PumpedSource::take() {
  const std::lock_guard lock{snapshot_mutex_};
  is_taken_ = false;
  sent_.clear();
  source_->take();
  if (narrow_to_what_is_sent()) source_->take();
  std::vector<SourceTable> tables;
  for (const SourceTable& table : source_->tables()) {
    std::optional<SourceTable> sent = as_sent(table);
    if (!sent) continue;
    tables.push_back(std::move(*sent));
    sent_[table.definition->source_id] = &table;
  }
  is_taken_ = true;
  sends_large_objects_ = large_objects() == LargeObjectShare::kAll;
  return {source_->snapshot(), std::move(tables)};
}

Snapshot PumpedSource::take_again() {
  const std::lock_guard lock{snapshot_mutex_};
  source_->take_again();
  return source_->snapshot();
}

template <typename Kind>
std::vector<Kind> PumpedSource::through_rules(const std::vector<Kind>& changes) {
  Gatherer<Kind> gatherer;
  Rules rules{*this, gatherer};
  for (const Kind& change : changes) rules.input().append(change);
  return std::move(gatherer.all);
}

std::vector<Ddl> PumpedSource::schema() { return through_rules(taken().schema()); }
std::vector<SequenceValue> PumpedSource::sequences(const std::optional<std::set<std::uint32_t>>& owners) {
  return through_rules(taken().sequences(owners));
}
std::vector<SequenceValue> PumpedSource::exact_sequences() { return through_rules(taken().exact_sequences()); }

LargeObjectShare PumpedSource::large_objects() {
  const LargeObjectChange sample{.unasked = !of_extract_.large_objects.has_value()};
  return extract::pump_maps(route_.of_pump, 0, sample) && is_taken_ ? source_->large_objects()
                                                                    : LargeObjectShare::kNone;
}

std::vector<extract::ViewRefresh> PumpedSource::view_refreshes() {
  std::vector<extract::ViewRefresh> sent;
  for (const extract::ViewRefresh& refresh : source_->view_refreshes()) {
    if (const auto name = name_as_sent(refresh.name)) sent.push_back({*name, refresh.with_data});
  }
  return sent;
}

postgres::TextRows PumpedSource::survey(postgres::Survey what, const std::vector<std::int64_t>& numbers) {
  using enum postgres::Survey;
  if (what == kTables || what == kSequences) return survey_of_what_is_sent(what);
  if (what == kSequenceState && (numbers.empty() || !sent_sequences_.contains(numbers.front())))
    throw Malformed{"it asks for a sequence that the pump does not send"};
  return what == kRole || what == kSequenceState || sends_large_objects_ ? taken().survey(what, numbers)
                                                                         : postgres::TextRows{};
}

postgres::TextRows PumpedSource::survey_of_what_is_sent(postgres::Survey what) {
  std::set<TableName> families;  // A TABLE may name only a table above these.
  for (const auto& [id, table] : sent_) {
    families.insert(table->definition->name);
    families.insert(table->definition->ancestors.begin(), table->definition->ancestors.end());
  }
  // False if the table whose name begins at that place is not sent.
  const auto rename = [&](std::vector<std::string>& row, std::size_t place) {
    const TableName name{row.at(place), row.at(place + 1)};
    const std::optional<TableName> sent = name_as_sent(name);
    if (sent) std::tie(row[place], row[place + 1]) = std::tie(sent->schema, sent->table);
    return families.contains(name) || (sent && !any_matches(narrowed_.extract.tables.excluded, name));
  };
  postgres::TextRows rows;
  for (std::vector<std::string>& row : taken().survey(what, {})) {
    const TableName name{row.at(0), row.at(1)};
    if (what == postgres::Survey::kTables) {
      if (!rename(row, 0)) continue;
      if (!row.at(2).empty() && !rename(row, 2)) row[2] = row[3] = "";
    } else {
      const auto names_it = [&](const TableRule& rule) { return rule.pattern.matches(name); };
      const bool is_sent =
          row.at(3).empty() ? name_as_sent(name) || std::ranges::any_of(of_extract_.extract.tables.sequences, names_it)
                            : rename(row, 4);
      if (!is_sent || any_matches(of_extract_.extract.tables.excluded, name) ||
          any_matches(route_.of_pump.extract.tables.excluded, name))
        continue;
      sent_sequences_.insert(std::stoll(row.at(7)));
    }
    rows.push_back(std::move(row));
  }
  return rows;
}

std::vector<std::string> PumpedSource::pieces_of(std::uint32_t table, std::uint64_t pages) {
  if (pages == 0) throw Malformed{"it asks for pieces of no size"};
  std::vector<std::string> pieces = taken().pieces_of(table_with(table), pages);
  const std::lock_guard lock{pieces_mutex_};
  pieces_.insert(pieces.begin(), pieces.end());
  return pieces;
}

void PumpedSource::open_reader(std::uint32_t channel) {
  spawn_(channel, [self = self_.lock()](Channel& opened) { self->serve_reader(opened); });
}

void PumpedSource::serve_reader(Channel& channel) {
  std::unique_ptr<extract::TableReader> reader;
  for (;;) {
    const auto request = WireReader{channel.receive()}.take_last<ReadRequest>();
    if (const std::lock_guard lock{pieces_mutex_}; !pieces_.contains(request.condition))
      throw Malformed{"it asks for rows by a condition of its own"};
    const std::shared_lock lock{snapshot_mutex_};
    RowSender sender{channel};
    try {
      Rules rules{*this, sender};
      if (!reader) reader = source_->open_reader();
      if (request.table != extract::kLargeObjectsId) {
        reader->read(table_with(request.table), request.condition, rules.input());
      } else if (sends_large_objects_) {
        reader->read_large_objects(rules.input());
      }
      sender.finish(std::nullopt);
    } catch (const Error& error) {
      reader.reset();
      sender.finish(Failure::of(error));
    }
  }
}

}  // namespace redogate::admin
