// Keeps the trail's schema in step with the stream, and knows which tables have all their changes there.
//
// The dictionary moves in three ways: when a window opens (see schema/window.h), at a reading's mark, and where the DDL
// trigger has fired. If the trigger cannot tell all, as after a rewrite, it is not heeded until the next mark.
//
// Crashes. Readings are not in the log, but all that is done here follows from the latest one and from the stream. A
// reading is used only once a checkpoint has it, and the next is not taken before the stream has passed the trail's
// end. So a restart comes to the same decisions, and none is written twice or left out.
#pragma once

#include "extract/sources/postgres_logical/schema/firing.h"
#include "extract/sources/postgres_wal/capture/ddl_player.h"

namespace redogate::extract::logical {

class SchemaTracker {
 public:
  SchemaTracker(SchemaState state, const Settings& settings, TransactionOutput& output, AskCatalogs ask);

  const SchemaState& state() const { return state_; }
  const Dictionary& dictionary() const { return state_.current.dictionary; }
  Relations& relations() { return relations_; }
  ScopeWatch& scope() { return ddl_.scope(); }
  const Reading& latest() const { return state_.ahead ? *state_.ahead : state_.current; }
  const Relations& latest_relations() const { return later_relations_ ? *later_relations_ : relations_; }
  std::uint64_t version() const { return dictionary().version() + version_; }  // Grows with each change of state.

  bool offer(Reading reading, bool is_needed);  // False if it is not needed, and says nothing new.
  bool is_whole() const { return !state_.ahead && lacking_.empty(); }
  bool is_flowing(Oid table) const { return !lacking_.contains(table); }
  std::set<Oid> tables_to_copy() const;
  bool heeds_trigger() const;
  bool is_in_window() const { return state_.ahead && !heeds_trigger(); }

  // The rest are for the transaction in hand, which has to stay where it is until flush().
  void turn_to(const Transaction& transaction, Writing writing);
  void flush();
  void write_owed();
  bool window_is_due() const { return is_in_window() && !is_window_open_; }
  void open_window(bool is_at_mark);
  void follow(const Firing& firing);
  void give_up_trigger();
  void give_up(Oid table, std::string_view reason);
  void note_truncate(Oid table);

  // At the mark. The rows of the copied tables go between the two calls. The first gives those that are wanted, each
  // with whether it is a reload. It gives nothing if a table is stale and not among them: the window then stays open.
  std::optional<std::map<Oid, bool>> begin_closing(bool has_copied_rows);
  void end_closing();

 private:
  void play(const Edits& edits);
  void set_flow(Oid table, std::optional<Flow> flow);
  std::optional<Flow> flow_ahead(const ClassRow& table) const;
  bool has_stale_table() const;

  SchemaState state_;
  const Settings& settings_;
  Relations relations_;
  std::optional<Relations> later_relations_;
  DdlPlayer ddl_;
  std::set<Oid> lacking_;  // The tables that are new or stale.
  std::set<Oid> created_;  // By the trigger's word, since the last flush.
  const Transaction* transaction_ = nullptr;
  Writing writing_ = Writing::kNone;
  bool has_begun_ = false;
  bool is_window_open_ = false;
  std::uint64_t version_ = 0;
};

}  // namespace redogate::extract::logical
