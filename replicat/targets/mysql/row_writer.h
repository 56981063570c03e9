// Turns changes into statements. Those of the fast path go many to a packet, each with the rows that it must find.
#pragma once

#include "replicat/targets/interface/row_store.h"
#include "replicat/targets/mysql/bound_table.h"

namespace redogate::replicat::mysql {

class RowWriter {
 public:
  explicit RowWriter(Client& client) : client_{client} {}

  // As in RowStore.
  bool apply_steps(std::span<const Step> steps);
  bool apply_row(Action action, const BoundTable& table, const Columns& columns, Row row);
  bool is_taken(const BoundTable& table, Bytes image, Bytes except);
  std::optional<std::vector<int>> compare(const BoundTable& table, Bytes locator, std::span<const Probe> probes);
  void add_difference(const BoundTable& table, Bytes locator, std::uint16_t column, Value before, Value after);

  std::string condition_for(const BoundTable& table, Bytes locator);  // That finds the row.

 private:
  struct Expectation {
    std::uint64_t rows;
    bool are_duplicates = false;
    bool may_warn = false;
  };

  bool add_step(const Step& step);
  std::size_t add_insertion(const BoundTable& table, const Columns& columns, std::span<const Row> rows);
  std::size_t add_overwriting(const BoundTable& table, const Columns& columns, std::span<const Row> rows);
  std::size_t add_removal(const BoundTable& table, std::span<const Row> rows);
  void add_change(Action action, const BoundTable& table, const Columns& columns, Row row);
  void append_value(const BoundTable& table, std::size_t place);
  std::string rivals_query(const BoundTable& table, Bytes locator);
  std::vector<std::pair<std::uint16_t, std::string>> computed_queries(const BoundTable& table, const Columns& columns,
                                                                      Bytes image);
  void expect(Expectation expectation);
  bool send();
  void refuse_alteration();

  Client& client_;
  std::string sql_;
  std::string outline_;
  std::vector<Expectation> expected_;
  std::vector<Value> values_;
};

}  // namespace redogate::replicat::mysql
