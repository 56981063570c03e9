// Messages for the operator. Each is one line: time, severity, code and text; or the same as a JSON object.
#pragma once

#include <string_view>

#include "common/base/error.h"
#include "common/daemon/home.h"

namespace redogate {

// Takes the level and the format from redogate.yaml. A mistake there leaves the defaults, for another to report.
void configure_log(const Home& home);

// From now on messages go to the group's report and the event log as well as to standard error.
// Earlier reports are aged: GROUP0.rpt is the newest, GROUP9.rpt the oldest.
void open_report(const Home& home, const Group& group);
// For rgsci, which has its own way of talking to the operator.
void silence_standard_error();
void open_event_log(const Home& home, std::string who);

void log_info(Code code, std::string_view text);
void log_warning(Code code, std::string_view text);
void log_error(const Error& error);
void write_to_report(std::string_view text);           // Nowhere else.
void write_to_report_in_clear(std::string_view text);  // Even under ENCRYPTTRAIL: for text that has no row in it.

}  // namespace redogate
