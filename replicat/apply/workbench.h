// What loading and comparing need of a target beyond applying changes. It works on the target's own connection.
#pragma once

#include <functional>
#include <map>

#include "replicat/apply/target.h"

namespace redogate::replicat {

using Notes = std::map<std::string, std::string>;

struct Rows {
  std::vector<std::string> names;
  std::vector<std::vector<std::optional<std::string>>> values;
};

class Workbench {
 public:
  virtual ~Workbench() = default;

  virtual const CheckpointKey& key() const = 0;

  // Outside a transaction. Writing is durable, and leaves the notes of other names alone.
  virtual Notes read_notes(const std::string& scope) = 0;
  virtual void write_notes(const std::string& scope, const Notes& notes) = 0;

  // The rest throws Refusal.
  virtual bool speaks_postgres() const = 0;
  virtual void execute(const std::string& statements) = 0;
  virtual Rows fetch(const std::string& statement) = 0;
  std::vector<std::vector<std::string>> query(const std::string& statement) {  // NULL is empty.
    std::vector<std::vector<std::string>> rows;
    for (const auto& row : fetch(statement).values) {
      rows.emplace_back();
      for (const auto& value : row) rows.back().push_back(value.value_or(""));
    }
    return rows;
  }
  virtual void create_table(const TableDefinition& table, const TableName& name) = 0;  // Its columns and its key.
  virtual std::unique_ptr<TargetTable> bind_temporary(const TableDefinition& source, const std::string& name) = 0;

  // Begins a transaction that sees one moment, and returns the checkpoint of that moment. What it writes has the
  // replicat's tag.
  virtual Csn begin_snapshot(bool writes) = 0;
};

}  // namespace redogate::replicat
