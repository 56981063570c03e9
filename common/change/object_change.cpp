#include "common/change/object_change.h"

#include <fmt/core.h>

#include "common/base/text.h"

namespace redogate {

std::string describe(const Ddl& ddl) {
  const std::string name = ddl.object.table.empty() ? display_name(ddl.object.schema) : to_string(ddl.object);
  const bool names_table = ddl.is_of_table() && ddl.table.name != ddl.object && ddl.verb != DdlVerb::kRename;
  return fmt::format("{} {} {}{}", to_string(ddl.verb), ddl.object_type, name,
                     names_table ? " of " + to_string(ddl.table.name) : "");
}

std::string omission_warning(const Ddl& ddl, std::uint64_t xid) {
  return fmt::format(
      "not replicated, of {} in transaction {}: {}. Next step: if the target needs it, make that change there.",
      describe(ddl), xid, ddl.omitted);
}

Ddl rewrite_of(const TableDefinition& table) {
  Ddl ddl{.object_type = "TABLE", .object = table.name, .table = table, .effect = DdlEffect::kRewrite};
  ddl.table.columns.clear();
  return ddl;
}

std::string move_statement(std::string_view object_type, const TableName& from, const TableName& to, std::uint32_t id) {
  if (from == to) return "";
  const std::string head = fmt::format("ALTER {} {}", object_type, enclose(from.schema, '"'));
  if (from.table.empty()) return fmt::format("{} RENAME TO {}", head, enclose(to.schema, '"'));
  if (from.schema == to.schema)
    return fmt::format("{}.{} RENAME TO {}", head, enclose(from.table, '"'), enclose(to.table, '"'));
  if (from.table == to.table)
    return fmt::format("{}.{} SET SCHEMA {}", head, enclose(from.table, '"'), enclose(to.schema, '"'));
  // Either name may be taken in the other schema.
  const TableName leaving{from.schema, parked_name(id)};
  const TableName arrived{to.schema, leaving.table};
  std::vector<std::string> steps{move_statement(object_type, from, leaving, id),
                                 move_statement(object_type, leaving, arrived, id),
                                 move_statement(object_type, arrived, to, id)};
  std::erase(steps, "");
  return join(steps, "; ");
}

}  // namespace redogate
