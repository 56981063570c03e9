// When nobody has said to apply DDL, the rows that ALTER TABLE computed are compared with the target's instead of
// written. Each side is summed into a digest that does not depend on the order of rows or columns.
#pragma once

#include "replicat/apply/router.h"
#include "replicat/targets/interface/target.h"

namespace redogate::replicat {

class RewriteCheck {
 public:
  RewriteCheck(Target& target, Router& router) : target_{target}, router_{router} {}

  // The rows of a rewrite that is left out on purpose are neither written nor compared.
  void expect(const Ddl& rewrite, const std::string& place, bool is_left_out);
  bool expects(std::uint32_t source) const { return sources_.contains(source); }
  void note_statement(const Ddl& ddl);  // For the message.
  bool is_open() const { return !sources_.empty(); }

  void add(const Change& change, const TablePointer& owner, const Transaction& transaction);
  void finish();  // In a transaction of the target. Throws an Error if the rows differ.
  void forget();

 private:
  struct Digest {
    std::uint64_t rows = 0;
    std::uint64_t sum = 0;

    void add(const TableDefinition& table, Bytes image);
    friend bool operator==(const Digest&, const Digest&) = default;
  };
  struct Expected {
    TableName source;
    Digest digest{};
    TablePointer definition{};  // Null until a row has come.
  };

  Error difference(const TableName& source, const std::string& harm) const;
  bool agrees(const TableName& table, const Expected& expected) const;

  Target& target_;
  Router& router_;
  std::map<std::uint32_t, bool> sources_;  // Whether each is left out.
  std::map<TableName, Expected> expected_;
  std::string place_;
  std::string statement_;
};

// The abend for DDL that changes rows or values, and that nobody has said what to do with.
Error undecided_ddl(const std::string& what, const std::string& harm, const std::string& statement,
                    const TableName& object);

}  // namespace redogate::replicat
