// What a source last said of the log that an extract needs: dirpcs/GROUP.hold. Only the source knows how much it holds
// behind an extract that is stopped or far behind. The manager has it asked.
#pragma once

#include "admin/groups/group_view.h"
#include "extract/sources/source.h"

namespace redogate::admin {

struct LogCheck {
  Timestamp time{};                        // Of the last answer, or else of the first failure.
  std::optional<extract::LogHold> hold{};  // Nothing before the first answer.
  std::string failure{};                   // Of the latest try.
};

Path log_check_file(const Home& home, const std::string& extract);
// Nothing if it has not been asked, or the group does not depend on what the source keeps.
std::optional<LogCheck> read_log_check(const Home& home, const std::string& extract);
// For a process of its own, which it ends if the source hangs. It takes on the group's SETENV.
void check_log_of(const Home& home, const std::string& extract);

bool is_at_risk(const extract::LogHold& hold, const GroupView& extract);
std::string describe_hold(const extract::LogHold& hold);

}  // namespace redogate::admin
