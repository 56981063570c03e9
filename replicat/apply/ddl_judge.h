// Tells whether a target stays right if a DDL record is not applied to it.
#pragma once

#include "replicat/apply/feeders.h"

namespace redogate::replicat {

bool may_change_rows(const Ddl& ddl);  // Else the answer is yes, for any target.

class DdlJudge {
 public:
  DdlJudge(Target& target, Feeders& feeders) : target_{target}, feeders_{feeders} {}

  // What would be wrong, in words; empty if nothing. `destination` is where the table's rows go, and null for a schema.
  // The values of a table that is being rewritten are compared elsewhere.
  std::string harm_of_leaving_out(const MappedDdl& ddl, const Destination* destination, bool is_rewritten) const;

 private:
  std::string judge_schema(const MappedDdl& ddl) const;
  std::string judge_events(const MappedDdl& ddl, const Destination& destination) const;
  std::string judge_table(const MappedDdl& ddl, const Destination& destination) const;
  std::string judge_column(const MappedDdl& ddl, const Destination& destination, bool is_rewritten) const;
  std::string judge_drop(const MappedDdl& ddl, const Destination& destination) const;
  std::string judge_parent(const MappedDdl& ddl, const Destination& destination) const;

  Target& target_;
  Feeders& feeders_;
};

}  // namespace redogate::replicat
