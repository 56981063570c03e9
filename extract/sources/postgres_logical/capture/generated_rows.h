// Rows that wait for their generated columns. pgoutput sends those only from version 18 on, so the source is asked to
// compute them again from the rows' other values, many rows at a time.
#pragma once

#include "common/postgres/connection.h"
#include "extract/sources/postgres_logical/capture/table_layout.h"

namespace redogate::extract::logical {

// Gives its result in binary.
using AskValues = std::function<postgres::Result(const std::string& query, const std::vector<std::string>& parameters)>;

class GeneratedRows {
 public:
  using Take = std::function<void(const TableLayout&, const SentRow&, std::span<const Value> of_old_row,
                                  std::span<const Value> of_new_row)>;

  GeneratedRows(AskValues ask, Take take) : ask_{std::move(ask)}, take_{std::move(take)} {}

  // False if the row lacks a value that is needed. `row` is what `body` reads as. `layout` has to live until flush().
  bool add(const TableLayout& layout, MessageKind kind, Bytes body, const SentRow& row);
  void flush() {
    if (layout_ != nullptr) compute_and_give();
  }

 private:
  void compute_and_give();

  AskValues ask_;
  Take take_;
  const TableLayout* layout_ = nullptr;
  std::vector<std::pair<MessageKind, std::string>> waiting_;
  std::size_t bytes_ = 0;
};

}  // namespace redogate::extract::logical
