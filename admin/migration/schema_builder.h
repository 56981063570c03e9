// Gives the target the source's schema: most before the rows come, indexes after those of their table, and foreign keys
// and triggers after all.
#pragma once

#include <mutex>

#include "admin/migration/load_session.h"
#include "admin/migration/schema_plan.h"

namespace redogate::admin {

class SchemaBuilder {
 public:
  // Throws, having changed nothing, if the target's role may not do all of it.
  SchemaBuilder(const LoadPlan& plan, extract::SourceSnapshot& source, LoadSession& session);

  void create_tables(LoadSession& session);
  void create_indexes(const LoadUnit& unit, LoadSession& session);  // Any thread may call it.
  void finish(LoadSession& session);

  std::vector<std::string> omissions() const;

 private:
  using Steps = std::vector<SchemaStep*>;

  void check_rights(LoadSession& session) const;
  Steps steps_left(const std::function<bool(const SchemaStep&)>& is_chosen);
  void run_all(const Steps& steps, std::size_t in_transaction, LoadSession& session);
  void run(const SchemaStep& step, LoadSession& session);
  replicat::DdlOutcome apply(const SchemaStep& step, LoadSession& session);
  bool add_as_not_valid(const SchemaStep& step, LoadSession& session);
  bool is_part_of_targets_own(const SchemaStep& step);
  void note_outcome(const SchemaStep& step, const replicat::DdlOutcome& outcome);
  void create_schemas(LoadSession& session) const;
  void create_plain_table(const TableLoad& load, LoadSession& session);
  void fill_materialized_views(LoadSession& session);
  void list(std::string omission);

  const LoadPlan& loads_;
  SchemaPlan plan_;
  std::map<std::uint32_t, Steps> after_rows_;  // By table.
  std::vector<SchemaStep> refreshes_;

  std::mutex mutex_;                                           // For the rest.
  std::set<std::pair<std::uint32_t, TableName>> targets_own_;  // By the source's id, and the destination if it has one.
  std::set<std::pair<std::uint32_t, std::string>> made_parts_;  // Without a definition: the table, and the name.
  std::vector<std::string> omissions_;
};

}  // namespace redogate::admin
