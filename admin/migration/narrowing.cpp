#include "admin/migration/narrowing.h"

#include <fmt/core.h>

#include "common/base/text.h"
#include "common/postgres/tables.h"

namespace redogate::admin {
namespace {

std::string row_text(const std::vector<std::string>& columns) {
  return fmt::format(R"((ROW({})::text COLLATE "C"))", join(columns, ", "));
}

constexpr int kBitsOfLevel = 10;
constexpr int kMostBits = 30;
constexpr std::uint64_t kFewRows = 20'000;  // Shipping these is quicker than another scan.
constexpr std::size_t kMostRangesToSplit = 200;

struct Digest {
  std::uint64_t rows = 0;
  std::uint64_t sum = 0;

  friend bool operator==(const Digest&, const Digest&) = default;
};
using Digests = std::map<std::string, Digest>;  // By range.

// The columns of one side, in the order of the pair's. Operands have exact types, lest a user's operator fit better.
struct Side {
  std::vector<std::string> key;
  std::vector<std::string> columns;

  std::string range(int bits) const {
    return fmt::format("(pg_catalog.hashtextextended({}, 0) & {}::int8)", row_text(key), (1 << bits) - 1);
  }
  std::string condition(int bits, const std::vector<std::string>& ranges) const {
    return bits == 0 ? "true" : fmt::format("{} = ANY ('{{{}}}'::int8[])", range(bits), join(ranges, ","));
  }
  std::string query(const std::string& table, int bits, const std::vector<std::string>& ranges) const {
    return fmt::format(
        "SELECT {}, count(*), (sum(pg_catalog.hashtextextended({}, 0)) % 2::numeric ^ 63::numeric)::int8 FROM {} WHERE "
        "{} GROUP "
        "BY 1",
        range(bits + kBitsOfLevel), row_text(columns), table, condition(bits, ranges));
  }
};

Side side_of(const TablePair& pair, const TablePair::Member& member) {
  const replicat::TargetTable& table = *member.route->table;
  const auto in_source = [&](std::vector<std::string> names) {
    for (std::string& name : names) {
      const auto place =
          static_cast<std::size_t>(std::ranges::find(table.column_names, name) - table.column_names.begin());
      name = enclose(table.source->columns.at(place).name, '"');
    }
    return names;
  };
  return {in_source(pair.key), in_source(pair.columns)};
}

void add(Digests& digests, const std::string& range, const std::string& rows, const std::string& sum) {
  Digest& digest = digests[range];
  digest.rows += std::stoull(rows);
  digest.sum = (digest.sum + static_cast<std::uint64_t>(std::stoll(sum))) << 1 >> 1;
}

bool can_be_hashed(const TablePair& pair, const extract::PostgresQueries& source, replicat::SqlSession& target) {
  const auto prints_alike = [&](const TablePair::Member& member) {
    return member.is_as_source && member.route->table->column_names.size() == pair.columns.size() &&
           member.route->table->prints_as_source;
  };
  return std::ranges::all_of(pair.members, prints_alike) &&
         target.query("SHOW server_encoding").front().front() == source.encoding();
}

}  // namespace

Suspects narrow_down(const TablePair& pair, extract::TableReader& reader, replicat::SqlSession& target) {
  Suspects suspects;
  extract::PostgresQueries* const source = reader.postgres_queries();
  if (source == nullptr || !can_be_hashed(pair, *source, target)) return suspects;
  const Side theirs{pair.key, pair.columns};
  std::vector<std::string> ranges;
  int bits = 0;
  for (std::uint64_t rows = UINT64_MAX; rows > kFewRows && ranges.size() <= kMostRangesToSplit && bits < kMostBits;
       bits += kBitsOfLevel) {
    Digests wanted;
    Digests found;
    for (const TablePair::Member& member : pair.members) {
      const std::string table = "ONLY " + postgres::quoted_name(member.source->definition->name);
      const postgres::Result result = source->ask(*member.source, side_of(pair, member).query(table, bits, ranges));
      for (int row = 0; row < result.rows(); ++row)
        add(wanted, result.text(row, 0), result.text(row, 1), result.text(row, 2));
    }
    const replicat::Rows of_target = target.fetch_from(*pair.target, theirs.query(pair.target->sql_name, bits, ranges));
    for (const auto& row : of_target.values)
      add(found, row[0].value_or(""), row[1].value_or("0"), row[2].value_or("0"));
    for (const auto& [range, digest] : found) wanted[range];
    ranges.clear();
    rows = 0;
    for (const auto& [range, digest] : wanted) {
      if (bits == 0) suspects.rows += digest.rows;
      if (digest == found[range]) continue;
      ranges.push_back(range);
      rows += digest.rows;
    }
  }
  suspects.are_none = ranges.empty();
  suspects.on_target = theirs.condition(bits, ranges);
  suspects.on_copy = suspects.on_target;
  for (const TablePair::Member& member : pair.members)
    suspects.on_source.push_back(side_of(pair, member).condition(bits, ranges));
  return suspects;
}

Suspects rows_of_users(const TablePair& pair, const extract::SourceSnapshot& source) {
  const extract::SourceTable& table = *pair.members.front().source;
  Suspects suspects{.on_source = source.pieces_of(table, 0)};
  if (pair.target->prints_as_source)
    suspects.on_target = fmt::format("ctid IN (SELECT ctid FROM {} {})", pair.target->sql_name, table.users_rows);
  return suspects;
}

}  // namespace redogate::admin
