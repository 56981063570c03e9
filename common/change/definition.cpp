#include "common/change/definition.h"

#include <utility>

#include "common/base/text.h"

namespace redogate {

bool is_routine(const Definition& definition) {
  const std::string& kind = definition.kind;
  return kind == "FUNCTION" || kind == "PROCEDURE" || kind == "AGGREGATE" || kind == "ROUTINE";
}

SqlText designation_of(const Definition& definition) {
  const std::string& kind = definition.kind;
  const TableName& name = definition.name.name;
  const std::string bare = enclose(name.table, '"');
  const SqlText arguments = join_sql(definition.arguments, kind == "CAST" ? " AS " : ", ");
  const SqlText head = kind + " ";
  const SqlText schema{definition.name, SqlText::Form::kSchema};
  if (is_routine(definition)) return "ROUTINE " + SqlText{definition.name} + "(" + arguments + ")";
  if (kind == "SCHEMA") return head + schema;
  if (kind == "OPERATOR") return head + schema + "." + name.table + " (" + arguments + ")";
  if (kind == "OPERATOR CLASS" || kind == "OPERATOR FAMILY") return head + definition.name + " USING " + arguments;
  if (kind == "CAST") return head + "(" + arguments + ")";
  if (kind == "TRANSFORM") return head + "FOR " + arguments + " LANGUAGE " + bare;
  if (kind == "USER MAPPING") return head + "FOR " + (name.table.empty() ? "PUBLIC" : bare) + " SERVER " + arguments;
  if (kind == "DEFAULT") return head + "OF " + definition.table + "." + bare;
  if (kind == "DEFAULT PRIVILEGES")
    return head + "FOR ROLE " + bare + (name.schema.empty() ? SqlText{} : " IN SCHEMA " + schema);
  if (kind == "CONSTRAINT" || kind == "TRIGGER" || kind == "POLICY" || kind == "RULE")
    return head + bare + (definition.table.kind == ObjectName::Kind::kType ? " ON DOMAIN " : " ON ") + definition.table;
  return head + (name.schema.empty() ? SqlText{bare} : SqlText{definition.name});
}

Definition stand_in_of(const Definition& definition) {
  Definition stand_in = definition;
  stand_in.create = std::exchange(stand_in.stand_in, {});
  stand_in.needs = std::exchange(stand_in.stand_in_needs, {});
  stand_in.properties.clear();
  stand_in.needed_columns.clear();
  stand_in.is_stand_in = true;
  if (stand_in.kind == "TYPE") stand_in.access.reset();  // A shell has no privileges.
  return stand_in;
}

}  // namespace redogate
