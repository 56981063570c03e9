// dirchk/GROUP.scope: since when the extract has run with its present choice of tables and rows, and skipped nothing.
// UNDO trusts the trail to be complete only from there on.
#pragma once

#include "common/daemon/home.h"

namespace redogate::extract {

struct ScopeMark {
  Lsn since;
  Timestamp since_time;
};

// `now` is where capture stands. Unless it `skips` something, an earlier mark for the same choice stays.
void keep_scope_mark(FileSystem& files, const Home& home, const Settings& settings, ScopeMark now, bool skips);
std::optional<ScopeMark> read_scope_mark(const Home& home, const Settings& settings);  // Nothing for another choice.
void remove_scope_mark(const Home& home, const std::string& group);

bool passes_all_as_it_is(const TableRule& rule);

}  // namespace redogate::extract
