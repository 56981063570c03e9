// The event that describes a table to the rows that follow it.
#pragma once

#include "extract/sources/mysql/events/events.h"
#include "extract/sources/mysql/values/character_sets.h"
#include "extract/sources/mysql/values/shared_names.h"

namespace redogate::extract::binlog {

struct MappedColumn {
  std::string name;
  ColumnType type;
  std::uint32_t width = 0;  // The bytes of its value; or of the length that comes first.
  bool is_compressed = false;
  bool is_nullable = false;
  bool is_key = false;
  const CharacterSet* set = nullptr;
};

struct TableMap {
  TableName name;
  std::vector<MappedColumn> columns;
  std::string obstacle;  // Why its rows cannot be read, if so.
};

// Both throw Malformed.
TableName name_in_table_map(Bytes body);
TableMap read_table_map(Bytes body, bool is_mariadb, CharacterSets& sets);

}  // namespace redogate::extract::binlog
