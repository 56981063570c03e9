// Lines of rgsci. An input is one of them.
#include <algorithm>

#include "admin/rgsci/command_table.h"
#include "admin/rgsci/completion.h"
#include "common/base/text.h"
#include "common/params/encoding.h"
#include "common/params/secrets.h"
#include "extract/pump/pump_checkpoint.h"
#include "replicat/feeds/view_query.h"
#include "replicat/run/checkpoint.h"
#include "tests/fuzz/consumers.h"
#include "tests/fuzz/shell_bench.h"
#include "tests/fuzz/targets.h"

namespace redogate::fuzz {
namespace {

using params::Scanner;

// A command reads its arguments as it works. Only these are run: they touch nothing but the home, which is in memory.
// One that starts a program, signals one or connects must never be added.
constexpr auto kHarmless = std::to_array<std::string_view>({
    "ADD REPLICAT",
    "ADD RMTTRAIL",
    "DUMP TRAIL",
    "EXIT",
    "HELP",
    "HISTORY",
    "INFO",
    "INFO ALL",
    "INFO EXTTRAIL",
    "LIST ERRORS",
    "SHOW ERROR",
    "STATS",
    "STATUS",
    "VERSION",
    "VIEW PARAMS",
});

void run(const admin::Command& command, ShellBench& shell, Scanner& in) {
  admin::Call call{shell.session(), in, false};
  command.run(call);
  expect_json(call.answer.json());
  if (!call.failures.empty()) throw Error{call.failures.front()};
}

// The others' arguments are offered to each of the readers that commands are made of.
void scan_arguments(Scanner in) {
  static constexpr auto kReaders = std::to_array<void (*)(Scanner&)>({
      [](Scanner& at) { at.group_name(); },
      [](Scanner& at) { at.trail_name(); },
      [](Scanner& at) { at.identifier("a name"); },
      [](Scanner& at) { at.number("a number", 0, UINT64_MAX); },
      [](Scanner& at) { at.duration("a time", "1S", "7D"); },
      [](Scanner& at) { format_local_time(at.date_and_time("a date")); },
      [](Scanner& at) { at.source_table().matches({"public", "orders"}); },
  });
  constexpr int kMostWords = 12;
  for (int words = 0; words < kMostWords && !in.at_end(); ++words) {
    for (const auto read : kReaders) {
      try {
        Scanner ahead = in;
        read(ahead);
      } catch (const Error&) {
        continue;
      }
    }
    if (!in.accept('(') && !in.accept(')')) in.word("an argument");
  }
}

void parse_view(std::string_view arguments) {
  int named = 0;
  const auto names = [&](const std::string& list, const replicat::ViewQuery&) {
    std::vector<std::string> made(static_cast<std::size_t>(std::ranges::count(list, ',')) + 1);
    for (std::string& name : made) name = "c" + std::to_string(++named);
    return made;
  };
  const std::string_view query = arguments.substr(std::min(to_upper(arguments).find("SELECT"), arguments.size()));
  replicat::ViewQuery::parse(query, {[](const TableName& name) { return name; }, names}).text("t");
}

}  // namespace

void read_commands(Bytes input) {
  ShellBench shell;
  const Home& home = shell.session().home;
  extract::write_pump_checkpoint(home, "pump", {.trail = "./dirdat/aa"});
  replicat::write_checkpoint(home, "rep", {.trail = "./dirdat/aa", .table = {"redogate", "checkpoint"}});

  const std::string text = params::to_plain_text(input);
  const std::string_view line = trim(std::string_view{text}.substr(0, text.find('\n')));
  params::without_passwords(line);
  const std::size_t last_word = line.rfind(' ') + 1;
  admin::completions(home, line.substr(0, last_word), line.substr(last_word));

  const params::Statement statement = params::command_statement(line);
  Scanner in{statement};
  const admin::Command& command = admin::take_command(in);
  if (std::ranges::count(kHarmless, command.words) != 0) return run(command, shell, in);
  command.words == "ADD MVIEW" ? parse_view(in.take_rest()) : scan_arguments(in);
}

}  // namespace redogate::fuzz
