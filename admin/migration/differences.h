// Compares a table of the target with the rows that it is expected to have, and mends it. The target does the work.
#pragma once

#include "admin/migration/table_pair.h"

namespace redogate::admin {

struct Difference {
  std::string key;      // "id = 1"
  std::string kind;     // missing, extra or different
  std::string details;  // The columns, with both values.
};

class Differences {
 public:
  static constexpr std::size_t kMostShown = 100;

  // The two are names of scratch tables. Keys in the second are not judged. `condition` limits the target's rows.
  Differences(replicat::Workbench& target, const TablePair& pair, std::string expected, const std::string& in_flight,
              std::string condition);

  std::uint64_t count() const { return count_; }
  std::uint64_t in_flight() const { return in_flight_; }
  std::vector<Difference> first() const;
  void repair();

 private:
  std::string is_among(std::string_view table, std::string_view having) const;
  std::string describe(const std::vector<std::string>& names, const std::string& text) const;

  replicat::Workbench& target_;
  const TablePair& pair_;
  std::string expected_;
  std::string condition_;
  bool in_postgres_;
  std::uint64_t count_ = 0;
  std::uint64_t in_flight_ = 0;
};

}  // namespace redogate::admin
