// How an object of the target differs from its counterpart in the source, in words.
#pragma once

#include "admin/migration/findings.h"
#include "replicat/targets/interface/schema_inspector.h"

namespace redogate::admin {

struct ServerTraits {
  int version = 0;
  std::string role{};  // Redogate's. What it has been granted is for its own work.
};

// The findings have no object yet.
class DefinitionDifferences {
 public:
  DefinitionDifferences(replicat::SchemaInspector& inspector, ServerTraits source, ServerTraits target)
      : inspector_{inspector}, source_{std::move(source)}, target_{std::move(target)} {}

  // `names` maps those of the source. The columns that only the target has are added to `own_columns`.
  std::vector<Finding> in_definition(const Definition& wanted, const NameMapper& names, const Definition& found,
                                     const std::string& owner, std::vector<std::string>& own_columns);
  std::vector<Finding> in_access(const Definition& wanted, const Definition& found) const;

 private:
  replicat::SchemaInspector& inspector_;
  ServerTraits source_;
  ServerTraits target_;
};

// Whether the second type, as format_type() prints it, holds every value of the first unaltered.
bool is_wider_type(std::string_view source, std::string_view target);

}  // namespace redogate::admin
