// What an undo script does around its rows. It runs as a replica would, so that no trigger or cascade fires again.
// That leaves it to silence the triggers that fire even so, and to check the constraints that triggers would have.
#pragma once

#include <map>

#include "extract/sources/postgres_wal/dictionary/relations.h"

namespace redogate::extract {

struct TableUse {
  bool gains_values = false;           // The script inserts or updates,
  bool loses_values = false;           // and it updates or deletes.
  std::set<std::uint16_t> assigned{};  // The numbers of the columns that its updates set.
};

struct Guards {
  std::string before;
  std::string after;
};

Guards guards_for(const Dictionary& dictionary, const Relations& relations, const std::map<Oid, TableUse>& tables);

std::string as_do_block(std::string_view statements);

}  // namespace redogate::extract
