// The target's record of what feeds each table, so that a TRUNCATE, a reload or a DROP spares rows from elsewhere.
//
// A replicat notes a source table before it writes that table's first row, so each row that Redogate wrote has a
// feeder. Rows that a table had before its first note have none. They may be those of any source that a MAP could send
// there, so each replicat also notes its MAP statements when it starts.
#pragma once

#include "replicat/apply/notebook.h"
#include "replicat/apply/router.h"

namespace redogate::replicat {

// A source table on its way to a table of the target.
struct Flow {
  const MapRule& rule;
  const TableDefinition& source;
  std::size_t ancestor;
  TableName target;

  static Flow of(const Route& route) { return {*route.rule, *route.source, route.ancestor, route.table->name}; }
  // Partitions go as one. Children are tables of their own.
  const TableName& source_name() const { return source.inherits() ? source.name : mapped_name(source, ancestor); }
};

class Feeders {
 public:
  struct Other {
    std::string description;   // "public.t of database app, through replicat rep"
    std::string forgetting{};  // The SQL that takes it off the record.
    bool is_of_this_replicat = false;
    bool is_same_table = false;  // Another share of it.
    bool is_gone = false;        // Its replicat was deleted.
  };

  Feeders(Target& target, Notebook& notebook, const Router& router)
      : target_{target}, notebook_{notebook}, router_{router} {}

  // `has_applied` says whether the replicat has a position in this target.
  void note_maps(bool has_applied);
  bool was_upgraded();  // It had applied changes before it first noted its MAP statements, as only 0.1.0 did.
  void forget_upgrade();
  void note(const Flow& flow);
  bool has_fed(const Flow& flow);

  // Whose rows the table may hold, but for those of the flow and of the source's tables in `along`.
  std::vector<Other> others(const Flow& flow, const std::set<TableName>& along = {});
  void update_others(Route& route);       // Asks at most once a second.
  bool has_rows(const TableName& table);  // Or may have.
  bool has_earlier_rows(const TableName& table);

  // The source has made a table, and the target had one of that name, which nothing has fed.
  void note_targets_own(const TableName& table);
  bool is_only_targets_own(const TableName& table);  // Nothing has fed it since.

  // So that the retry of an earlier transaction puts no rows back.
  void note_truncate(const Flow& flow, Csn transaction);
  Csn last_truncate(const Flow& flow);

  void note_emptied(const TableName& table);
  void note_dropped(const TableName& table);
  void note_moved(const TableName& from, const TableName& to, const ObjectName& source, const ObjectName& renamed);

 private:
  struct Book;
  std::string scope_of(const TableName& table) const;
  std::string name_of(const Flow& flow) const;
  std::string name_of_truncate(const Flow& flow) const;
  std::string database() const;
  void add_feeders(const Book& book, const Flow& flow, const TableName& table, const std::set<TableName>& along,
                   std::vector<Other>& found);
  void add_possible_feeders(const Book& book, const Flow& flow, std::vector<Other>& found) const;

  Target& target_;
  Notebook& notebook_;
  const Router& router_;
};

// For the next step of a message.
std::string how_to_forget(const Feeders::Other& other);

}  // namespace redogate::replicat
