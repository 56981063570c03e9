// The manager's periodic messages about its groups.
#pragma once

#include "common/daemon/home.h"

namespace redogate::admin {

void report_lag(const Home& home, const ManagerSettings& settings);
void report_groups_down(const Home& home, const ManagerSettings& settings);
void report_groups_up(const Home& home);

}  // namespace redogate::admin
