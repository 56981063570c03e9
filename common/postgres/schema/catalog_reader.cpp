#include "common/postgres/schema/catalog_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "common/base/text.h"
#include "common/postgres/schema/catalog_queries.h"
#include "common/postgres/schema/dependency_reader.h"
#include "common/postgres/schema/table_statement.h"

namespace redogate::postgres {
namespace {

constexpr std::size_t kObjectsInQuery = 500;  // The server locks each relation that it writes SQL for.

// The plans are made once, and have to stay quick when the catalogs have grown.
constexpr const char* kBeginReading =
    "SAVEPOINT redogate_reading; SET LOCAL search_path = ''; SET LOCAL quote_all_identifiers = off; "
    "SET LOCAL standard_conforming_strings = on; SET LOCAL jit = off; SET LOCAL plan_cache_mode = force_generic_plan; "
    "SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; "
    "SET LOCAL enable_material = off; SET LOCAL max_parallel_workers_per_gather = 0";
constexpr const char* kEndReading = "ROLLBACK TO redogate_reading; RELEASE redogate_reading";

// Comments, security labels, and the extensions that an object is to be dropped with. The columns of a composite type
// are those of its relation.
constexpr const char* kRemarksQuery = R"(
  SELECT o.id, quote_ident(attname), remark.kind, quote_ident(remark.name), quote_literal(remark.text)
  FROM unnest($2::oid[]) o (id),
    LATERAL (SELECT $1::oid, o.id UNION ALL SELECT 1259, typrelid FROM pg_type WHERE $1 = 1247 AND oid = o.id) part (class, id)
    CROSS JOIN LATERAL (
      SELECT objsubid, 'c', NULL, description FROM pg_description WHERE objoid = part.id AND classoid = part.class UNION ALL
      SELECT objsubid, 'l', provider, label FROM pg_seclabel WHERE objoid = part.id AND classoid = part.class UNION ALL
      SELECT 0, 'x', (SELECT extname::text FROM pg_extension WHERE oid = refobjid), NULL FROM pg_depend
      WHERE classid = part.class AND objid = part.id AND deptype = 'x') remark (sub, kind, name, text)
    LEFT JOIN pg_attribute ON attrelid = part.id AND attnum = remark.sub AND remark.sub > 0)";

struct CatalogStatements {
  std::string ids;
  std::string objects;
  std::string properties;
  std::string grants;
};

CatalogStatements statements_of(const CatalogQuery& query) {
  const std::string from = fmt::format(R"(
    FROM {} o {} LEFT JOIN pg_class t ON t.oid = {} LEFT JOIN pg_type d ON d.oid = {} LEFT JOIN pg_namespace n ON n.oid = {}
    CROSS JOIN LATERAL (SELECT quote_ident(n.nspname) || '.' || quote_ident({})) own (q))",
                                       query.rows, query.joins, query.relation, query.domain, query.schema, query.name);
  const std::string where = " WHERE o.oid = ANY ($1::oid[])";
  CatalogStatements statements;
  statements.ids = fmt::format("SELECT oid FROM {} o WHERE oid >= 16384 OR {} ORDER BY oid", query.rows,
                               query.id == catalog::kSchema ? "oid = 2200" : "false");
  // An identity's sequence is internal to its table, but has privileges of its own.
  statements.objects = fmt::format(
      R"(SELECT o.oid, {}, n.nspname, {}, t.oid, d.oid,
           (SELECT nspname FROM pg_namespace WHERE oid = coalesce(t.relnamespace, d.typnamespace)), coalesce(t.relname, d.typname),
           {}, {}, {}, pg_get_userbyid({}), {}, {}, {}, {}, {} {} {} AND (o.oid >= 16384 OR o.oid = 2200) AND ({})
         AND ({} = 0 OR n.nspname !~ '^pg_' AND n.nspname NOT IN ('information_schema', 'redogate'))
         AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = {} AND objid = o.oid AND objsubid = 0
                         AND (deptype = 'e' OR deptype = 'i' AND {} <> 'SEQUENCE') OFFSET 0)
         AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = CASE WHEN t.oid IS NULL THEN 1247 ELSE 1259 END::oid
                         AND objid = coalesce(t.oid, d.oid) AND deptype = 'e' OFFSET 0)
         ORDER BY o.oid)",
      query.kind, query.name, query.arguments, query.create, query.stand_in, query.owner, query.roles,
      query.can_run_code, query.phase, query.version, query.omitted, from, where, query.condition, query.schema,
      query.id, query.kind);
  if (!query.properties.empty()) {
    statements.properties = fmt::format("SELECT o.oid, property.* {}, LATERAL (({})) property {}", from,
                                        join(query.properties, ") UNION ALL ("), where);
  }
  if (!query.acl.empty()) {
    statements.grants = fmt::format(
        R"(SELECT o.oid, pg_get_userbyid(nullif(grantee, 0)), pg_get_userbyid(grantor), privilege_type, list.name, is_grantable
           FROM {} o, LATERAL (SELECT ''::name, {} UNION ALL SELECT attname, attacl FROM pg_attribute
                               WHERE {} = 1259 AND attrelid = o.oid AND attacl IS NOT NULL AND NOT attisdropped) list (name, acl),
                aclexplode(CASE WHEN cardinality(list.acl) > 0 THEN list.acl END) {})",
        query.rows, query.acl, query.id, where);
  }
  return statements;
}

