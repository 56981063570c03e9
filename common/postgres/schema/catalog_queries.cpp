#include "common/postgres/schema/catalog_queries.h"

#include <fmt/core.h>

namespace redogate::postgres {

std::string property_if(const std::string& condition, const std::string& key, const std::string& head,
                        const std::string& set, const std::string& reset) {
  return fmt::format("SELECT '{1}', {2} || {3}, {2} || {4}, '' WHERE {0}", condition, key, head, set, reset);
}

std::string options_clause(const std::string& options) {
  return fmt::format(R"(coalesce((SELECT ' OPTIONS (' || string_agg(format('%I %L', option_name, option_value), ', '
                                  ORDER BY option_name COLLATE "C") || ')' FROM pg_options_to_table({})), ''))",
                     options);
}

std::string option_properties(const std::string& options, const std::string& head, const std::string& key) {
  return fmt::format(R"(
    SELECT {2} || option_name, {1} || format(' OPTIONS (ADD %I %L)', option_name, option_value),
           {1} || format(' OPTIONS (DROP %I)', option_name), {1} || format(' OPTIONS (SET %I %L)', option_name, option_value)
    FROM pg_options_to_table({0}))",
                     options, head, key);
}

std::string function_setting(const std::string& word, const std::string& function) {
  return fmt::format("', {} = ' || nullif({}::oid, 0)::regproc", word, function);
}

std::string name_in(const std::string& rows, const std::string& prefix, const std::string& id) {
  return fmt::format(
      "(SELECT named.{1}namespace::regnamespace || '.' || quote_ident(named.{1}name) FROM {0} named "
      "WHERE named.oid = {2})",
      rows, prefix, id);
}

}  // namespace redogate::postgres
