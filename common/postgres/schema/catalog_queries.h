// How each catalog's rows become definitions: SQL fragments, which the reader puts together.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "common/postgres/schema/catalog_ids.h"

namespace redogate::postgres {

// In the fragments, `o` is the catalog's row, `n` its schema, and `q` its qualified name. `t` is the relation that it
// belongs to, and `d` the domain. The search path is empty, so the server qualifies every user's object.
struct CatalogQuery {
  std::uint32_t id = 0;
  std::string rows;
  std::string joins{};
  std::string condition = "true";
  std::string kind;
  std::string schema = "0";
  std::string name = "''";
  std::string relation = "0";
  std::string domain = "0";
  std::string arguments = "''";  // With commas between them.
  std::string create;            // NULL if the object is gone.
  std::string stand_in = "''";
  std::string owner = "NULL";
  std::string acl{};
  std::string roles = "''";  // Quoted, with commas between them.
  std::string can_run_code = "false";
  std::string phase = "0";  // A DdlPhase.
  std::string version = "o.xmin";
  std::string omitted = "''";
  std::vector<std::string> properties{};  // Each selects a key, and the statements that set, reset and change it.
};

std::vector<CatalogQuery> relation_queries();  // Relations, and what belongs to them.
std::vector<CatalogQuery> type_queries();      // Types, routines, operators, and the like.
std::vector<CatalogQuery> database_queries();  // Schemas, extensions, text search, and foreign data.

// A property that the object has where `condition` holds. Each statement is `head` and an ending.
std::string property_if(const std::string& condition, const std::string& key, const std::string& head,
                        const std::string& set, const std::string& reset);
// For a text[] of a foreign object's options: " OPTIONS (...)" or nothing; and a property for each.
std::string options_clause(const std::string& options);
std::string option_properties(const std::string& options, const std::string& head,
                              const std::string& key = "'option '");
// ", WORD = function", or NULL for none.
std::string function_setting(const std::string& word, const std::string& function);
// The qualified name of a row of pg_collation, pg_opclass or the like, whose columns begin with `prefix`.
std::string name_in(const std::string& rows, const std::string& prefix, const std::string& id);

}  // namespace redogate::postgres
