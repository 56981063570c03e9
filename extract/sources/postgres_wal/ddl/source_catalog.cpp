#include "extract/sources/postgres_wal/ddl/source_catalog.h"

#include <fmt/core.h>
#include <libpq-fe.h>

#include "common/base/text.h"
#include "common/postgres/schema/catalog_reader.h"
#include "extract/sources/postgres_wal/dictionary/ddl_rows.h"

namespace redogate::extract {
namespace {

// The field that has a catalog's names, and that with their schemas. Either is empty if it has none.
std::pair<std::string_view, std::string_view> naming_fields(Catalog catalog) {
  const std::vector<CatalogField>& fields = describe(catalog).fields();
  if (describe(catalog).two_key_fields || !fields.at(1).name.ends_with("name")) return {};
  return {fields[1].name, fields.size() > 2 && fields[2].name.ends_with("namespace") && catalog != Catalog::kExtension
                              ? fields[2].name
                              : ""};
}

std::string columns_sql(std::string_view table) {
  return fmt::format(
      "(SELECT string_agg(format(',%s %s', attnum, attname), '' ORDER BY attnum) FROM pg_attribute "
      "WHERE attrelid = {} AND attnum > 0 AND NOT attisdropped)",
      table);
}

std::string columns_text(const Dictionary& dictionary, Oid table) {
  std::string text;
  for (const AttributeRow& column : dictionary.columns_of(table)) {
    if (!column.dropped) text += fmt::format(",{} {}", column.number, column.name);
  }
  return text;
}

// Its columns are: OID, spelling, version and traits.
std::string spelling_query(Catalog catalog) {
  const auto [name, schema] = naming_fields(catalog);
  std::string spelling = name.empty() ? "''" : std::string{name};
  if (!schema.empty()) spelling += fmt::format(", '.', (SELECT nspname FROM pg_namespace WHERE oid = {})", schema);
  std::string rest = "x.xmin, ''";
  if (catalog == Catalog::kClass) {
    spelling += ", CASE WHEN relkind NOT IN ('i', 'I') THEN " + columns_sql("x.oid") + " END";
    rest =
        "coalesce((SELECT xmin FROM pg_rewrite WHERE ev_class = x.oid AND rulename = '_RETURN'), '0'), "
        "concat(relrowsecurity::int, relreplident, (SELECT string_agg(format(',%s', relname), '' ORDER BY oid) "
        "FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid = x.oid AND (indisclustered OR "
        "indisreplident)))";
  } else if (catalog == Catalog::kType) {
    spelling += ", (SELECT string_agg(',' || enumlabel, '' ORDER BY oid) FROM pg_enum WHERE enumtypid = x.oid), " +
                columns_sql("typrelid");
  } else if (catalog == Catalog::kUserMapping) {
    return "SELECT umid, '', 0, '' FROM pg_user_mappings WHERE umid = ANY ($1::oid[])";
  }
  return fmt::format("SELECT oid, concat({}), {} FROM {} x WHERE oid = ANY ($1::oid[])", spelling, rest,
                     describe(catalog).name);
}

constexpr const char* kFunctionQuery = R"(
  SELECT oid, convert_to(prosrc, getdatabaseencoding()), convert_to(prosqlbody::text, getdatabaseencoding()) FROM pg_proc
  WHERE oid = ANY ($1::oid[]))";

constexpr const char* kCallersQuery = R"(
  SELECT refobjid, coalesce(adrelid, conrelid, tgrelid, polrelid, ev_class, indrelid, objid)
  FROM pg_depend
  LEFT JOIN pg_attrdef d ON classid = 'pg_attrdef'::regclass AND d.oid = objid
  LEFT JOIN pg_constraint c ON classid = 'pg_constraint'::regclass AND c.oid = objid
  LEFT JOIN pg_trigger t ON classid = 'pg_trigger'::regclass AND t.oid = objid
  LEFT JOIN pg_policy p ON classid = 'pg_policy'::regclass AND p.oid = objid
  LEFT JOIN pg_rewrite r ON classid = 'pg_rewrite'::regclass AND r.oid = objid
  LEFT JOIN pg_index ON classid = 'pg_class'::regclass AND indexrelid = objid
  WHERE refclassid = 'pg_proc'::regclass AND refobjid = ANY ($1::oid[]))";

