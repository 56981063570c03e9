#include "common/daemon/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "common/base/text.h"

namespace redogate {
namespace {

constexpr int kOldestReport = 9;
constexpr const char* kPattern = "%Y-%m-%d %H:%M:%S.%e  %v";

struct Loggers {
  Loggers() { messages.set_pattern(kPattern); }

  spdlog::sink_ptr standard_error = std::make_shared<spdlog::sinks::stderr_sink_mt>();
  spdlog::logger messages{"messages", standard_error};
  spdlog::logger report_only{"report"};
};

Loggers& loggers() {
  static Loggers instance;
  return instance;
}

void log(spdlog::level::level_enum level, std::string_view severity, Code code, std::string_view text) {
  loggers().messages.log(level, "{:<7} RG-{}  {}", severity, static_cast<int>(code), printable(text));
  loggers().messages.flush();
}

void age_reports(const Home& home, const std::string& group) {
  for (int age = kOldestReport; age >= 0; --age) {
    const Path newer = home.report_file(group, age == 0 ? "" : std::to_string(age - 1));
    // ext1.rpt is also the current report of a group named ext1, and that one is left alone.
    if (home.find_group(newer.stem()) && age > 0) continue;
    int free_age = age;
    while (free_age <= kOldestReport && home.find_group(group + std::to_string(free_age))) ++free_age;
    if (free_age <= kOldestReport && home.files().exists(newer)) {
      home.files().rename(newer, home.report_file(group, std::to_string(free_age)));
    }
  }
}

spdlog::sink_ptr open_sink(const Home& home, const Path& file) {
  if (!home.files().open(file, OpenMode::kUpdate)) home.files().open(file, OpenMode::kReplace);  // For its mode.
  return std::make_shared<spdlog::sinks::basic_file_sink_mt>(file.string());
}

}  // namespace

void open_report(const Home& home, const Group& group) {
  const Path report = home.report_file(group.name);
  home.files().create_directories(report.parent_path());
  age_reports(home, group.name);
  const spdlog::sink_ptr report_sink = open_sink(home, report);
  const spdlog::sink_ptr event_sink = open_sink(home, home.event_log());
  report_sink->set_pattern(kPattern);
  event_sink->set_pattern(fmt::format("{}  [{}]", kPattern, to_string(group)));
  loggers().messages.sinks() = {loggers().standard_error, report_sink, event_sink};
  loggers().report_only.sinks() = {report_sink};
}

void set_log_level(LogLevel level) {
  loggers().standard_error->set_level(level == LogLevel::kInfo      ? spdlog::level::info
                                      : level == LogLevel::kWarning ? spdlog::level::warn
                                                                    : spdlog::level::err);
}

void log_info(Code code, std::string_view text) { log(spdlog::level::info, "INFO", code, text); }
void log_warning(Code code, std::string_view text) { log(spdlog::level::warn, "WARNING", code, text); }
void log_error(const Error& error) { log(spdlog::level::err, "ERROR", error.code(), error.what()); }

void write_to_report(std::string_view text) {
  loggers().report_only.info("{}", printable(text));
  loggers().report_only.flush();
}

}  // namespace redogate
