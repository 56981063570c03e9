#include "common/postgres/schema/dependency_reader.h"

#include <algorithm>

#include "common/postgres/schema/catalog_ids.h"

namespace redogate::postgres {
namespace {

// An object needs what it or its parts depend on. A part is internal to it, as a view's rule is, or is a member of an
// operator family. Some SQL also names what there is no dependency on: the type that a cast's function returns, and the
// partitions that a trigger has passed to. What is needed stands for the object that it is, in turn, a part of.
constexpr const char* kDependenciesQuery = R"(
  SELECT o.id, part.class = 2618 AND $1 <> 2618, used.class, used.id, used.sub, whole.class, whole.id,
         named.kind, nspname, named.name, named.id
  FROM unnest($2::oid[]) o (id),
    LATERAL (SELECT $1::oid, o.id UNION ALL
             SELECT classid, objid FROM pg_depend WHERE refclassid = $1 AND refobjid = o.id AND objsubid = 0
               AND (deptype = 'i' AND classid NOT IN (2606, 2620) OR deptype = 'a' AND classid IN (2602, 2603) AND $1 = 2753)) part (class, id),
    LATERAL (SELECT part.class, part.id, 0 UNION
             SELECT refclassid, refobjid, refobjsubid FROM pg_depend WHERE classid = part.class AND objid = part.id UNION
             SELECT 1247, (SELECT prorettype FROM pg_proc WHERE oid = refobjid), 0 FROM pg_depend
             WHERE classid = part.class AND objid = part.id AND refclassid = 1255 UNION
             SELECT 1417, srvid, 0 FROM pg_user_mappings WHERE $1 = 1418 AND umid = o.id UNION
             SELECT 1259, id, 0 FROM (WITH RECURSIVE tree (id) AS (
                 SELECT tgrelid FROM pg_trigger WHERE $1 = 2620 AND oid = o.id
                 UNION ALL SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = id) TABLE tree) tree
             WHERE EXISTS (SELECT FROM pg_trigger WHERE tgrelid = id AND tgparentid <> 0 AND tgenabled <> 'O')) used (class, id, sub)
    CROSS JOIN LATERAL (
      WITH RECURSIVE up (class, id, depth) AS (
        SELECT used.class, used.id, 0 UNION ALL
        SELECT refclassid, refobjid, depth + 1 FROM up JOIN pg_depend ON classid = up.class AND objid = up.id AND objsubid = 0
        WHERE depth < 8 AND (deptype IN ('i', 'e') OR deptype = 'a' AND classid IN (2602, 2603) AND refclassid = $1 AND refobjid = o.id))
      SELECT class, id FROM up ORDER BY depth DESC LIMIT 1) whole
    LEFT JOIN LATERAL (
      SELECT CASE WHEN relkind = 'S' THEN 3 WHEN relkind IN ('i', 'I') THEN 5 WHEN relkind = 'c' THEN 2 ELSE 1 END, relnamespace,
             relname, CASE relkind WHEN 'c' THEN reltype ELSE oid END
        FROM pg_class WHERE used.class = 1259 AND oid = used.id AND relkind <> 't' UNION ALL
      SELECT CASE WHEN r.oid IS NULL THEN 2 ELSE 1 END, y.typnamespace, y.typname, coalesce(r.oid, y.oid)
        FROM pg_type y LEFT JOIN pg_class r ON r.oid = y.typrelid AND r.relkind <> 'c'
        WHERE used.class = 1247 AND y.oid = coalesce((SELECT e.oid FROM pg_type a JOIN pg_type e ON e.oid = a.typelem
                                                      WHERE a.oid = used.id AND e.typarray = a.oid), used.id) UNION ALL
      SELECT 4, oid, '', oid FROM pg_namespace WHERE used.class = 2615 AND oid = used.id UNION ALL
      SELECT 5, pronamespace, proname, oid FROM pg_proc WHERE used.class = 1255 AND oid = used.id UNION ALL
      SELECT 5, oprnamespace, oprname, oid FROM pg_operator WHERE used.class = 2617 AND oid = used.id UNION ALL
      SELECT 5, collnamespace, collname, oid FROM pg_collation WHERE used.class = 3456 AND oid = used.id UNION ALL
      SELECT 5, opcnamespace, opcname, oid FROM pg_opclass WHERE used.class = 2616 AND oid = used.id UNION ALL
      SELECT 5, opfnamespace, opfname, oid FROM pg_opfamily WHERE used.class = 2753 AND oid = used.id UNION ALL
      SELECT 5, cfgnamespace, cfgname, oid FROM pg_ts_config WHERE used.class = 3602 AND oid = used.id UNION ALL
      SELECT 5, dictnamespace, dictname, oid FROM pg_ts_dict WHERE used.class = 3600 AND oid = used.id UNION ALL
      SELECT 5, prsnamespace, prsname, oid FROM pg_ts_parser WHERE used.class = 3601 AND oid = used.id UNION ALL
      SELECT 5, tmplnamespace, tmplname, oid FROM pg_ts_template WHERE used.class = 3764 AND oid = used.id
      LIMIT 1) named (kind, schema, name, id) ON true
    LEFT JOIN pg_namespace n ON n.oid = named.schema
  WHERE used.id >= 16384 OR used.class = 2615 AND used.id = 2200)";

void sort_and_thin(std::vector<ObjectAddress>& addresses) {
  std::ranges::sort(addresses);
  addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
}

}  // namespace

std::map<std::uint32_t, Dependencies> read_dependencies(Connection& connection, std::uint32_t catalog,
                                                        const std::string& ids) {
  std::map<std::uint32_t, Dependencies> all;
  const Result found = connection.query_often(kDependenciesQuery, {std::to_string(catalog), ids});
  for (int row = 0; row < found.rows(); ++row) {
    const auto number = [&](int column) { return static_cast<std::uint32_t>(found.integer(row, column)); };
    Dependencies& of_object = all[number(0)];
    const ObjectAddress used{number(2), number(3), static_cast<std::int32_t>(found.integer(row, 4))};
    const ObjectAddress whole{number(5), number(6)};
    if (whole != ObjectAddress{catalog, number(0)}) {
      of_object.needs.push_back(whole);
      if (!found.boolean(row, 1)) of_object.needs_of_shape.push_back(whole);
      if (used.column > 0 && used.id == whole.id) of_object.columns.push_back(used);
    }
    if (found.is_null(row, 8)) continue;
    ObjectName name{static_cast<ObjectName::Kind>(number(7)), {found.text(row, 8), found.text(row, 9)}, number(10)};
    if (whole.catalog == catalog::kExtension && name.kind != ObjectName::Kind::kSchema)
      name.kind = ObjectName::Kind::kOfExtension;
    of_object.names.emplace(name.name, KnownName{name, used.catalog == catalog::kRoutine});
  }
  for (auto& [id, of_object] : all) {
    for (auto* addresses : {&of_object.needs, &of_object.columns, &of_object.needs_of_shape}) sort_and_thin(*addresses);
  }
  return all;
}

}  // namespace redogate::postgres
