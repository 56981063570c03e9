// Of file_commands.cpp: the files with rows in them, which may be encrypted.
#pragma once

#include "admin/commands/call.h"

namespace redogate::admin {

void view_discards(Call& call);
void view_trace(Call& call);

}  // namespace redogate::admin