constexpr const char* kHasEndedQuery = R"(
  SELECT CASE WHEN $1::xid8 < pg_snapshot_xmax(pg_current_snapshot())
              THEN pg_xact_status($1::xid8) IS DISTINCT FROM 'in progress' END)";

void read_functions(postgres::Connection& connection, const std::string& ids, CatalogAnswer& answer) {
  const postgres::Result bodies = connection.query(kFunctionQuery, {ids}, postgres::ResultFormat::kBinary);
  for (int row = 0; row < bodies.rows(); ++row) {
    const auto id = ByteReader{bodies.value(row, 0)}.read_big_endian<Oid>("an OID");
    answer.objects[{Catalog::kFunction, id}].body =
        digest_of_body(bodies.value(row, 1)) + (bodies.is_null(row, 2) ? "" : digest_of_body(bodies.value(row, 2)));
  }
  const postgres::Result callers = connection.query(kCallersQuery, {ids});
  for (int row = 0; row < callers.rows(); ++row) {
    ServerObject& function = answer.objects[{Catalog::kFunction, static_cast<Oid>(callers.integer(row, 0))}];
    function.used_by.push_back(static_cast<Oid>(callers.integer(row, 1)));
  }
}

void read_spellings(postgres::Connection& connection, std::span<const ObjectKey> asked, CatalogAnswer& answer) {
  std::set<ObjectKey> keys{asked.begin(), asked.end()};
  for (const auto& [key, definition] : answer.definitions) {
    for (const ObjectAddress& need : definition.needs) {
      if (const auto needed = key_of(need)) keys.insert(*needed);
    }
    if (definition.table.id != 0)
      keys.emplace(definition.table.kind == ObjectName::Kind::kType ? Catalog::kType : Catalog::kClass,
                   definition.table.id);
  }
  std::map<Catalog, std::vector<std::string>> by_catalog;
  for (const auto& [catalog, id] : keys) by_catalog[catalog].push_back(std::to_string(id));
  for (const auto& [catalog, list] : by_catalog) {
    const std::string ids = '{' + join(list, ",") + '}';
    const postgres::Result found = connection.query(spelling_query(catalog), {ids});
    for (int row = 0; row < found.rows(); ++row) {
      answer.objects[{catalog, static_cast<Oid>(found.integer(row, 0))}] = {
          .spelling = found.text(row, 1),
          .traits = found.text(row, 3),
          .version = static_cast<std::uint32_t>(found.integer(row, 2))};
    }
    if (catalog == Catalog::kFunction) read_functions(connection, ids, answer);
  }
}

std::shared_ptr<const CatalogAnswer> read_answer(postgres::Connection& connection, std::span<const ObjectKey> keys,
                                                 std::uint64_t xid) {
  // A standby's snapshot does not list the running transactions. So this one is asked for by itself, and the answer
  // serves later ones only if they are older than all that run.
  const char* const in_hot_standby = PQparameterStatus(connection.native(), "in_hot_standby");
  const bool is_at_standby = in_hot_standby != nullptr && std::string_view{in_hot_standby} == "on";
  if (is_at_standby && !connection.query(kHasEndedQuery, {std::to_string(xid)}).boolean(0, 0)) return nullptr;
  // Writing a definition locks its tables. We give up before the server would look for a deadlock, in which it might
  // end the application's transaction instead of ours.
  connection.execute(
      "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL lock_timeout = '50ms'; SET LOCAL search_path = "
      "pg_catalog");
  auto answer = std::make_shared<CatalogAnswer>();
  const postgres::Result snapshot = connection.query(
      "SELECT pg_snapshot_xmax(pg_current_snapshot()) UNION ALL (SELECT x FROM pg_snapshot_xip(pg_current_snapshot()) "
      "x ORDER BY x)");
  answer->snapshot.next_xid = static_cast<std::uint64_t>(snapshot.integer(0, 0));
  for (int row = 1; row < snapshot.rows(); ++row)
    answer->snapshot.running.push_back(static_cast<std::uint64_t>(snapshot.integer(row, 0)));
  if (is_at_standby) {
    answer->snapshot.next_xid =
        static_cast<std::uint64_t>(connection.query("SELECT pg_snapshot_xmin(pg_current_snapshot())").integer(0, 0));
  } else if (!answer->shows(xid)) {
    return nullptr;
  }

  if (keys.size() == 1 && keys.front().first == Catalog::kLargeObject) {
    const Oid id = keys.front().second;
    answer->large_object_comment =
        connection.query("SELECT obj_description($1, 'pg_largeobject')", {std::to_string(id)}).text(0, 0);
    return answer;
  }

  std::vector<ObjectAddress> addresses;
  addresses.reserve(keys.size());
  for (const auto& [catalog, id] : keys) addresses.push_back({describe(catalog).oid, id});
  for (Definition& definition : postgres::read_definitions(connection, addresses)) {
    if (const auto key = key_of(definition.address)) answer->definitions[*key] = std::move(definition);
  }
  connection.execute("ROLLBACK; BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL search_path = pg_catalog");
  read_spellings(connection, keys, *answer);
  return answer;
}

}  // namespace

