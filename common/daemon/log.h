// Messages for the operator. Each is one line: time, severity, code and text.
#pragma once

#include <string_view>

#include "common/base/error.h"
#include "common/daemon/home.h"
#include "common/daemon/site_settings.h"

namespace redogate {

// From now on messages go to the group's report and the event log as well as to standard error.
// Earlier reports are aged: GROUP0.rpt is the newest, GROUP9.rpt the oldest.
void open_report(const Home& home, const Group& group);
void set_log_level(LogLevel level);  // Of standard error. The report has everything.

void log_info(Code code, std::string_view text);
void log_warning(Code code, std::string_view text);
void log_error(const Error& error);
void write_to_report(std::string_view text);  // As it is, and nowhere else.

}  // namespace redogate
