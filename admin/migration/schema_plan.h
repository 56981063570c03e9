// What a first copy does to the target's schema, in order, and what it leaves out.
#pragma once

#include "admin/migration/load_plan.h"
#include "common/change/definition.h"

namespace redogate::admin {

struct SchemaStep {
  // With a definition, the object is made to agree with it. Without, it is a statement that the extract would write.
  // If it is `optional`, its failure is only listed.
  Ddl ddl;
  std::optional<replicat::Destination> destination{};
  const TableLoad* plain_table = nullptr;  // Instead: it gets a table of only the mapped columns and the key.
  bool is_done = false;
  bool only_guards = false;  // It is about nothing but the row security of a table with another shape.
};

struct SchemaPlan {
  // A target that `takes_definitions` gets the source's whole schema. Any other gets tables and indexes.
  SchemaPlan(const LoadPlan& plan, extract::SourceSnapshot& source, const replicat::Router& router,
             bool takes_definitions);

  std::vector<SchemaStep> steps;
  // Left out, unless a step without a definition makes it after all. Each has a definition, and `omitted` says why.
  std::vector<Ddl> left_out;
};

}  // namespace redogate::admin
