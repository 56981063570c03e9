// What a transaction does to other things than rows: DDL, sequences and large objects.
#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "common/change/sql_text.h"

namespace redogate {

struct Access;
struct Definition;

enum class DdlVerb : std::uint8_t { kCreate = 1, kAlter = 2, kDrop = 3, kRename = 4 };

constexpr std::string_view to_string(DdlVerb verb) {
  switch (verb) {
    case DdlVerb::kCreate: return "CREATE";
    case DdlVerb::kAlter: return "ALTER";
    case DdlVerb::kDrop: return "DROP";
    case DdlVerb::kRename: break;
  }
  return "RENAME";
}

// A statement's meaning, for a target that does not speak PostgreSQL's SQL. The columns are those of Ddl::table.
enum class DdlEffect : std::uint8_t {
  kNone = 0,
  kCreateTable = 1,
  kCreateParent = 2,  // A partitioned table, which has no rows of its own.
  kDropTable = 3,     // A partition has its bound in `new_name`.
  kMove = 4,          // The object `from` becomes `to`.
  kAddColumn = 5,     // Existing rows get `value`.
  kDropColumn = 6,
  kRenameColumn = 7,  // From `old_name` to `new_name`.
  kRetypeColumn = 8,  // Its type was `old_name`.
  kCreateIndex = 9,   // `new_name`, over the columns if it is a plain one. It is unique if they are marked as the key.
                      // A partition's is part of the index `from`.
  kDropIndex = 10,    // `old_name`. The columns are marked as the key if they are unique no longer.
  kRespell = 11,      // The column's values read differently: `old_name` as `value`; or, with none, in some other way.
  kAttach = 12,       // A table's rows join those of its new parent.
  kDetach = 13,
  kAllowNull = 14,
  kRewrite = 15,            // ALTER TABLE has computed the rows anew. They follow, unless they are `omitted`.
  kSetUnlogged = 16,        // No more of its changes come.
  kWrittenByReplicat = 17,  // No DDL. It brings the origins of a transaction that has nothing else for the trail.
  kDefine = 18,             // The object becomes as `definition` says.
  kCascade = 19,            // No DDL. The statement does what a foreign key has done, where the log lacks those rows.
  kCascadeCheck = 20,       // A query that finds a row if that has missed one.
};

enum class DdlCondition : std::uint8_t { kAlways = 0, kIfPresent = 1, kIfMissing = 2 };

// When a first copy runs a statement.
enum class DdlPhase : std::uint8_t {
  kBeforeRows,
  kAfterRows,       // Of its table: an index, what needs one, and a constraint that old rows may break.
  kAfterAllTables,  // A foreign key, and a domain's constraint that old rows may break.
};

struct Ddl {
  DdlVerb verb = DdlVerb::kAlter;
  std::string object_type;  // TABLE, INDEX, TYPE and so on.
  TableName object;         // A schema has only the first part.
  TableDefinition table{};  // The object itself or the table that it belongs to, with the columns of the effect.

  SqlText statement{};
  std::string omitted{};  // What could not be derived from the log, in words.
  DdlCondition condition = DdlCondition::kAlways;
  bool follows_parent = false;  // Where the table has a parent, the DDL of that parent does this too.
  bool needed = false;          // A captured table uses the object, whichever schema it is in.
  bool optional = false;        // No captured rows depend on it, so a target may go on after a failure.

  DdlEffect effect = DdlEffect::kNone;
  ObjectName from{};
  ObjectName to{};
  std::string old_name{};  // Of a function: what tells it from others of its name. `new_name` is its body's digest.
  std::string new_name{};
  std::optional<std::string> value{};  // As a row image has it.
  bool unasked = false;       // The extract has no DDL parameter, so it takes the replicat's to have this applied.
  bool was_unlogged = false;  // The table, before the statement.
  // A rename or an attachment takes a table into capture. Or the rows of a rewrite stand in for missing changes.
  bool brings_uncaptured_rows = false;

  DdlPhase phase = DdlPhase::kBeforeRows;  // The trail does not store it, as its statements run in their own order.

  std::shared_ptr<const Definition> definition{};
  std::string owner{};  // The role that owns the object, or its table. The statement runs with that role's rights.
  bool is_essential = false;  // What is `omitted` is part of the schema, so a replicat that applies DDL stops.

  bool is_cascade() const { return effect == DdlEffect::kCascade || effect == DdlEffect::kCascadeCheck; }
  bool is_of_table() const { return !table.name.table.empty(); }
};

std::string describe(const Ddl& ddl);  // "CREATE INDEX public.i of public.t"

std::string omission_warning(const Ddl& ddl, std::uint64_t xid);

Ddl rewrite_of(const TableDefinition& table);
inline Ddl mark_of_replicat() {
  return {.object_type = "SCHEMA", .object = {}, .effect = DdlEffect::kWrittenByReplicat};
}

// The SQL for DdlEffect::kMove. Empty if the names are equal.
std::string move_statement(std::string_view object_type, const TableName& from, const TableName& to, std::uint32_t id);

// No number beyond `value` has been handed out.
struct SequenceValue {
  TableName name;
  TableDefinition owner{};  // The table that owns it, if any, with that one column.
  std::int64_t value = 0;
  bool is_called = true;  // Else `value` itself is the next number.
  bool restarts = false;  // It may be behind the one before.
};

struct LargeObjectChange {
  enum class Action : std::uint8_t { kCreate = 1, kWrite = 2, kTrim = 3, kErase = 4, kSetAccess = 5, kComment = 6 };

  Action action = Action::kCreate;
  std::uint32_t id = 0;
  std::uint64_t offset = 0;  // Of a write; or the length that a trim leaves.
  std::string data{};        // Of a write; or the comment, which is empty for none.
  std::shared_ptr<const Access> access{};
  bool unasked = false;  // The extract has no GETLARGEOBJECTS.
};

// Which of a database's large objects go with the captured tables. It is unknown if other tables may have some too.
enum class LargeObjectShare : std::uint8_t { kNone, kAll, kUnknown };

constexpr std::string_view to_string(LargeObjectChange::Action action) {
  switch (action) {
    case LargeObjectChange::Action::kCreate: return "LOB CREATE";
    case LargeObjectChange::Action::kWrite: return "LOB WRITE";
    case LargeObjectChange::Action::kTrim: return "LOB TRIM";
    case LargeObjectChange::Action::kSetAccess: return "LOB ACCESS";
    case LargeObjectChange::Action::kComment: return "LOB COMMENT";
    case LargeObjectChange::Action::kErase: break;
  }
  return "LOB ERASE";
}

using ObjectChange = std::variant<Ddl, SequenceValue, LargeObjectChange>;

}  // namespace redogate
