// What the clauses of a TABLE or MAP say about rows, before any table is known.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "common/change/change.h"
#include "common/change/object_change.h"

namespace redogate {

struct Expression {
  enum class Kind : std::uint8_t {
    kNumber,
    kText,
    kName,  // Folded to lower case.
    kQuotedName,
    kState,  // NULL, PRESENT or ABSENT.
    kCall,   // Of a function or an operator.
  };

  Kind kind;
  std::string text;
  std::string place{};  // FILE:LINE:COLUMN
  std::vector<Expression> arguments{};
};

struct Assignment {
  std::string name;
  Expression expression;
};

struct ColumnMap {
  bool uses_defaults = false;
  std::vector<Assignment> assignments{};
};

struct Filter {
  Expression condition;
  std::vector<Operation> operations;  // That it judges.
  std::string error{};                // Of RAISEERROR.
};

// COLS or COLSEXCEPT.
struct ColumnChoice {
  std::vector<std::string> names;
  bool only_these = false;

  bool keeps(std::string_view column) const { return (std::ranges::count(names, column) != 0) == only_these; }
  friend bool operator==(const ColumnChoice&, const ColumnChoice&) = default;
};

// A feed is a table that records changes as rows: a change table, or a materialized view log.
struct FeedRule {
  enum class Kind : std::uint8_t { kNone, kOld, kNew, kBoth, kViewLog };

  Kind kind = Kind::kNone;
  ColumnChoice columns{};  // A log has the key besides.

  bool is_set() const { return kind != Kind::kNone; }
  bool is_log() const { return kind == Kind::kViewLog; }
  bool needs_old_values() const { return is_log() ? !columns.names.empty() : is_set() && kind != Kind::kNew; }
};

struct RowRules {
  std::optional<ColumnMap> column_map{};
  std::vector<std::string> key_columns{};
  std::optional<Expression> subset{};
  std::vector<Filter> filters{};
  std::vector<Assignment> tokens{};
  FeedRule feed{};

  bool empty() const {
    return !column_map && key_columns.empty() && !subset && filters.empty() && tokens.empty() && !feed.is_set();
  }
  bool loses_column_by(const Ddl& ddl) const;    // One that it mentions is dropped or renamed.
  bool mentions(std::string_view column) const;  // In an expression.
};

struct ErrorRule {
  enum class Action : std::uint8_t {
    kAbend,
    kDiscard,
    kIgnore,
    kException,
    kRetry,
    kRetryTransaction,  // From here on they concern the whole transaction.
    kParkTransaction,
    kTransactionException,
  };
  static constexpr std::string_view kNotFound = "02000";

  std::string error;  // A SQLSTATE, the number of a RAISEERROR, DEFAULT or DEFAULT2.
  Action action = Action::kAbend;
  std::uint64_t retries = 10;
  Duration delay = std::chrono::seconds{1};
  std::string place{};
};

// Which old values COMPARECOLS compares.
struct ComparedColumns {
  enum class Kind : std::uint8_t { kKey, kAll, kKeyAndModified, kKeyIncluding, kAllExcluding };

  Kind kind = Kind::kKey;
  std::vector<std::string> names{};
};

enum class Conflict : std::uint8_t {
  kInsertRowExists,
  kUpdateRowExists,
  kUpdateRowMissing,
  kDeleteRowExists,
  kDeleteRowMissing,
};

struct Resolution {
  enum class Method : std::uint8_t { kOverwrite, kIgnore, kDiscard, kDelta, kMax, kMin, kMaxOrEqual, kMinOrEqual };

  Conflict conflict;
  Method method = Method::kOverwrite;
  std::string deciding_column{};
  std::vector<std::string> columns{};  // None for the DEFAULT group.
  bool is_default = false;
};

std::string_view to_string(Conflict conflict);
std::string_view to_string(Resolution::Method method);

struct ConflictRules {
  std::optional<ComparedColumns> on_update{};
  std::optional<ComparedColumns> on_delete{};
  std::vector<Resolution> resolutions{};

  bool empty() const { return !on_update && !on_delete && resolutions.empty(); }
};

}  // namespace redogate