const std::map<std::uint32_t, CatalogStatements>& all_statements() {
  static const auto all = [] {
    std::map<std::uint32_t, CatalogStatements> statements;
    for (const auto& queries : {relation_queries(), type_queries(), database_queries()}) {
      for (const CatalogQuery& query : queries) statements[query.id] = statements_of(query);
    }
    return statements;
  }();
  return all;
}

std::string oid_array(std::span<const std::uint32_t> ids) {
  std::string text;
  for (const std::uint32_t id : ids) text += (text.empty() ? "" : ",") + std::to_string(id);
  return "{" + text + "}";
}

std::uint32_t oid_at(const Result& result, int row, int column) {
  return result.is_null(row, column) ? 0 : static_cast<std::uint32_t>(result.integer(row, column));
}

ObjectName::Kind name_kind_of(const std::string& kind) {
  using enum ObjectName::Kind;
  if (kind == "TABLE" || kind == "FOREIGN TABLE" || kind == "VIEW" || kind == "MATERIALIZED VIEW") return kTable;
  if (kind == "TYPE" || kind == "DOMAIN") return kType;
  if (kind == "SEQUENCE") return kSequence;
  return kind == "SCHEMA" ? kSchema : kOther;
}

// Some objects of one catalog.
class CatalogBatch {
 public:
  CatalogBatch(Connection& connection, std::uint32_t catalog)
      : connection_{connection}, catalog_{catalog}, statements_{all_statements().at(catalog)} {}

  void read(std::span<const std::uint32_t> ids, std::vector<Definition>& into) {
    const Result objects = connection_.query_often(statements_.objects.c_str(), {oid_array(ids)});
    std::vector<std::uint32_t> present;
    for (int row = 0; row < objects.rows(); ++row) {
      if (!objects.is_null(row, kCreate)) present.push_back(oid_at(objects, row, kId));
    }
    if (present.empty()) return;
    ids_ = oid_array(present);
    dependencies_ = read_dependencies(connection_, catalog_, ids_);
    for (int row = 0; row < objects.rows(); ++row) {
      if (!objects.is_null(row, kCreate)) add_object(objects, row);
    }
    add_table_statements();
    add_properties();
    add_remarks();
    add_grants();
    for (auto& [id, definition] : definitions_) into.push_back(std::move(definition));
  }

