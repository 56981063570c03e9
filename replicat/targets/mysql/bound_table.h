// A table of a MySQL target, bound to one of the source. Several threads may read it.
#pragma once

#include "replicat/targets/interface/table_catalog.h"
#include "replicat/targets/mysql/client.h"

namespace redogate::replicat::mysql {

struct BoundTable final : TargetTable {
  BoundTable(const TableDefinition& definition, Table its_design);

  const Column& column(std::size_t place) const { return design.columns[places[place]]; }
  std::string exact_text(const std::string& alias, const std::string& quoted_column) const override;

  Table design;
  std::vector<std::size_t> places;  // In `design`, for each of the source's columns.
  Columns locating;
  bool has_plain_key = false;  // It is unique, and a plain = compares it exactly.
  bool has_one_unique_index = false;
  bool has_assigned_columns = false;
};

// Throws an Error if it is missing, or if it cannot take the changes rightly.
std::unique_ptr<BoundTable> bind_table(Client& client, const TableDefinition& source, const TableName& name);

}  // namespace redogate::replicat::mysql
