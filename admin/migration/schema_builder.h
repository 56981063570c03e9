// Creates what the target lacks of the loaded tables: most before their rows come, indexes and foreign keys after.
#pragma once

#include "admin/migration/load_plan.h"
#include "admin/migration/load_session.h"

namespace redogate::admin {

class SchemaBuilder {
 public:
  SchemaBuilder(const LoadPlan& plan, const extract::SourceSnapshot& source, const replicat::Router& router);

  void create_tables(LoadSession& session);
  void create_indexes(const LoadUnit& unit, LoadSession& session);  // Any thread may call it.
  void create_foreign_keys(LoadSession& session);

  const std::vector<std::string>& omissions() const { return omissions_; }

 private:
  struct Statement {
    Ddl ddl;
    std::optional<replicat::Destination> destination;
    bool is_resumed = false;  // An earlier run may have made it.
  };

  void sort_in(const Ddl& ddl, const replicat::Router& router);
  std::vector<Statement>& statements_of(DdlPhase phase);
  void create_schemas(LoadSession& session) const;
  void create_plain_tables(LoadSession& session);
  static replicat::DdlOutcome run(const Statement& statement, LoadSession& session, std::string_view ending = "");

  const LoadPlan& plan_;
  std::map<TableName, bool> faithful_;  // The target's tables that get the source's statements; whether resumed.
  std::vector<Statement> before_rows_;
  std::vector<Statement> after_rows_;
  std::vector<Statement> after_all_tables_;
  std::vector<std::string> omissions_;
};

}  // namespace redogate::admin
