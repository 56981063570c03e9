// Sends statements without waiting for each, and then checks how many rows each one touched.
#pragma once

#include "replicat/targets/postgres/parameters.h"
#include "replicat/targets/postgres/written_rows.h"

namespace redogate::replicat {

class Pipeline {
 public:
  static constexpr std::uint64_t kAnyCount = UINT64_MAX;

  Pipeline(postgres::Connection& connection, WrittenRows& written) : connection_{connection}, written_{written} {}

  void send(const std::string& prepared, const Parameters& parameters, std::uint64_t expected_rows);
  void send_text(const std::string& prepared, const std::vector<std::string>& parameters, std::uint64_t expected_rows);

  // The first statement since the last call that failed or miscounted.
  struct Trouble {
    std::size_t statement;
    std::optional<postgres::SqlError> error;
  };
  // Waits for all. Until then the connection takes nothing else.
  std::optional<Trouble> finish();

 private:
  void before_sending();
  void collect();

  postgres::Connection& connection_;
  WrittenRows& written_;
  std::vector<std::uint64_t> expected_;
  std::size_t collected_ = 0;
  std::optional<Trouble> trouble_;
};

}  // namespace redogate::replicat
