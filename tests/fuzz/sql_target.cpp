// The SQL that a server writes for a definition, in which names are looked for.
#include "common/postgres/schema/name_finder.h"
#include "tests/fuzz/targets.h"

namespace redogate::fuzz {

void read_sql(Bytes input) {
  const ObjectName table{ObjectName::Kind::kTable, {"s", "t"}, 1};
  const postgres::KnownNames known{{table.name, {table}}};
  const std::string once = postgres::with_names_apart(input, known).render();
  expect(once.size() >= input.size(), "no text is lost");
  for (const std::string& part : postgres::split_sql_list(input)) postgres::unquoted_name(part);
}

}  // namespace redogate::fuzz
