#include "replicat/targets/postgres/row_checks.h"

namespace redogate::replicat {
namespace {

// Each condition, and the numbers of the columns that it reads. A check that only a table below has gets the number 0.
// A column in a partition key depends on its own table. Printing a check takes the server a time that is square in the
// number of columns, so a very wide table with very many gets NULL.
constexpr const char* kRowChecksQuery = R"(
  SELECT (SELECT pg_catalog.pg_get_expr(conbin, conrelid) FROM pg_catalog.pg_class
          WHERE oid = conrelid AND relchecks::int8 * relnatts * relnatts < 20000000),
         CASE WHEN conrelid = $1 THEN pg_catalog.array_to_string(conkey, ' ') ELSE '0' END
  FROM pg_catalog.pg_constraint c
  WHERE contype = 'c' AND (conrelid = $1 OR coninhcount = 0) AND NOT pg_catalog.to_jsonb(c) @> '{"conenforced": false}'
    AND conrelid = ANY (ARRAY(SELECT relid::oid FROM pg_catalog.pg_partition_tree($1)) || $1::oid)
  UNION ALL SELECT bounds, (
    SELECT pg_catalog.string_agg(own.attnum::text, ' ')
    FROM pg_catalog.pg_partition_ancestors($1) above JOIN pg_catalog.pg_depend ON classid = '1259' AND objid = relid::oid
         JOIN pg_catalog.pg_attribute theirs ON theirs.attrelid = objid AND theirs.attnum = objsubid
         JOIN pg_catalog.pg_attribute own ON own.attrelid = $1 AND own.attname = theirs.attname
    WHERE deptype = 'i' AND refobjid = objid)
  FROM pg_catalog.pg_get_partition_constraintdef($1) bounds WHERE bounds IS NOT NULL)";

}  // namespace

bool read_row_checks(postgres::Connection& connection, const PlacesByNumber& places, PostgresTable& table) {
  const postgres::Result found = connection.query_often(kRowChecksQuery, {std::to_string(table.oid)});
  for (int row = 0; row < found.rows(); ++row) {
    if (found.is_null(row, 0) || found.is_null(row, 1) || !read_places(found.text(row, 1), places, table.tested))
      return false;
    table.checks.push_back(found.text(row, 0));
  }
  return true;
}

}  // namespace redogate::replicat
