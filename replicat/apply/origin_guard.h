// Keeps a change from going to the table that it came from: straight back, round a ring, or onto itself.
//
// A transaction names the sites and tables that it has passed (origin.h). A site is this target if it has its system id
// and database, and is not just a copy of it. Copies differ in the time at which they were started, so the target keeps
// those of its own starts that the replicat has seen. A start that is not among them, and that was in force while the
// target was up, is another server's. Where that does not settle it, the target is asked whether it can have written
// the transaction's commit.
#pragma once

#include "replicat/apply/batch.h"
#include "replicat/apply/notebook.h"

namespace redogate::replicat {

class OriginGuard {
 public:
  OriginGuard(Target& target, Notebook& notebook, const Router& router);

  void begin(const Transaction& transaction);
  // Takes note of what a transaction says about two-way replication. True if that is the first word of it.
  bool learn_from(const Transaction& transaction);

  // These are about the transaction in hand. `id` is the table's storage, if that is known.
  bool came_from(const TableName& object, std::uint64_t id = 0) const;
  // The same for the changes of one table, since a commit may hold those of several.
  bool came_from(const TableDefinition& source, const TableName& table, std::uint64_t id) const;
  void end();
  bool has_been_here() const { return has_been_here_; }
  bool source_is_target() const { return source_is_target_; }
  void refuse_onto_itself(const TableDefinition& source, const TableName& target, std::uint64_t id = 0) const;
  std::uint64_t sites() const { return sites_; }  // A digest. Transactions that differ in it must not share a commit.

  bool is_two_way() const { return is_two_way_; }
  bool is_two_way(const TableName& table, std::uint64_t id = 0) const;
  // Of updates that were applied with no old values to compare, before the table was known to be two-way.
  void note_unchecked_update(const TableName& table);
  bool had_unchecked_update(const TableName& table) const { return unchecked_.contains(table); }
  // Of updates that were applied with no look for conflicts, before the pair was known to be two-way. Only the
  // target's changes from that time can have crossed them, so the note goes once a later one has come back.
  void note_early_update(const TableName& table);
  bool had_early_update(const TableName& table) const { return early_.contains(table); }
  std::string how_to_forget_early_update(const TableName& table);

  bool can_be_captured() const { return server_ && server_->can_be_captured; }
  void announce(
      const Transaction& latest);  // With an empty transaction, so that the other side knows before any change.
  // For a transaction that is no Applier's, and that writes what these source tables hold.
  void note_origins(const std::vector<const TableDefinition*>& sources);

  // What the target's next commit is to name as its origins.
  void add(const Batch& batch, std::size_t first_item, std::size_t end_item);
  void add(const Transaction& transaction, const Origin::Object& object);
  std::string origins_so_far(const Transaction& last) const;
  std::string take_origins(const Transaction& last);  // Empty if no extract can read the target.

 private:
  Timestamp start_of_source(const Transaction& transaction) const;
  std::uint64_t system_id_of_source(const Transaction& transaction) const;
  Origin source_of(const Transaction& transaction) const;
  // Nothing if it takes is_target() to find out.
  std::optional<bool> is_known_as_target(std::uint64_t system_id, const std::string& database, Timestamp started) const;
  bool is_target(const Origin& origin);
  using Ways = std::multimap<TableName, TableName>;  // From the source's tables to the target's.
  void add_earlier_sites(const Transaction& transaction, const Ways& ways);

  Target& target_;
  Notebook& notebook_;
  const Router& router_;
  std::string scope_;
  std::optional<Inspector::Server> server_;
  std::set<std::uint64_t> system_ids_;  // That the target has had. pg_upgrade gives it another.
  std::map<Timestamp, bool> starts_;    // Of servers with the target's system id: whether it is the target.
  bool is_two_way_ = false;
  std::set<Origin::Object> two_way_tables_;
  Timestamp two_way_since_{};
  std::set<TableName> unchecked_;
  std::set<TableName> early_;

  std::string origins_in_hand_;
  std::set<Origin::Object> came_from_;
  bool has_been_here_ = false;
  Timestamp committed_here_{};
  bool source_is_target_ = false;
  std::uint64_t sites_ = 0;

  Origins earlier_sites_;
  std::set<Origin::Object> objects_;
  std::uint64_t additions_ = 0;
};

}  // namespace redogate::replicat
