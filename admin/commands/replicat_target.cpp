#include "admin/commands/replicat_target.h"

#include "admin/commands/selection.h"
#include "common/base/text.h"
#include "replicat/run/checkpoint.h"
#include "replicat/targets/kinds.h"

namespace redogate::admin {

ReplicatTarget::ReplicatTarget(const Home& home, const std::string& group)
    : settings_{home, {GroupKind::kReplicat, group}} {
  const replicat::TargetKind& kind = replicat::target_kind(settings_.database);
  if (!kind.keeps_rows)
    throw mistake("this is for a database. In " + std::string{kind.name} + ", Redogate makes nothing but messages");
  replicat::CheckpointKey key{group, "", home.read_globals().checkpoint_table};
  if (home.find_group(group)) {
    const replicat::Checkpoint checkpoint = replicat::read_checkpoint(home, group);
    key = checkpoint.key(group);
  }
  TargetOptions& options = settings_.replicat.target;
  options.is_patient = options.only_looks = true;
  options.tag.clear();
  target_ = replicat::open_target(home, settings_, key, nullptr);
}

ReplicatTarget::ReplicatTarget(Call& call) : ReplicatTarget{call.home(), take_group(call, GroupKind::kReplicat).name} {}

std::string take_sql_name(params::Scanner& in, std::string_view what) {
  return in.at_quote() ? in.identifier(what) : to_lower(in.identifier(what));
}

TableName take_table_name(params::Scanner& in) {
  const TablePattern named = in.target_table();
  if (named.has_wildcard()) throw mistake("this takes one name, with no wildcard");
  return named.fill_in({});
}

}  // namespace redogate::admin
