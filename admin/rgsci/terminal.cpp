#include "admin/rgsci/terminal.h"

#include <editline/readline.h>
#include <fcntl.h>
#include <termios.h>
#include <unistd.h>

#include <clocale>
#include <csignal>
#include <cstring>
#include <fstream>
#include <iostream>

#include "admin/rgsci/completion.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/base/unique_fd.h"

namespace redogate::admin {
namespace {

constexpr std::size_t kMostRemembered = 1000;

const Home* completing_in = nullptr;
std::vector<std::string> candidates;
volatile std::sig_atomic_t interrupted = 0;

char* next_candidate(const char* /*start*/, int number) {
  return static_cast<std::size_t>(number) < candidates.size()
             ? ::strdup(candidates[static_cast<std::size_t>(number)].c_str())
             : nullptr;
}

char** complete(const char* start, int offset, int /*end*/) {
  rl_attempted_completion_over = 1;  // No file names in their place.
  try {
    candidates = completions(*completing_in, {rl_line_buffer, static_cast<std::size_t>(offset)}, start);
  } catch (const Error&) {
    candidates.clear();
  }
  return rl_completion_matches(start, next_candidate);
}

// While it lives, Ctrl-C ends the read instead of the program.
class InterruptibleRead {
 public:
  InterruptibleRead() {
    struct sigaction action{};
    action.sa_handler = [](int) { interrupted = 1; };
    interrupted = 0;
    ::sigaction(SIGINT, &action, &before_);
  }
  InterruptibleRead(const InterruptibleRead&) = delete;
  ~InterruptibleRead() { ::sigaction(SIGINT, &before_, nullptr); }

 private:
  struct sigaction before_{};
};

}  // namespace

Terminal::Terminal(const Home& home)
    : home_{home}, history_file_{home.root() / "dirpcs" / ("rgsci." + std::to_string(::geteuid()) + ".history")} {
  std::setlocale(LC_CTYPE, "");
  completing_in = &home_;
  rl_readline_name = "rgsci";
  rl_basic_word_break_characters = " \t,";
  rl_attempted_completion_function = complete;
  std::ifstream file{history_file_};
  for (std::string line; std::getline(file, line);) earlier_lines_.push_back(line);
  if (earlier_lines_.size() > kMostRemembered) {
    earlier_lines_.erase(earlier_lines_.begin(), earlier_lines_.end() - kMostRemembered / 2);
    std::ofstream{history_file_} << join(earlier_lines_, "\n") << '\n';
  }
  for (const std::string& line : earlier_lines_) add_history(line.c_str());
}

bool Terminal::is_present() { return ::isatty(STDIN_FILENO) == 1; }

std::optional<std::string> Terminal::read_line(const std::string& prompt) {
  const InterruptibleRead interruptible;
  const std::unique_ptr<char, decltype(&std::free)> line{readline(prompt.c_str()), &std::free};
  if (line) return line.get();
  std::cout << '\n';
  return interrupted != 0 ? std::optional<std::string>{""} : std::nullopt;
}

std::string Terminal::read_reply(const std::string& prompt, bool secret) {
  const InterruptibleRead interruptible;
  termios usual{};
  ::tcgetattr(STDIN_FILENO, &usual);
  termios quiet = usual;
  if (secret) quiet.c_lflag = (quiet.c_lflag & ~tcflag_t{ECHO}) | ECHONL;
  ::tcsetattr(STDIN_FILENO, TCSANOW, &quiet);
  std::cerr << prompt;
  std::string reply;
  char next = 0;
  while (::read(STDIN_FILENO, &next, 1) == 1 && next != '\n') reply += next;
  ::tcsetattr(STDIN_FILENO, TCSANOW, &usual);
  if (next != '\n') throw Error{Code::kCommand, "no reply was given, so nothing was done", ""};
  return reply;
}

void Terminal::remember(const std::string& line) {
  add_history(line.c_str());
  // Without the file, as in a home that has no folders yet, there is only this session's history.
  const UniqueFd file{::open(history_file_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR)};
  if (file.valid()) ::dprintf(file.get(), "%s\n", line.c_str());
}

}  // namespace redogate::admin
