// The target of the replicat that a command names, for work beside that replicat.
#pragma once

#include "admin/commands/call.h"
#include "common/daemon/ready_settings.h"
#include "replicat/targets/interface/target.h"

namespace redogate::admin {

class ReplicatTarget {
 public:
  // The group need only have its parameters. Opening the target creates nothing there.
  ReplicatTarget(const Home& home, const std::string& group);
  explicit ReplicatTarget(Call& call);  // Takes the name of one that exists.

  replicat::Target& operator*() const { return *target_; }

 private:
  ReadySettings settings_;
  std::unique_ptr<replicat::Target> target_;
};

std::string take_sql_name(params::Scanner& in, std::string_view what);  // Folded, unless it is quoted.
TableName take_table_name(params::Scanner& in);                         // It may have no schema.

}  // namespace redogate::admin
