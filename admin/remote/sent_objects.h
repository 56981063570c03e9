// Which of the source's objects reach a remote trail, and under which names: by the TABLE statements of the extract,
// and then by those of the pump.
#pragma once

#include <map>
#include <set>

#include "admin/remote/pump_route.h"
#include "common/postgres/survey.h"
#include "extract/sources/source_snapshot.h"

namespace redogate::admin {

class SentObjects {
 public:
  // `source` has taken a snapshot, and keeps its tables for as long as this lives.
  SentObjects(const PumpRoute& route, const Settings& of_extract, const extract::SourceSnapshot& source);

  const std::vector<extract::SourceTable>& tables() const { return tables_; }
  const extract::SourceTable& original_of(std::uint32_t table) const;  // Throws Malformed unless it is sent.
  std::optional<TableName> name_of(const TableName& relation) const;

  // Each keeps what is sent, of what the source has said.
  std::vector<Ddl> choose_definitions(std::vector<Ddl> records) const;
  postgres::TextRows choose_tables(postgres::TextRows surveyed) const;
  postgres::TextRows choose_sequences(postgres::TextRows surveyed) const;

 private:
  std::optional<TableDefinition> renamed(TableDefinition table) const;
  std::optional<extract::SourceTable> reshaped(extract::SourceTable table, const Environment& environment) const;
  bool is_excluded(const TableName& name) const;
  bool is_named_sequence(const TableName& name) const;

  const PumpRoute& route_;
  const TableSelection& captured_;
  std::vector<extract::SourceTable> tables_;
  std::map<std::uint32_t, const extract::SourceTable*> originals_;
  std::set<std::uint32_t> with_other_columns_;
  std::map<TableName, std::optional<TableName>> names_;  // Of the captured tables, and of those above them.
};

}  // namespace redogate::admin
