// Compares a table of the target with the rows that it is expected to have, and repairs it. The target does the work.
#pragma once

#include "admin/migration/scratch_table.h"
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

  // `condition` limits the target's rows.
  Differences(replicat::SqlSession& target, const TablePair& pair, const ScratchTable& expected, std::string condition);

  std::uint64_t excuse(const ScratchTable& keys);  // Those are not judged. Returns how many of them differed.
  std::uint64_t count() const;
  std::vector<Difference> first() const;
  void repair();                                     // The expected rows must have the columns that are kept.
  const std::string& name() const { return name_; }  // Of its scratch table.

 private:
  void read(const std::string& statement) { target_.execute_reading(*pair_.target, statement); }
  void write(const std::string& statement) { target_.change(*pair_.target, statement); }
  void take_unmapped_values_from_target();
  void take_from_target(const std::vector<std::string>& columns, const std::string& condition);
  bool update_in_place();
  void replace_rows();
  void insert_rows(const std::vector<std::string>& columns, const std::string& condition);
  std::vector<std::string> exact(std::vector<std::string> columns, const std::string& alias) const;
  std::string key_text(const std::string& alias) const { return dialect_.key_text(exact(pair_.key, alias)); }
  std::string same_key() const;
  std::string is_among(const std::string& table, std::string_view having) const;
  std::string describe(const std::vector<std::string>& names, const std::string& text) const;

  replicat::SqlSession& target_;
  const TablePair& pair_;
  std::string expected_;
  std::string condition_;
  const replicat::SqlDialect& dialect_;
  const std::vector<std::vector<std::string>>& shapes_;
  std::string name_;  // For each key and row as texts, how many more the source has.
};

}  // namespace redogate::admin
