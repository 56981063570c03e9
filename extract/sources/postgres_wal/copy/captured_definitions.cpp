#include "extract/sources/postgres_wal/copy/captured_definitions.h"

#include <algorithm>
#include <map>

#include "common/postgres/schema/catalog_ids.h"
#include "common/postgres/schema/definition_choice.h"
#include "extract/sources/postgres_wal/dictionary/catalog_codes.h"
#include "extract/sources/postgres_wal/dictionary/extensions.h"

namespace redogate::extract {
namespace {

using postgres::Standing;

class CaptureScope {
 public:
  CaptureScope(const Dictionary& dictionary, const TableSelection& selection)
      : dictionary_{dictionary}, relations_{dictionary, selection} {}

  Ddl record_of(Definition definition) {
    Ddl ddl{.verb = DdlVerb::kCreate,
            .object_type = definition.kind,
            .object = definition.name.name,
            .effect = DdlEffect::kDefine};
    const bool is_relation = definition.name.kind == ObjectName::Kind::kTable;
    const ObjectName& table = is_relation ? definition.name : definition.table;
    const auto row = table.kind == ObjectName::Kind::kTable ? dictionary_.find_class(table.id) : std::nullopt;
    if (row && relations_.rule_for(*row) != nullptr) {
      ddl.table = heading_of(*row);
      ddl.was_unlogged = row->persistence == relpersistence::kUnlogged;
      if (definition.kind == "TABLE" && loses_columns(*row)) definition.omitted = "the columns that TABLE leaves out";
    }
    if (definition.kind == "SCHEMA") schemas_[definition.address] = definition.name.name.schema;
    ddl.definition = std::make_shared<const Definition>(std::move(definition));
    return ddl;
  }

  Standing standing_of(const Ddl& ddl) const {
    const Definition& definition = *ddl.definition;
    if (definition.name.kind == ObjectName::Kind::kTable) {
      if (ddl.is_of_table()) return Standing::kWanted;
      const bool is_excluded = any_matches(relations_.selection().excluded, ddl.object);
      return definition.kind == "TABLE" || is_excluded ? Standing::kLeftOut : Standing::kIfNeeded;
    }
    if (definition.kind == "SEQUENCE") {
      const auto row = dictionary_.find_class(definition.address.id);
      if (row && relations_.captures_sequence(*row)) return Standing::kWanted;
      if (any_matches(relations_.selection().excluded, ddl.object)) return Standing::kIfNeeded;
    }
    if (definition.table.id != 0) return Standing::kIfNeeded;
    return relations_.captures_whole_schema(home_of(definition)) ? Standing::kWanted : Standing::kIfNeeded;
  }

 private:
  std::string home_of(const Definition& definition) const {
    for (const ObjectAddress& need : definition.needs) {
      if (definition.kind == "EXTENSION" && schemas_.contains(need)) return schemas_.at(need);
    }
    return definition.name.name.schema;
  }

  // Without columns.
  const TableDefinition& heading_of(const ClassRow& table) {
    const auto [entry, is_new] = headings_.try_emplace(table.oid);
    if (is_new) {
      entry->second = *relations_.describe(table).definition;
      entry->second.columns = std::vector<ColumnDefinition>{};
    }
    return entry->second;
  }

  bool loses_columns(const ClassRow& table) const {
    const ColumnChoice& choice = relations_.rule_for(table)->columns;
    return std::ranges::any_of(dictionary_.columns_of(table.oid), [&](const AttributeRow& column) {
      return !column.dropped && !choice.keeps(column.name);
    });
  }

  const Dictionary& dictionary_;
  const Relations relations_;
  std::map<Oid, TableDefinition> headings_;
  std::map<ObjectAddress, std::string> schemas_;
};

}  // namespace

std::vector<Ddl> captured_definitions(std::vector<Definition> all, const Dictionary& dictionary,
                                      const TableSelection& selection) {
  CaptureScope scope{dictionary, selection};
  std::vector<Ddl> records;
  records.reserve(all.size());
  std::erase_if(all, [](const Definition& definition) {
    const TableName& name = definition.name.name;
    return name.schema.starts_with(kDdlTriggerPrefix) ||
           (definition.kind == "EVENT TRIGGER" && name.table.starts_with(kDdlTriggerPrefix));
  });
  for (Definition& definition : all) records.push_back(scope.record_of(std::move(definition)));
  postgres::choose_definitions(records, [&](const Ddl& ddl) { return scope.standing_of(ddl); });
  return records;
}

}  // namespace redogate::extract
