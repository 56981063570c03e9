// The one engine behind TABLE and MAP: filters a change, converts its operation and computes its columns and tokens.
// What comes out is a change of another table definition, so nothing further on knows of the rules.
#pragma once

#include <array>

#include "common/mapping/feed_rows.h"

namespace redogate {

class RowMapper {
 public:
  enum class Verdict : std::uint8_t {
    kMapped,
    kLeftOut,
    kUndecided,  // A condition needs a value that the log does not have.
    kFailed,
  };
  struct Outcome {
    Verdict verdict = Verdict::kMapped;
    std::vector<Change> changes{};
    LastError error{};  // For the last two verdicts.
  };

  static bool is_needed(const RowRules& rules, const Toggles& toggles) { return !rules.empty() || toggles.converts(); }

  // Throws as lay_out() does.
  RowMapper(const MappingRule& rule, const TableDefinition& source, const TargetShape& target,
            const Environment& environment);

  const TablePointer& table() const { return table_; }
  const FeedRows* feed() const { return feed_ ? &*feed_ : nullptr; }
  const std::vector<std::string>& warnings() const { return warnings_; }
  bool has_transient_filter() const;  // The rows of the source do not tell which of them the target has.
  bool has_filter() const { return !filters_.empty() || is_subset_of_keys_; }
  bool is_constant(std::size_t column) const { return layout_.origins[column].formula.columns.empty(); }
  // The outcome lives until the next call.
  const Outcome& map(const Change& change, const Circumstances& circumstances, bool with_filters = true);

 private:
  struct CompiledFilter {
    Formula condition;
    const Filter* filter;
  };

  void split(const Change& change);
  bool passes_filters(Subject subject);
  std::optional<Operation> operation_in_subset(Subject subject);
  std::optional<bool> judge(const Formula& condition, const Subject& subject, std::string_view clause);
  void convert(Operation operation, Subject subject);
  void record(Operation operation, Subject subject);
  void emit(Operation operation, Subject subject, bool with_old);
  Bytes image_of(const Subject& subject, bool locates, bool is_whole);
  void warn_if_stale(const ColumnDefinition& column, const Formula& formula, const Subject& subject);
  Bytes tokens_of(const Subject& subject);
  void fail(std::string message, std::string sqlstate = "22000");

  Toggles toggles_;
  ColumnLayout layout_;
  std::optional<FeedRows> feed_;
  TablePointer table_;
  std::optional<Formula> subset_;
  bool is_subset_of_keys_ = false;  // Then it counts as a filter: the rest may be another replicat's.
  bool has_warned_of_stale_value_ = false;
  std::vector<CompiledFilter> filters_;
  std::vector<std::pair<std::string, Formula>> tokens_;
  std::vector<std::string> warnings_;

  std::vector<Value> before_;
  std::vector<Value> logged_after_;
  std::vector<Value> after_;  // With what the old row adds.
  std::array<ByteBuffer, 4> buffers_;
  std::size_t buffers_used_ = 0;
  Outcome outcome_;
};

}  // namespace redogate
