// The TABLE and MAP statements of a pair, turned round so that the target's changes go to the tables that they came
// from.
#pragma once

#include <map>

#include "admin/migration/pairing.h"

namespace redogate::admin {

struct TurnedRules {
  // `source` has taken a snapshot. Throws if a rule loses something, so that the source's rows cannot be told from the
  // target's.
  TurnedRules(const Pairing& pair, const extract::SourceSnapshot& source);

  // Adds a TABLEEXCLUDE for each of these tables of the target that the pair does not write.
  void leave_out_strangers(const std::vector<extract::SourceTable>& on_target);
  // Throws unless `back`, which has `maps`, sends each table to where it came from and nowhere else.
  void check_leads_back(const ReplicatSettings& back) const;

  std::string tables;  // For the extract's parameters.
  std::string maps;    // For the replicat's.
  std::map<TableName, TableName> source_of;
};

Error cannot_reverse(std::string_view why, std::string_view next_step);

}  // namespace redogate::admin
