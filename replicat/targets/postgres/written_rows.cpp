#include "replicat/targets/postgres/written_rows.h"

#include <fmt/core.h>
#include <libpq-fe.h>

#include "common/base/text.h"
#include "common/change/table_definition.h"
#include "replicat/targets/postgres/table_access.h"
#include "replicat/targets/postgres/types.h"

namespace redogate::replicat {
namespace {

constexpr std::size_t kLongestList = 16 * kMiB;  // About a million rows. With more, the whole table is checked.

constexpr const char* kLockQuery =
    "SELECT pg_catalog.pg_advisory_xact_lock(pg_catalog.hashtext('redogate.keys'), $1::oid::int4)";

// A row for each column of each such constraint. The cast is for a domain over an enum, which has no operators.
const char* keys_query() {
  static const std::string query = fmt::format(
      R"(SELECT conname, contype = 'x', conrelid::regclass, coalesce(pg_catalog.pg_get_expr(indpred, indrelid), 'true'),
                pg_catalog.pg_get_indexdef(indexrelid, k + 1, false),
                coalesce('::' || (SELECT {} FROM pg_catalog.pg_attribute, LATERAL {} base
                                  WHERE attrelid = indrelid AND attnum = indkey[k] AND atttypid <> base.oid), '') ||
                  coalesce(' COLLATE ' || nullif(indcollation[k], 0)::regcollation, ''),
                pg_catalog.format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname),
                pg_catalog.to_jsonb(i) @> '{{"indnullsnotdistinct": true}}', k = indnkeyatts - 1
         FROM pg_catalog.pg_constraint JOIN pg_catalog.pg_index i ON indexrelid = conindid,
              pg_catalog.generate_series(0, indnkeyatts - 1) k, pg_catalog.pg_operator o
         WHERE conrelid = $1 AND contype IN ('p', 'u', 'x') AND condeferrable AND o.oid = coalesce(conexclop[k + 1], (
                 SELECT amopopr FROM pg_catalog.pg_opclass c JOIN pg_catalog.pg_amop
                   ON (amopfamily, amoplefttype, amoprighttype) = (opcfamily, opcintype, opcintype)
                 WHERE c.oid = indclass[k] AND amopstrategy = 3))
         ORDER BY conname, k)",
      type_name_query("base.oid", "-1"), base_type_query("atttypid", "-1"));
  return query.c_str();
}

struct Key {
  void add_column(const postgres::Result& found, int row) {
    const std::string value = fmt::format("({}){}", found.value(row, 4), found.value(row, 5));
    const std::string own = fmt::format("written.k{}", names.size());
    selected.push_back(fmt::format("{} AS k{}", value, names.size()));
    names.push_back(found.text(row, 4));
    shown.push_back(own);
    collisions.push_back(
        fmt::format("({} {} {}{})", value, found.value(row, 6), own,
                    found.boolean(row, 7) ? fmt::format(" OR {} IS NULL AND {} IS NULL", value, own) : ""));
  }

  std::string query(std::string_view table, std::string_view condition, const std::string& places,
                    bool of_all_rows) const {
    return fmt::format(
        "SELECT ROW({0})::text FROM (SELECT ctid AS place, {1} FROM ONLY {2} WHERE {3} AND {4} OFFSET 0) written, "
        "LATERAL (SELECT FROM ONLY {2} other WHERE {3} AND {5} AND other.ctid <> written.place LIMIT 1) other LIMIT 1",
        join(shown, ", "), join(selected, ", "), table, condition,
        of_all_rows ? places + "::tid[] IS NOT NULL" : "ctid = ANY (" + places + "::tid[])", join(collisions, " AND "));
  }

  std::vector<std::string> names, selected, shown, collisions;
};

}  // namespace

void WrittenRows::note(const postgres::Result& result) {
  if (result.columns() < 2 || std::string_view{PQfname(result.native(), 0)} != "redogate_table") return;
  for (int row = 0; row < result.rows(); ++row) {
    Places& places = tables_[result.text(row, 0)];
    places.is_gated |= result.columns() > 2 && std::string_view{PQfname(result.native(), 2)} == "redogate_gated";
    if (places.list.size() > kLongestList) places = {"", true, places.is_gated};
    if (!places.are_all) places.list.append(places.list.empty() ? "\"" : ",\"").append(result.value(row, 1)) += '"';
  }
}

void WrittenRows::forget_places() {
  for (auto& [table, places] : tables_) places = {"", true, true};  // It may also bring code.
}

void WrittenRows::check(postgres::Connection& connection) {
  for (const auto& [table, places] : std::exchange(tables_, {})) {
    const postgres::Result found = connection.query_often(keys_query(), {table});
    if (found.rows() > 0) connection.query_often(kLockQuery, {table});
    const TableAccess access =
        places.is_gated && found.rows() > 0 ? access_to(connection, found.text(0, 2)) : TableAccess{};
    constexpr auto kUse = TableAccess::Use::kRead;
    Key key;
    for (int row = 0; row < found.rows(); ++row) {
      key.add_column(found, row);
      if (!found.boolean(row, 8)) continue;
      const postgres::Result collision =
          access.query(connection, kUse,
                       key.query(found.value(row, 2), found.value(row, 3), access.parameter(kUse, 1), places.are_all),
                       {'{' + places.list + '}'});
      if (collision.rows() > 0) {
        throw postgres::SqlError{
            found.boolean(row, 1) ? "23P01" : "23505",
            fmt::format("two rows of {} would break its deferrable constraint {}, with key ({})={}",
                        found.value(row, 2), display_name(found.value(row, 0)), join(key.names, ", "),
                        collision.value(0, 0))};
      }
      key = {};
    }
  }
}

}  // namespace redogate::replicat
