// Follows one connection's statements from their sending to their last result, for TRACE.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "common/base/clock.h"

struct pg_result;

namespace redogate::postgres {

class Tracer {
 public:
  void describe_next(std::string values) { next_values_ = std::move(values); }
  void sent(std::string_view statement, const std::vector<std::string>& parameters = {});
  void received(pg_result* result);  // Null ends a statement.

 private:
  struct Pending {
    std::uint64_t number;
    std::string statement;
    std::string values;
    Instant sent;
    std::uint64_t rows = 0;
    std::string sqlstate{};
  };

  std::uint64_t sent_ = 0;  // All are counted, since the trace may begin among those of a pipeline.
  std::uint64_t ended_ = 0;
  Instant last_end_{};
  std::deque<Pending> pending_;
  std::string next_values_;
};

}  // namespace redogate::postgres
