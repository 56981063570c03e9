#include "common/postgres/tracer.h"

#include <fmt/core.h>
#include <libpq-fe.h>

#include <utility>

#include "common/base/sql_trace.h"
#include "common/base/text.h"

namespace redogate::postgres {

void Tracer::sent(std::string_view statement, const std::vector<std::string>& parameters) {
  ++sent_;
  std::string values = std::exchange(next_values_, {});
  if (!sql_trace::is_on()) return;
  for (std::size_t index = 0; sql_trace::wants_values() && index < parameters.size(); ++index)
    values += fmt::format("{}${} = {}", index == 0 ? "" : ", ", index + 1, printable(enclose(parameters[index], '\'')));
  pending_.push_back({sent_, std::string{statement}, std::move(values), steady_clock()});
}

void Tracer::received(pg_result* result) {
  if (ended_ == sent_) return;
  if (result == nullptr) ++ended_;
  if (pending_.empty() || pending_.front().number != (result == nullptr ? ended_ : ended_ + 1)) return;
  Pending& first = pending_.front();
  if (result != nullptr) {
    const char* sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    if (sqlstate != nullptr) first.sqlstate = sqlstate;
    if (PQresultStatus(result) == PGRES_PIPELINE_ABORTED) first.sqlstate = "25P02";
    first.rows += std::strtoull(PQcmdTuples(result), nullptr, 10);
    return;
  }
  const Instant began = std::max(first.sent, std::exchange(last_end_, steady_clock()));
  sql_trace::write({this, first.statement, std::chrono::duration_cast<Duration>(last_end_ - began), first.rows,
                    first.sqlstate, first.values});
  pending_.pop_front();
}

}  // namespace redogate::postgres
