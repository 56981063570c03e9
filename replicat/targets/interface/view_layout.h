// The table that stores a materialized view's rows, and the parts of statements about it that all dialects share.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/change/table_definition.h"

namespace redogate::replicat {

using SqlList = std::vector<std::string>;

struct ViewLayout {
  TableName name;
  TableName base_name;
  std::string view;  // These four are quoted names.
  std::string storage;
  std::string base;
  std::string log;
  SqlList log_key;  // Not quoted.
  SqlList log_columns;

  std::string query;       // The user's, with no table named.
  std::string alias_name;  // Of the base table in it.
  std::string alias;       // Quoted.
  std::string condition;
  bool is_summary = false;
  SqlList summed{};  // The arguments of its sums and averages.

  SqlList keys{};                               // The storage's columns: the base's key, or the groups;
  SqlList others{};                             // the values, or the counts and sums;
  SqlList sums{};                               // and of those, the sums.
  std::map<std::string, std::string> scales{};  // For a sum whose values differ in scale, the column that counts those.
  bool counts_spellings = false;                // In the column spelling$.
  SqlList computed{};                           // What fills the keys and the others.
  SqlList shown{};                              // The view's select list.

  // The storage's rows, as made from those of `from` that also meet `also`.
  std::string rows_from(const std::string& from, const std::string& also = "true") const;

  // A summary is refreshed thus: the groups that the changes touch are taken out, added up with the changes, and put
  // back. So it does no harm to take out too many, and groups with a NULL, which no join would find, go all together.
  // These expect the changes in redogate_changes, and those with the groups taken out in redogate_all.
  std::string changes(const std::string& new_rows, const std::string& old_rows) const;  // The old count negatively.
  std::string takes_null_groups() const;                                                // A condition.
  std::string put_back(const SqlList& totals) const;                                    // One for each of `others`.
  static std::string inexact_sums(const std::string& doubt);  // Gives a reason, if a row meets `doubt`.
};

SqlList each(SqlList items, std::string_view before, std::string_view after = "");
SqlList enclosed(SqlList names);
std::string list_of(SqlList first, const SqlList& second = {});

[[noreturn]] void refuse_inexact_sums(std::string_view next_step);

}  // namespace redogate::replicat