std::optional<ObjectKey> key_of(const ObjectAddress& address) {
  const auto catalog = catalog_with_oid(address.catalog);
  return catalog ? std::optional{ObjectKey{*catalog, address.id}} : std::nullopt;
}

bool CatalogAnswer::shows(std::uint64_t xid) const {
  return xid < snapshot.next_xid && !std::ranges::binary_search(snapshot.running, xid);
}

bool CatalogAnswer::spells_alike(const Dictionary& dictionary, ObjectKey key) const {
  const auto [catalog, id] = key;
  const auto found = objects.find(key);
  if (found == objects.end()) return false;
  const auto [name, schema] = naming_fields(catalog);
  if (name.empty()) return true;
  const auto row = dictionary.find_row(catalog, row_key(id));
  if (!row) return is_only_for_ddl(catalog);  // It may be older than the dictionary's knowledge of its catalog.

  const NamedRow named{*row};
  std::string spelling{named.name};
  if (!schema.empty()) spelling += '.' + dictionary.schema_name(named.schema);
  if (catalog == Catalog::kClass) {
    const char kind = ClassRow{*row}.kind;
    if (kind != relkind::kIndex && kind != relkind::kPartitionedIndex) spelling += columns_text(dictionary, id);
  } else if (catalog == Catalog::kType) {
    for (const EnumRow& label : dictionary.rows_of<EnumRow>(id)) spelling.append(",").append(label.label);
    spelling += columns_text(dictionary, TypeRow{*row}.table);
  }
  return spelling == found->second.spelling;
}

bool CatalogAnswer::has_same_traits(const Dictionary& dictionary, Oid relation) const {
  const ClassRow table{dictionary.row_in(Catalog::kClass, relation)};
  const std::string& traits = objects.at({Catalog::kClass, relation}).traits;
  std::string own{table.row_security ? '1' : '0', table.replica_identity};
  if (!traits.starts_with(own)) return false;
  // Whether an index is the clustered one is not known of all, so any of the table's may be among those named.
  for (const IndexRow& index : dictionary.rows_of<IndexRow>(relation)) {
    const std::string with_it = own + ',' + std::string{ClassRow{dictionary.row_in(Catalog::kClass, index.index)}.name};
    if (index.valid && (traits == with_it || traits.starts_with(with_it + ','))) own = with_it;
  }
  return own == traits;
}

bool CatalogAnswer::has_same_body(const Dictionary& dictionary, Oid function) const {
  const Bytes row = dictionary.row_in(Catalog::kFunction, function);
  return objects.at({Catalog::kFunction, function}).body ==
         std::string{field_of(Catalog::kFunction, row, "prosrc").bytes}.append(
             field_of(Catalog::kFunction, row, "prosqlbody").bytes);
}

std::shared_ptr<const CatalogAnswer> ask_catalogs(postgres::Connection& connection, std::span<const ObjectKey> keys,
                                                  std::uint64_t xid) {
  try {
    auto answer = read_answer(connection, keys, xid);
    connection.execute("ROLLBACK");
    return answer;
  } catch (const postgres::SqlError&) {
    connection.execute("ROLLBACK");
    throw;
  }
}

}  // namespace redogate::extract
