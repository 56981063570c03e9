#include "common/daemon/statistics.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/base/patched_file.h"
#include "common/base/stored_time.h"
#include "common/base/text.h"

namespace redogate {
namespace {

constexpr SealedFormat kStatisticsFormat{.magic = "RGCOUNTS", .version = 1, .name = "statistics file"};

constexpr auto kNames = std::to_array<std::string_view>(
    {"inserts", "updates", "deletes", "truncates", "discards", "insert collisions", "update collisions",
     "key update collisions", "delete collisions", "ignored", "insertrowexists conflicts", "updaterowexists conflicts",
     "updaterowmissing conflicts", "deleterowexists conflicts", "deleterowmissing conflicts", "exceptions",
     "errors ignored"});
static_assert(kNames.size() == Counts{}.values.size());

void put(ByteBuffer& out, const Counts& counts) {
  out.put_varint(counts.values.size());
  for (const std::uint64_t value : counts.values) out.put_varint(value);
}

Counts read_counts(ByteReader& reader) {
  Counts counts;
  for (std::size_t index = 0, count = reader.read_count("the counters"); index < count; ++index) {
    const std::uint64_t value = reader.read_varint("a counter");
    if (index < counts.values.size()) counts.values[index] = value;
  }
  return counts;
}

TableName read_name(ByteReader& reader) {
  return {std::string{reader.read_string("a schema")}, std::string{reader.read_string("a table")}};
}

// The beginning of the day or hour, from as much of the local time's text as names it.
Timestamp start_of(Timestamp time, std::size_t characters, std::string_view rest) {
  return parse_local_time(format_local_time(time).substr(0, characters).append(rest)).value_or(time);
}

}  // namespace

std::uint64_t Counts::operations() const {
  using enum Counter;
  return (*this)[kInserts] + (*this)[kUpdates] + (*this)[kDeletes] + (*this)[kTruncates];
}

std::uint64_t Counts::collisions() const {
  using enum Counter;
  return (*this)[kInsertCollisions] + (*this)[kUpdateCollisions] + (*this)[kKeyUpdateCollisions] +
         (*this)[kDeleteCollisions];
}

Counts& Counts::operator+=(const Counts& more) {
  std::ranges::transform(values, more.values, values.begin(), std::plus{});
  return *this;
}

Counts operator-(Counts later, const Counts& earlier) {
  std::ranges::transform(later.values, earlier.values, later.values.begin(), std::minus{});
  return later;
}

std::string_view to_string(Counter counter) { return kNames.at(static_cast<std::size_t>(counter)); }

std::string summarize(const Counts& counts) {
  std::vector<std::string> parts;
  for (std::size_t index = 0; index < kNames.size(); ++index) {
    if (counts.values[index] > 0) parts.push_back(fmt::format("{} {}", counts.values[index], kNames[index]));
  }
  return parts.empty() ? "no changes" : join(parts, ", ");
}

Statistics Statistics::load(const Home& home, const std::string& group) {
  Statistics fresh;
  fresh.since_.fill(wall_clock());
  Statistics loaded = fresh;
  try {
    read_patched_file(home.files(), home.statistics_file(group), kStatisticsFormat, "", [&](ByteReader& body) {
      for (Timestamp& since : loaded.since_) since = read_time(body, "a period's start");
      for (std::size_t left = body.read_count("the tables"); left > 0; --left) {
        Table& table = loaded.tables_[Pair{read_name(body), read_name(body)}];
        table.total = read_counts(body);
        for (Counts& before : table.before) before = read_counts(body);
      }
    });
  } catch (const Error& error) {
    if (error.code() != Code::kCheckpointDamaged) throw;
    return fresh;
  }
  loaded.advance(wall_clock());
  return loaded;
}

void Statistics::save(const Home& home, const std::string& group) const {
  ByteBuffer body;
  for (const Timestamp since : since_) put_time(body, since);
  body.put_varint(tables_.size());
  for (const auto& [pair, table] : tables_) {
    for (const TableName* name : {&pair.source, &pair.target}) {
      body.put_string(name->schema);
      body.put_string(name->table);
    }
    put(body, table.total);
    for (const Counts& before : table.before) put(body, before);
  }
  patch_file(home.files(), home.statistics_file(group), seal(kStatisticsFormat, body.view()), Durably::kNo);
}

void Statistics::advance(Timestamp now) {
  if (const Timestamp day = start_of(now, 10, ""); day > since(Period::kDaily)) begin_period(Period::kDaily, day);
  if (const Timestamp hour = start_of(now, 13, ":00"); hour > since(Period::kHourly))
    begin_period(Period::kHourly, hour);
}

void Statistics::begin_period(Period period, Timestamp at) {
  since_[static_cast<std::size_t>(period)] = at;
  for (auto& [pair, table] : tables_) table.before[static_cast<std::size_t>(period)] = table.total;
}

std::map<Statistics::Pair, Counts> Statistics::during(Period period) const {
  std::map<Pair, Counts> counts;
  for (const auto& [pair, table] : tables_) counts[pair] = table.total - table.before[static_cast<std::size_t>(period)];
  return counts;
}

Counts Statistics::sum() const {
  Counts sum;
  for (const auto& [pair, table] : tables_) sum += table.total;
  return sum;
}

}  // namespace redogate
