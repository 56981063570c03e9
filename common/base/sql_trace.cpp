#include "common/base/sql_trace.h"

#include <fmt/core.h>

#include <atomic>
#include <map>
#include <mutex>

#include "common/base/error.h"
#include "common/base/secrecy.h"
#include "common/base/text.h"

namespace redogate::sql_trace {
namespace {

constexpr std::uint64_t kLargestTraceFile = 100 * kMiB;

struct Trace {
  std::atomic<bool> is_on = false;
  std::atomic<bool> with_values = false;
  std::mutex mutex;
  Path path;
  std::unique_ptr<File> file;
  std::map<const void*, std::size_t> numbers;  // Of connections.
};

Trace& trace() {
  static Trace one;
  return one;
}

// On one line. A constant in the text may be someone's data, as a column's default is.
std::string shown(std::string_view statement, bool with_values) {
  std::string text;
  char quote = 0;
  for (const char c : trim(statement)) {
    const bool was_in_constant = quote == '\'';
    if (quote == 0 ? c == '\'' || c == '"' : c == quote) quote = quote == 0 ? c : '\0';
    if (!with_values && (was_in_constant || quote == '\'')) {
      if (!text.ends_with("'?'")) text += "'?'";
    } else if (quote != 0 || !is_blank(c)) {
      text += c;
    } else if (text.back() != ' ') {
      text += ' ';
    }
  }
  return printable(text);
}

}  // namespace

void start(const Path& file, bool with_values) {
  FileSystem& files = local_file_system();
  auto opened = files.open(file, OpenMode::kUpdate);
  if (!opened) opened = files.open(file, OpenMode::kReplace);
  const std::lock_guard lock{trace().mutex};
  trace().path = file;
  trace().file = std::move(opened);
  trace().with_values = with_values;
  trace().is_on = true;
}

void stop() {
  const std::lock_guard lock{trace().mutex};
  trace().is_on = trace().with_values = false;
  trace().file.reset();
}

bool is_on() { return trace().is_on.load(std::memory_order_relaxed); }
bool wants_values() { return trace().with_values.load(std::memory_order_relaxed); }

void write(const Entry& entry) {
  Trace& to = trace();
  const std::lock_guard lock{to.mutex};
  if (!to.file) return;
  const Timestamp now = wall_clock();
  try {
    std::string text = fmt::format(
        "{}.{:06}  #{}  {:.3f} ms  {}  {}\n", format_local_time(now), now.time_since_epoch().count() % 1'000'000,
        to.numbers.try_emplace(entry.connection, to.numbers.size() + 1).first->second,
        std::chrono::duration<double, std::milli>{entry.taken}.count(),
        entry.failure.empty() ? fmt::format("{} row(s)", entry.rows) : fmt::format("failed with {}", entry.failure),
        secrecy::conceal(shown(entry.statement, to.with_values)));
    for (std::string_view left = to.with_values ? entry.values : ""; !left.empty();) {
      const std::string_view line = left.substr(0, left.find('\n'));
      text.append("    ").append(secrecy::conceal(line)) += '\n';
      left.remove_prefix(std::min(line.size() + 1, left.size()));
    }
    if (to.file->size() >= kLargestTraceFile) {
      local_file_system().rename(to.path, Path{to.path} += ".1");
      to.file = local_file_system().open(to.path, OpenMode::kReplace);
    }
    to.file->write(to.file->size(), text);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a full disk must not fail a statement that has run.
  }
}

}  // namespace redogate::sql_trace
