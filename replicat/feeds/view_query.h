// The query of a materialized view, taken apart as far as a fast refresh needs. Expressions stay the database's
// business.
#pragma once

#include <functional>

#include "common/change/table_definition.h"

namespace redogate::replicat {

struct ViewQuery {
  struct Item {
    enum class Kind : std::uint8_t { kValue, kCount, kSum, kAverage };

    Kind kind;
    std::string expression;  // Of an aggregate, its argument.
    std::string name;
    std::size_t group = 0;  // Which of them a value of a summary is.
  };
  // What only the database can tell.
  struct Lookup {
    std::function<TableName(const TableName&)> table;  // Its full name. Throws if it is of no use.
    std::function<std::vector<std::string>(const std::string& list, const ViewQuery&)> names;  // Of a select list.
  };

  // Throws an Error that says why a query cannot be refreshed fast.
  static ViewQuery parse(std::string_view text, const Lookup& lookup);
  std::string text(const std::string& quoted_table) const;  // With nothing left to look up.

  TableName table;
  std::string alias_name;
  std::string alias;  // Quoted.
  std::vector<Item> items;
  std::string condition = "true";
  std::vector<std::string> groups;
  bool is_summary = false;
};

}  // namespace redogate::replicat
