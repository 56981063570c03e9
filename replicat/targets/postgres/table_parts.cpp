#include "replicat/targets/postgres/table_parts.h"

#include <fmt/core.h>

#include "common/postgres/tables.h"
#include "replicat/targets/interface/sql_dialect.h"

namespace redogate::replicat {
namespace {

// A row for each column of each part. The kinds are numbered as in TablePart.
constexpr const char* kPartsQuery = R"(
    WITH part (kind, name, numbers, orphans) AS (
      SELECT 1 - indisunique::int4, indexrelid::regclass::text, (indkey::int2[])[:indnkeyatts - 1], NULL
      FROM pg_catalog.pg_index WHERE indrelid = {0} AND indisvalid AND indpred IS NULL AND indexprs IS NULL
      UNION ALL
      SELECT 2, conname, conkey,
             (SELECT format('SELECT FROM %s c WHERE %s AND NOT EXISTS (SELECT FROM %s p WHERE %s) LIMIT 1', conrelid::regclass,
                            string_agg(format('c.%I IS NOT NULL', c.attname), ' AND '), confrelid::regclass,
                            string_agg(format('p.%I = c.%I', p.attname, c.attname), ' AND '))
              FROM unnest(conkey, confkey) pair (own, other), pg_catalog.pg_attribute c, pg_catalog.pg_attribute p
              WHERE (c.attrelid, c.attnum, p.attrelid, p.attnum) = (conrelid, own, confrelid, other))
      FROM pg_catalog.pg_constraint WHERE conrelid = {0} AND contype = 'f'
      UNION ALL SELECT 3, attname, ARRAY[attnum], NULL FROM pg_catalog.pg_attribute WHERE attrelid = {0} AND attnotnull
      UNION ALL SELECT 4, attname, ARRAY[attnum], NULL FROM pg_catalog.pg_attribute WHERE attrelid = {0} AND (atthasdef OR attidentity <> '')
      UNION ALL SELECT 5, conname, conkey, NULL FROM pg_catalog.pg_constraint WHERE conrelid = {0} AND contype = 'c'
      UNION ALL SELECT 5, tgname, NULL, NULL FROM pg_catalog.pg_trigger WHERE tgrelid = {0} AND NOT tgisinternal)
    SELECT kind, name, attname, orphans
    FROM part LEFT JOIN unnest(numbers) WITH ORDINALITY listed (number, place) ON true
    LEFT JOIN pg_catalog.pg_attribute ON (attrelid, attnum) = ({0}, number) ORDER BY kind, name, place)";

}  // namespace

std::vector<TablePart> read_table_parts(Inspector& inspector, const TableName& table) {
  const std::string id = fmt::format("pg_catalog.to_regclass({})::oid", literal(postgres::quoted_name(table)));
  std::vector<TablePart> parts;
  for (const auto& row : inspector.ask(fmt::format(fmt::runtime(kPartsQuery), id)).values) {
    const auto kind = static_cast<TablePart::Kind>(std::stoi(row[0].value()));
    if (parts.empty() || parts.back().kind != kind || parts.back().name != row[1])
      parts.push_back({kind, {}, row[1].value(), row[3].value_or("")});
    if (row[2]) parts.back().columns.push_back(*row[2]);
  }
  return parts;
}

}  // namespace redogate::replicat
