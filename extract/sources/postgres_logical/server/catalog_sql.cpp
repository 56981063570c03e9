#include "extract/sources/postgres_logical/server/catalog_sql.h"

#include <fmt/core.h>

#include "common/base/text.h"
#include "extract/sources/postgres_wal/setup/catalog_snapshot.h"

namespace redogate::extract::logical {
namespace {

constexpr int kFirstWithRowFilters = 150000;

// In place of what the WAL has of the field. Of options, it only counts that they change.
std::string later_field_sql(std::string_view name, std::string_view type) {
  if (name == "xmin") return "xmin::text::oid";
  if (type.empty()) return "NULL";
  if (name == "prosrc" || name == "prosqlbody")
    return fmt::format("CASE WHEN oid >= {} THEN convert_to({}::text, getdatabaseencoding()) END", kFirstUserOid, name);
  if (type == "text[]") {  // Some servers keep a position of their own among a column's.
    return fmt::format(
        "CASE WHEN {0} IS NOT NULL THEN (SELECT int8send(hashtextextended(string_agg(option, ','), 0)) "
        "FROM unnest({0}) option WHERE option NOT LIKE 'pg_attver=%') END",
        name);
  }
  if (type != "aclitem[]") return std::string{name};
  return fmt::format(R"(
    CASE WHEN cardinality({0}) = 0 THEN '{1}' WHEN {0} IS NOT NULL THEN
      '{1}' || (SELECT string_agg(format('%s %s %s %s ', grantee, grantor, privilege_type, is_grantable), '')
                FROM aclexplode({0})) END)",
                     name, kListedPrivileges);
}

}  // namespace

bool is_read_by_sql(Catalog catalog) { return !holds_large_objects(catalog) && catalog != Catalog::kOwed; }

CatalogSql catalog_sql(postgres::Connection& connection, Catalog catalog) {
  const CatalogDescription& description = describe(catalog);
  const std::vector<CatalogField>& fields = description.fields();
  CatalogSql sql{.fields = {}, .rows = std::string{description.name}, .first_key = std::string{fields[0].name}};
  if (only_points_at_objects(catalog)) {
    const std::string keys = sql.first_key + (description.two_key_fields ? ", classoid" : "");
    sql.fields = keys + ", md5(string_agg(xmin::text, ' ' ORDER BY xmin::text))";
    sql.condition = fmt::format("{} >= {}", sql.first_key, kFirstUserOid);
    if (description.two_key_fields) sql.condition += " AND classoid <> 'pg_largeobject'::regclass";
    sql.grouping = "GROUP BY " + keys;
    return sql;
  }
  if (catalog == Catalog::kRole) sql.rows = "pg_roles";
  if (catalog == Catalog::kUserMapping) {
    sql.rows =
        "(SELECT umid AS oid, umuser, srvid AS umserver, '0'::xid AS xmin FROM pg_user_mappings) AS pg_user_mapping";
  }
  std::vector<std::string> expressions = select_expressions(connection, description);
  while (expressions.size() < fields.size()) {
    const std::string name{fields[expressions.size()].name};
    const postgres::Result type = connection.query_often(
        "SELECT min(atttypid::regtype::text) FROM pg_attribute WHERE attrelid = $1 AND attname = $2",
        {std::to_string(description.oid), name});
    expressions.push_back(later_field_sql(name, type.value(0, 0)));
  }
  if (catalog == Catalog::kAttribute) {
    expressions.push_back(later_field_sql("xmin", ""));
    sql.condition = "attnum > 0";
  }
  sql.fields = join(expressions, ", ");
  return sql;
}

// A whole row with a virtual column cannot be published, so the server refuses its updates too.
std::string has_identity_sql() {
  return R"(
    CASE WHEN c.relreplident = 'f' THEN NOT EXISTS (
           SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 'v' AND NOT attisdropped)
         ELSE EXISTS (
           SELECT FROM pg_index WHERE indrelid = c.oid AND indisvalid AND indimmediate
           AND CASE c.relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END) END)";
}

std::string publishing_sql(const postgres::Connection& connection, const OwnObjects& objects) {
  const std::string family =
      "CASE WHEN c.relispartition THEN ARRAY(SELECT relid::oid FROM pg_partition_ancestors(c.oid)) ELSE ARRAY[c.oid] "
      "END";
  const std::string since_15 = fmt::format(R"(
      AND prqual IS NULL AND prattrs IS NULL
      UNION ALL SELECT n.oid, false FROM pg_publication_namespace n JOIN pg_class a ON a.relnamespace = pnnspid
      WHERE pnpubid = p.oid AND a.oid = ANY ({}))",
                                           family);
  return fmt::format(R"(
    SELECT concat_ws(' ', p.oid, p.xmin, link.id) AS version, link.is_own AS is_listed,
           pubupdate AND pubdelete AS has_updates
    FROM pg_publication p, LATERAL (
      SELECT 0::oid, false WHERE puballtables
      UNION ALL SELECT oid, prrelid = c.oid FROM pg_publication_rel WHERE prpubid = p.oid AND prrelid = ANY ({}) {}
    ) link (id, is_own)
    WHERE pubname IN ({}, {}) ORDER BY has_updates DESC, link.id LIMIT 1)",
                     family, connection.server_version() >= kFirstWithRowFilters ? since_15 : "",
                     enclose(objects.publication(), '\''), enclose(objects.inserts_publication(), '\''));
}

}  // namespace redogate::extract::logical
