// The tables of a MySQL target, the notes beside its checkpoint, and the counters of AUTO_INCREMENT.
#pragma once

#include "replicat/targets/interface/note_store.h"
#include "replicat/targets/interface/object_stores.h"
#include "replicat/targets/interface/table_catalog.h"
#include "replicat/targets/mysql/client.h"

namespace redogate::replicat::mysql {

class Catalog final : public TableCatalog {
 public:
  explicit Catalog(Client& client) : client_{client} {}

  Presence look_for(const TableName& name) override;
  bool has_table(const TableName& name) override;
  TargetShape shape_of(const TableName& name) override;
  std::unique_ptr<TargetTable> bind(const TableDefinition& source, const TableName& name) override;
  std::optional<std::set<TableName>> tables_reached_by(std::string_view object_type, const TableName& name) override;

 private:
  TableName in_database(const TableName& name) const;
  std::optional<Table> find(const TableName& name);

  Client& client_;
};

class NoteTable final : public NoteStore {
 public:
  NoteTable(Client& client, TableName name) : client_{client}, name_{std::move(name)} {}

  Notes read(const std::string& scope) override;
  void write(const std::string& scope, const Notes& notes) override;
  std::string insertion(const std::string& table, const std::string& values, IfNoteExists if_exists) const override;

 private:
  Client& client_;
  TableName name_;
};

// The server keeps a counter ahead of its table's rows by itself. To set one is DDL, so that is done only for an exact
// value, after the commit.
class Counters final : public SequenceStore {
 public:
  explicit Counters(Client& client) : client_{client} {}

  bool set_sequence(const SequenceValue& sequence, const TableName& name, const TableName& owner) override;
  void commit();
  void forget() { next_numbers_.clear(); }

 private:
  Client& client_;
  std::map<TableName, std::uint64_t> next_numbers_;
};

}  // namespace redogate::replicat::mysql
