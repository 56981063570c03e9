#include "replicat/targets/postgres/pipeline.h"

#include <libpq-fe.h>

#include <numeric>

namespace redogate::replicat {
namespace {

constexpr std::size_t kMostInFlight = 4096;
// The server answers a message of 1 GB by closing the connection, which would look like an outage for ever.
constexpr std::uint64_t kMostParameterBytes = kGiB - 64 * kKiB;

bool fits_in_message(const Parameters& parameters) {
  const int* lengths = parameters.lengths();
  return std::accumulate(lengths, lengths + parameters.count(), std::uint64_t{0}, [](std::uint64_t sum, int length) {
           return sum + static_cast<std::uint32_t>(length);
         }) <= kMostParameterBytes;
}

}  // namespace

void Pipeline::before_sending() {
  if (expected_.size() >= kMostInFlight) collect();
  connection_.check_sent(PQenterPipelineMode(connection_.native()));
}

void Pipeline::send(const std::string& prepared, const Parameters& parameters, std::uint64_t expected_rows) {
  before_sending();
  if (!fits_in_message(parameters)) {
    if (!expected_.empty()) collect();
    if (!trouble_)
      trouble_ = {collected_,
                  postgres::SqlError{
                      "54000", "its values pass the limit of 1 GB for one statement; leave a column out with COLMAP"}};
  }
  if (trouble_) return connection_.tracer().describe_next("");
  connection_.check_sent(PQsendQueryPrepared(connection_.native(), prepared.c_str(), parameters.count(),
                                             parameters.values(), parameters.lengths(), parameters.formats(), 0));
  connection_.note_sent(prepared);
  expected_.push_back(expected_rows);
}

void Pipeline::send_text(const std::string& prepared, const std::vector<std::string>& parameters,
                         std::uint64_t expected_rows) {
  before_sending();
  const std::vector<const char*> values = postgres::as_c_strings(parameters);
  connection_.check_sent(PQsendQueryPrepared(connection_.native(), prepared.c_str(), static_cast<int>(values.size()),
                                             values.data(), nullptr, nullptr, 0));
  connection_.note_sent(prepared, parameters);
  expected_.push_back(expected_rows);
}

void Pipeline::collect() {
  connection_.check_sent(PQpipelineSync(connection_.native()));
  for (const std::uint64_t expected : expected_) {
    const postgres::Result result = connection_.next_result();
    try {
      connection_.check(result);
      written_.note(result);
      if (!trouble_ && expected != kAnyCount && result.rows_affected() != expected) trouble_ = {collected_, {}};
    } catch (const postgres::SqlError& error) {
      if (!trouble_) trouble_ = {collected_, error};
    }
    connection_.next_result();  // Each statement's results end with a null.
    ++collected_;
  }
  connection_.check(connection_.next_result());  // The sync's own.
  expected_.clear();
}

std::optional<Pipeline::Trouble> Pipeline::finish() {
  if (!expected_.empty()) collect();
  connection_.check_sent(PQexitPipelineMode(connection_.native()));
  collected_ = 0;
  return std::exchange(trouble_, std::nullopt);
}

}  // namespace redogate::replicat
