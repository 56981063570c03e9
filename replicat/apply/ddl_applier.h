// Decides whether a DDL record is applied, under which names, and what its failure does.
#pragma once

#include "common/base/waiting.h"
#include "common/daemon/discard_file.h"
#include "replicat/apply/router.h"

namespace redogate::replicat {

MappedDdl map_ddl(const Router& router, const Ddl& ddl, const Destination* destination);

class DdlApplier {
 public:
  DdlApplier(const DdlSettings& settings, const Router& router, Target& target, DiscardFile& discards,
             const Signal* stop)
      : settings_{settings}, router_{router}, target_{target}, discards_{discards}, stop_{stop} {}

  // In an open transaction of the target. `place` says where the record is. Throws an Error if it is to abend.
  void apply(const Ddl& ddl, std::uint64_t xid, const std::string& place);
  bool admits(const Ddl& ddl) const;

 private:
  std::vector<Destination> destinations(const Ddl& ddl) const;
  MappedDdl map(const Ddl& ddl, const Destination* destination) const;
  void report_omission(const Ddl& ddl, std::uint64_t xid, const std::string& place);
  std::string try_to_apply(const MappedDdl& mapped, const Destination* destination);
  bool is_merged_into_parent(const MappedDdl& mapped, const Destination& destination);
  void check_table_is_its_own(const MappedDdl& mapped, const Destination& destination) const;
  void check_rows_were_applied(const Ddl& ddl, const Destination& destination) const;
  void apply_with_rules(const MappedDdl& mapped, const Destination* destination, const std::string& place);
  DdlErrorRule rule_for(const Refusal& refusal) const;

  const DdlSettings& settings_;
  const Router& router_;
  Target& target_;
  DiscardFile& discards_;
  const Signal* stop_;
};

}  // namespace redogate::replicat
