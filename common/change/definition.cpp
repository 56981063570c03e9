#include "common/change/definition.h"

#include <algorithm>
#include <map>
#include <utility>

#include "common/base/crc32c.h"
#include "common/base/text.h"

namespace redogate {
namespace {

SqlText object_in_grant(const Definition& object) {
  if (object.kind == "DEFAULT PRIVILEGES") {
    static const std::map<std::string, const char*> words{{"r", "TABLES"}, {"S", "SEQUENCES"}, {"f", "FUNCTIONS"},
                                                          {"T", "TYPES"},  {"n", "SCHEMAS"},   {"L", "LARGE OBJECTS"}};
    const auto found = words.find(join_sql(object.arguments).render());
    return found == words.end() ? "" : found->second;
  }
  if (object.name.kind == ObjectName::Kind::kTable) return "TABLE " + SqlText{object.name};
  return (object.kind == "SERVER" ? "FOREIGN " : "") + designation_of(object);
}

SqlText privilege_statement(const Definition& object, const Grant& grant, const char* verb, const char* preposition) {
  const SqlText head = object.kind == "DEFAULT PRIVILEGES" ? "ALTER " + designation_of(object) + " " : SqlText{};
  return head + verb + grant.privilege + (grant.column.empty() ? "" : " (" + enclose(grant.column, '"') + ")") +
         " ON " + object_in_grant(object) + preposition +
         (grant.grantee.empty() ? "PUBLIC" : enclose(grant.grantee, '"'));
}

}  // namespace

SqlText grant_statement(const Definition& object, const Grant& grant) {
  return privilege_statement(object, grant, "GRANT ", " TO ") + (grant.is_grantable ? " WITH GRANT OPTION" : "");
}

SqlText revoke_statement(const Definition& object, const Grant& grant) {
  return privilege_statement(object, grant, grant.is_grantable ? "REVOKE GRANT OPTION FOR " : "REVOKE ", " FROM ") +
         " CASCADE";
}

// Of a whole list, the owner's own privileges go without saying.
std::string to_string(const Definition& definition) {
  std::vector<SqlText> statements;
  if (!definition.create.empty()) statements.push_back(definition.create);
  for (const Property& property : definition.properties) statements.push_back(property.set);
  if (!definition.access) return join_sql(statements, "; ").render();
  const Access& access = *definition.access;
  const Access earlier = definition.earlier_access.value_or(Access{});
  if (access.owner != earlier.owner && definition.kind != "DEFAULT PRIVILEGES")
    statements.push_back("ALTER " + designation_of(definition) + " OWNER TO " + enclose(access.owner, '"'));
  for (Grant grant : earlier.grants) {
    if (std::ranges::binary_search(access.grants, grant)) continue;
    grant.is_grantable = false;
    statements.push_back(revoke_statement(definition, grant));
  }
  for (const Grant& grant : access.grants) {
    if (!std::ranges::binary_search(earlier.grants, grant) &&
        (definition.earlier_access || grant.grantee != access.owner))
      statements.push_back(grant_statement(definition, grant));
  }
  return join_sql(statements, "; ").render();
}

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

std::string label_of(const Definition& definition) {
  const TableName& name = definition.name.name;
  const bool is_part = !definition.table.name.table.empty();
  std::string label = definition.kind;
  if (!name.table.empty()) label += " " + (is_part || name.schema.empty() ? display_name(name.table) : to_string(name));
  if (name.table.empty() && !name.schema.empty()) label += " " + display_name(name.schema);
  if (!definition.arguments.empty()) label += " (" + join_sql(definition.arguments).render() + ")";
  return is_part ? label + " of " + to_string(definition.table.name) : label;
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

std::string digest_of_body(std::string_view body) {
  return std::to_string(body.size()) + ' ' + std::to_string(crc32c(body));
}

}  // namespace redogate
