#include "common/daemon/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <sys/stat.h>
#include <unistd.h>

#include <mutex>

#include "common/base/secrecy.h"
#include "common/base/text.h"
#include "common/daemon/answer.h"
#include "common/daemon/mounts.h"
#include "common/daemon/site_settings.h"
#include "common/daemon/stored_message.h"

namespace redogate {
namespace {

constexpr int kOldestReport = 9;

std::unique_ptr<spdlog::logger> logger_for(const spdlog::sink_ptr& sink) {
  auto logger = std::make_unique<spdlog::logger>("", sink);
  logger->set_pattern("%v");
  logger->flush_on(spdlog::level::trace);
  logger->set_error_handler([](const std::string&) {});  // A full disk is reported by what needs the room.
  return logger;
}

class LogFile {
 public:
  void open(FileSystem& files, Path path) {
    files_ = &files;
    path_ = std::move(path);
    may_be_on_nfs_ = true;
    if (!files.open(path_, OpenMode::kUpdate)) files.open(path_, OpenMode::kReplace);  // For its mode.
    logger_ = logger_for(std::make_shared<spdlog::sinks::basic_file_sink_st>(path_.string()));
    inode_ = inode();
  }

  void write(const std::string& line) {
    if (!logger_) return;
    try {
      if (inode() != inode_) open(*files_, path_);  // logrotate has moved it.
      may_be_on_nfs_ = may_be_on_nfs_ && append_if_on_nfs(path_, line + '\n');
      if (may_be_on_nfs_) return;
    } catch (const std::exception&) {
      inode_ = inode();
    }
    logger_->info("{}", line);
  }

 private:
  ino_t inode() const {
    struct stat status{};
    return ::stat(path_.c_str(), &status) == 0 ? status.st_ino : 0;
  }

  FileSystem* files_ = nullptr;
  Path path_;
  ino_t inode_ = 0;
  bool may_be_on_nfs_ = true;
  std::unique_ptr<spdlog::logger> logger_;
};

struct Log {
  std::mutex mutex;
  SiteSettings settings;
  std::string who;
  std::unique_ptr<spdlog::logger> standard_error = logger_for(std::make_shared<spdlog::sinks::stderr_sink_st>());
  LogFile report;
  LogFile events;
};

Log& the_log() {
  static Log instance;
  return instance;
}

std::string time_text(Timestamp time) {
  return fmt::format("{}.{:03}", format_local_time(time), time.time_since_epoch().count() / 1000 % 1000);
}

void write(LogLevel level, std::string_view severity, Code code, std::string_view clear) {
  std::string message = stored_message(code, clear);
  if (const std::string tables = message == clear ? "" : secrecy::tables_named_in(clear); !tables.empty())
    message = fmt::format("about {}: {}", tables, message);
  Log& log = the_log();
  const std::lock_guard lock{log.mutex};
  const Timestamp now = wall_clock();
  const std::string code_text = fmt::format("RG-{}", static_cast<int>(code));
  const std::string head = fmt::format("{}  {:<7} {}  ", time_text(now), severity, code_text);
  const std::string text = head + printable(message);
  const std::string json = log.settings.log_as_json ? Answer{}
                                                          .set("time", now)
                                                          .set("severity", severity)
                                                          .set("code", code_text)
                                                          .set("source", log.who)
                                                          .set("message", message)
                                                          .json()
                                                    : "";
  if (log.standard_error && level >= log.settings.log_level) {
    // All but a terminal may end up in a file.
    log.standard_error->info("{}", !json.empty()                  ? json
                                   : message == clear             ? text
                                   : ::isatty(STDERR_FILENO) != 0 ? head + printable(clear)
                                                                  : text + " VIEW GGSEVT in rgsci shows this text.");
  }
  log.report.write(text);
  log.events.write(json.empty() ? fmt::format("{}{}: {}", head, log.who, printable(message)) : json);
}

void age_reports(const Home& home, const std::string& group) {
  std::vector<Path> reports{home.report_file(group)};
  for (int age = 0; age <= kOldestReport; ++age) {
    // ext1.rpt is the current report of a group named ext1, if there is one.
    if (!home.find_group(group + std::to_string(age))) reports.push_back(home.report_file(group, std::to_string(age)));
  }
  for (; reports.size() > 1; reports.pop_back()) {
    const Path& newer = reports[reports.size() - 2];
    if (home.files().exists(newer)) home.files().rename(newer, reports.back());
  }
}

}  // namespace

void configure_log(const Home& home) {
  try {
    the_log().settings = read_site_settings(home);
  } catch (const Error&) {
    the_log().settings = {};
  }
}

void open_report(const Home& home, const Group& group) {
  Log& log = the_log();
  const std::lock_guard lock{log.mutex};
  const Path report = home.report_file(group.name);
  home.files().create_directories(report.parent_path());
  age_reports(home, group.name);
  log.who = to_string(group);
  log.report.open(home.files(), report);
  log.events.open(home.files(), home.event_log());
}

void silence_standard_error() { the_log().standard_error.reset(); }

void open_event_log(const Home& home, std::string who) {
  Log& log = the_log();
  const std::lock_guard lock{log.mutex};
  log.who = std::move(who);
  log.events.open(home.files(), home.event_log());
}

void log_info(Code code, std::string_view text) { write(LogLevel::kInfo, "INFO", code, text); }
void log_warning(Code code, std::string_view text) { write(LogLevel::kWarning, "WARNING", code, text); }
void log_error(const Error& error) { write(LogLevel::kError, "ERROR", error.code(), error.what()); }

void write_to_report(std::string_view text) { write_to_report_in_clear(stored_message(text)); }

void write_to_report_in_clear(std::string_view text) {
  const std::lock_guard lock{the_log().mutex};
  the_log().report.write(fmt::format("{}  {}", time_text(wall_clock()), printable(text)));
}

}  // namespace redogate
