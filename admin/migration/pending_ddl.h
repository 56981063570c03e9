// DDL that a copy's snapshot shows, and that the target has not had yet.
//
// The replicat leaves out all that the snapshot shows. For a table that the copy creates, that is right. But a table
// that was there before, or that an interrupted run created, has an older shape. So the copy reads that DDL from the
// trail, and applies it to the emptied tables before it brings their rows. A copy of all tables does so for types,
// views and the like too. A copy of some leaves those to the replicat, whose other tables depend on them.
//
// A target that was restored from a dump, or mended by hand, may have some of the DDL already. And an interrupted run
// may not have got to the index that a statement drops. So a statement is passed over if what it creates is there, or
// what it changes is not. The copy's own steps create what is still missing.
#pragma once

#include <map>
#include <set>

#include "admin/migration/load_plan.h"
#include "admin/migration/load_session.h"

namespace redogate::admin {

class PendingDdl {
 public:
  struct Obstacle {
    Csn csn;
    std::string description;
  };

  // Has the extract capture up to the snapshot, if DDL can matter to the plan.
  PendingDdl(const Pairing& pair, const extract::SourceSnapshot& source, const replicat::Loads& earlier,
             const LoadPlan& plan, Csn applied, LoadSession& session);

  bool is_empty() const { return last_ == Csn{}; }
  const AlteredTables& altered() const { return altered_; }
  // The last statement that only the replicat can apply, and that has to come before the copy.
  const std::optional<Obstacle>& obstacle() const { return obstacle_; }
  Csn last() const { return std::max(last_, obstacle_ ? obstacle_->csn : Csn{}); }

  void apply(const std::function<void()>& note_as_applied) const;

 private:
  using Visitor = std::function<void(const Transaction&, const Ddl&, TrailPosition)>;

  void take_in_predecessors();
  void survey();
  void for_each(const Visitor& visit) const;
  bool target_has_had(std::uint32_t table, const Transaction& transaction) const;
  bool is_for_copy(const Ddl& ddl) const;
  bool changes_what_rows_need(const Ddl& ddl) const;
  bool can_be_applied(const Ddl& ddl, Csn csn, replicat::SideSession& side) const;
  bool has_columns_already(const TableLoad& load) const;

  const Pairing& pair_;
  const extract::SourceSnapshot& source_;
  const replicat::Loads& earlier_;
  LoadSession& session_;
  const bool is_whole_;
  const Csn applied_;  // By the replicat.
  Csn from_;
  bool creates_ = false;
  bool has_created_ = false;                    // An interrupted run has, or may have.
  std::set<std::uint32_t> planned_;             // With the tables above them.
  std::set<TableName> names_;                   // Of those, and of their columns' types.
  std::set<std::uint32_t> born_;                // Created by the pending DDL.
  std::set<std::uint32_t> up_to_date_;          // In their columns.
  std::map<TableName, std::uint32_t> vacated_;  // Names, and the first table that gave each up.
  std::map<std::uint32_t, Csn> last_renames_;   // Of a column of each table.
  AlteredTables altered_;
  Csn last_;
  std::optional<Obstacle> obstacle_;
};

}  // namespace redogate::admin
