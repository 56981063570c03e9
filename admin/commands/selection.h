// Which groups a command names: [EXTRACT|REPLICAT|ER] name, with wildcards; or MANAGER.
#pragma once

#include "admin/commands/call.h"

namespace redogate::admin {

struct Selection {
  std::vector<Group> groups;  // Never empty.
  bool by_wildcard = false;
};

Selection take_groups(Call& call, bool takes_loads = false);  // An initial load is no group that was added.
Group take_group(Call& call, GroupKind kind);                 // One that exists, by its name alone.
TableName take_checkpoint_table(params::Scanner& in, const Globals& globals);

// Goes on after an Error, which makes the command fail in the end.
void for_each_group(Call& call, const Selection& selection, const std::function<void(const Group&, Answer&)>& act);

void refuse_manager(const Selection& selection);
// For what is left over after the groups, which may be a group's name that was mistyped.
Error unknown_option(Call& call, std::initializer_list<std::string_view> known);

}  // namespace redogate::admin
