// DUMP TRAIL with COUNT.
#pragma once

#include <array>
#include <functional>
#include <map>

#include "common/trail/reader.h"

namespace redogate::admin {

class ChangeCounts {
 public:
  enum class By { kNothing, kTable, kTransaction };
  using Print = std::function<void(std::string)>;  // One line.

  ChangeCounts(By by, bool json, Print print) : by_{by}, json_{json}, print_{std::move(print)} {}

  void add(const trail::Reader& reader, trail::Reader::Event event);  // A change, of a row or of another kind.
  void finish();

 private:
  struct Counted {
    std::array<std::uint64_t, 5> changes{};  // Each Operation by its value, and at 0 all else.
    std::uint64_t transactions = 0;
    Transaction latest{};

    void add(const Transaction& transaction, std::size_t kind);
  };

  void print(const Counted& counted, const TableName* table) const;

  By by_;
  bool json_;
  Print print_;
  Counted current_;  // Of all, or of the transaction in hand.
  std::map<TableName, Counted> tables_;
};

}  // namespace redogate::admin