 private:
  enum Field : std::uint8_t {
    kId,
    kKind,
    kSchema,
    kName,
    kRelation,
    kDomain,
    kTableSchema,
    kTableName,
    kArguments,
    kCreate,
    kStandIn,
    kOwner,
    kRoles,
    kCanRunCode,
    kPhase,
    kVersion,
    kOmitted
  };

  SqlText sql_of(std::uint32_t id, std::string_view text) { return with_names_apart(text, dependencies_[id].names); }

  void add_object(const Result& objects, int row) {
    const std::uint32_t id = oid_at(objects, row, kId);
    const auto text = [&](Field field) { return objects.text(row, field); };
    Definition& definition = definitions_[id] = {.address = {catalog_, id}, .kind = text(kKind)};
    definition.name = {name_kind_of(definition.kind), {text(kSchema), text(kName)}, id};
    if (!objects.is_null(row, kTableName)) {
      const bool is_domain = objects.is_null(row, kRelation);
      definition.table = {is_domain ? ObjectName::Kind::kType : ObjectName::Kind::kTable,
                          {text(kTableSchema), text(kTableName)},
                          oid_at(objects, row, is_domain ? kDomain : kRelation)};
    }
    Dependencies& dependencies = dependencies_[id];
    if (catalog_ == catalog::kStatistics || catalog_ == catalog::kConversion)
      dependencies.names.emplace(definition.name.name, KnownName{definition.name});
    for (const std::string& argument : split_sql_list(text(kArguments)))
      definition.arguments.push_back(sql_of(id, argument));
    definition.create =
        catalog_ == catalog::kSchema ? "CREATE " + designation_of(definition) : sql_of(id, text(kCreate));
    if (!objects.is_null(row, kOwner)) definition.access = Access{text(kOwner)};
    for (const std::string& role : split_sql_list(text(kRoles))) definition.roles.push_back(unquoted_name(role));
    definition.can_run_code = objects.boolean(row, kCanRunCode);
    definition.needs = dependencies.needs;
    definition.needed_columns = dependencies.columns;
    definition.version = oid_at(objects, row, kVersion);
    definition.phase = static_cast<DdlPhase>(objects.integer(row, kPhase));
    definition.omitted = text(kOmitted);
    set_stand_in(definition, text(kStandIn));
  }

  void set_stand_in(Definition& definition, const std::string& statement) {
    if (statement.empty()) return;
    definition.stand_in = sql_of(definition.address.id, statement);
    const bool has_types = definition.name.kind == ObjectName::Kind::kTable || definition.kind == "DOMAIN";
    for (const ObjectAddress& need : dependencies_[definition.address.id].needs_of_shape) {
      const bool is_default =
          definition.kind == "DOMAIN" && (need.catalog == catalog::kRoutine || need.catalog == catalog::kRelation);
      const bool is_parent = definition.kind != "VIEW" && need.catalog == catalog::kRelation;
      if (has_types ? !is_default && !is_parent
                    : need.catalog == catalog::kSchema || need.catalog == catalog::kAccessMethod)
        definition.stand_in_needs.push_back(need);
    }
  }

  void add_table_statements() {
    std::vector<std::uint32_t> tables;
    for (const auto& [id, definition] : definitions_) {
      if (definition.kind == "TABLE" || definition.kind == "FOREIGN TABLE") tables.push_back(id);
    }
    if (tables.empty()) return;
    for (const auto& [id, statement] : read_table_statements(connection_, oid_array(tables))) {
      Definition& definition = definitions_.at(id);
      definition.create = sql_of(id, statement.create);
      definition.shape = sql_of(id, statement.shape);
      definition.can_run_code = statement.can_run_code;
      set_stand_in(definition, statement.without_parents);
    }
  }

  void add_properties() {
    if (statements_.properties.empty()) return;
    const Result found = connection_.query_often(statements_.properties.c_str(), {ids_});
    for (int row = 0; row < found.rows(); ++row) {
      const std::uint32_t id = oid_at(found, row, 0);
      definitions_.at(id).properties.push_back({found.text(row, 1), sql_of(id, found.text(row, 2)),
                                                sql_of(id, found.text(row, 3)), sql_of(id, found.text(row, 4))});
    }
  }

