#include "admin/migration/expected_schema.h"

#include <algorithm>
#include "common/postgres/schema/catalog_reader.h"

namespace redogate::admin {

ExpectedSchema expected_schema(const Sides& sides) {
  ExpectedSchema e;
  postgres::Connection c{sides.pair.of_extract.database.login, "x"};
  c.execute("BEGIN");
  for (Definition& d : postgres::read_definitions(c)) {
    const bool in = !sides.is_excluded(d.name.name) && !sides.is_excluded(d.table.name) &&
                    (sides.options.tables.empty() || any_matches(sides.options.tables, d.name.name) ||
                     any_matches(sides.options.tables, d.table.name));
    e.schemas.insert(d.name.name.schema);
    e.objects.push_back({std::make_shared<Definition>(std::move(d)),
                         [&sides](const ObjectName& o) { return sides.router.target_name(o, nullptr); }, in});
  }
  return e;
}

}  // namespace redogate::admin