  void add_remarks() {
    if (catalog_ == catalog::kDefault) return;
    const Result found = connection_.query_often(kRemarksQuery, {std::to_string(catalog_), ids_});
    for (int row = 0; row < found.rows(); ++row) {
      Definition& definition = definitions_.at(oid_at(found, row, 0));
      const std::string column = found.text(row, 1);
      const std::string name = found.text(row, 3);
      const SqlText object =
          column.empty() ? designation_of(definition) : "COLUMN " + SqlText{definition.name} + "." + column;
      if (found.value(row, 2) == "x") {
        definition.properties.push_back({"depends on " + name, "ALTER " + object + " DEPENDS ON EXTENSION " + name,
                                         "ALTER " + object + " NO DEPENDS ON EXTENSION " + name});
        continue;
      }
      const SqlText head = (name.empty() ? "COMMENT" : "SECURITY LABEL FOR " + name) + " ON " + object + " IS ";
      definition.properties.push_back(
          {(name.empty() ? "comment" : "label for " + name) + (column.empty() ? "" : " of " + column),
           head + found.text(row, 4), head + "NULL"});
    }
  }

  void add_grants() {
    if (statements_.grants.empty()) return;
    const Result found = connection_.query_often(statements_.grants.c_str(), {ids_});
    for (int row = 0; row < found.rows(); ++row) {
      if (std::optional<Access>& access = definitions_.at(oid_at(found, row, 0)).access) {
        access->grants.push_back(
            {found.text(row, 1), found.text(row, 2), found.text(row, 3), found.text(row, 4), found.boolean(row, 5)});
      }
    }
    for (auto& [id, definition] : definitions_) {
      if (definition.access) std::ranges::sort(definition.access->grants);
    }
  }

  Connection& connection_;
  std::uint32_t catalog_;
  const CatalogStatements& statements_;
  std::string ids_;
  std::map<std::uint32_t, Dependencies> dependencies_;
  std::map<std::uint32_t, Definition> definitions_;
};

// The savepoint takes back the settings, and the locks.
void read_catalog(Connection& connection, std::uint32_t catalog, std::span<const std::uint32_t> ids,
                  std::vector<Definition>& into) {
  while (!ids.empty()) {
    const std::span some = ids.first(std::min(ids.size(), kObjectsInQuery));
    ids = ids.subspan(some.size());
    connection.execute(kBeginReading);
    try {
      CatalogBatch{connection, catalog}.read(some, into);
    } catch (const SqlError&) {
      connection.execute(kEndReading);
      throw;
    }
    connection.execute(kEndReading);
  }
}

}  // namespace

std::vector<Definition> read_definitions(Connection& connection) {
  std::vector<Definition> definitions;
  for (const auto& [catalog, statements] : all_statements()) {
    const Result found = connection.query(statements.ids);
    std::vector<std::uint32_t> ids;
    ids.reserve(static_cast<std::size_t>(found.rows()));
    for (int row = 0; row < found.rows(); ++row) ids.push_back(oid_at(found, row, 0));
    read_catalog(connection, catalog, ids, definitions);
  }
  return definitions;
}

std::vector<Definition> read_definitions(Connection& connection, std::span<const ObjectAddress> addresses) {
  std::map<std::uint32_t, std::set<std::uint32_t>> by_catalog;
  for (const ObjectAddress& address : addresses) {
    if (all_statements().contains(address.catalog)) by_catalog[address.catalog].insert(address.id);
  }
  std::vector<Definition> definitions;
  for (const auto& [catalog, ids] : by_catalog)
    read_catalog(connection, catalog, std::vector(ids.begin(), ids.end()), definitions);
  return definitions;
}

}  // namespace redogate::postgres
