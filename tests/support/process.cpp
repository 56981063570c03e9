#include "tests/support/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <grp.h>
#include <netinet/in.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <thread>

#include "common/base/error.h"
#include "common/base/unique_fd.h"

namespace redogate::test {
namespace {

const passwd* server_user() { return ::geteuid() == 0 ? ::getpwnam("postgres") : nullptr; }

[[noreturn]] void become(Launch launch, const Path& streams) {
  ::dup2(::open((streams / "in").c_str(), O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  ::dup2(::open((streams / "out").c_str(), O_WRONLY | O_APPEND | O_CLOEXEC), STDOUT_FILENO);
  ::dup2(::open((streams / "err").c_str(), O_WRONLY | O_APPEND | O_CLOEXEC), STDERR_FILENO);
  const passwd* user = launch.as_server_user ? server_user() : nullptr;
  if (::chdir("/") != 0 ||
      (user != nullptr && (::setgroups(0, nullptr) != 0 || ::setgid(user->pw_gid) != 0 || ::setuid(user->pw_uid) != 0)))
    ::_exit(126);
  ::prctl(PR_SET_PDEATHSIG, launch.as_server_user ? SIGQUIT : SIGKILL);
  ::unsetenv("NOTIFY_SOCKET");
  for (const auto& [name, value] : launch.variables) ::setenv(name.c_str(), value.c_str(), 1);
  std::vector<char*> arguments;
  arguments.reserve(launch.words.size() + 1);
  for (std::string& word : launch.words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  ::execvp(arguments[0], arguments.data());
  ::_exit(127);
}

}  // namespace

ScratchFolder::ScratchFolder(bool for_server) {
  std::string name = std::filesystem::temp_directory_path() / "redogate-test-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) throw_system_error(errno, "create", name);
  path_ = std::filesystem::canonical(name);
  if (const passwd* user = for_server ? server_user() : nullptr;
      user != nullptr && ::chown(name.c_str(), user->pw_uid, user->pw_gid) != 0) {
    throw_system_error(errno, "give away", name);
  }
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Process::Process(const Launch& launch) {
  write_file(streams_ / "in", launch.input);
  write_file(streams_ / "out", "");
  write_file(streams_ / "err", "");
  id_ = ::fork();
  if (id_ < 0) throw_system_error(errno, "start", launch.words.front());
  if (id_ == 0) become(launch, streams_.path());
}

Process::~Process() {
  if (status_) return;
  ::kill(id_, SIGKILL);
  reap(true);
}

bool Process::reap(bool block) {
  int outcome = 0;
  rusage usage{};
  if (!status_ && ::wait4(id_, &outcome, block ? 0 : WNOHANG, &usage) == id_) {
    status_ = WIFEXITED(outcome) ? WEXITSTATUS(outcome) : 128 + WTERMSIG(outcome);
    peak_bytes_ = static_cast<std::uint64_t>(usage.ru_maxrss) * kKiB;
  }
  return status_.has_value();
}

bool Process::is_running() { return !reap(false); }
std::string Process::errors_so_far() const { return read_file(streams_ / "err"); }

Outcome Process::wait() {
  reap(true);
  return {status_.value(), read_file(streams_ / "out"), errors_so_far(), peak_bytes_};
}

Outcome Process::end(int signal) {
  if (is_running()) ::kill(id_, signal);
  return wait();
}

Outcome run(const Launch& launch) { return Process{launch}.wait(); }

std::string run_well(const Launch& launch) {
  const Outcome outcome = run(launch);
  if (outcome.status == 0) return outcome.out;
  throw std::runtime_error{fmt::format("{} ended with {}: {}{}{}", launch.words.front(), outcome.status, launch.input,
                                       outcome.out, outcome.err)};
}

void wait_for(std::string_view what, const std::function<bool()>& condition) {
  for (const Instant deadline = steady_clock() + 30s; !condition(); std::this_thread::sleep_for(10ms)) {
    if (steady_clock() > deadline) throw std::runtime_error{fmt::format("waited in vain for {}", what)};
  }
}

// Below the range that the kernel hands to outgoing connections, and spread out, since suites run side by side.
std::uint16_t free_port() {
  static unsigned next = static_cast<unsigned>(::getpid()) * 97;
  for (;;) {
    const auto port = static_cast<std::uint16_t>(12'000 + next++ % 18'000);
    const UniqueFd probe{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
    if (::bind(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return port;
  }
}

std::string read_file(const Path& file) { return local_file_system().read_whole(file, kGiB).value_or(""); }
void write_file(const Path& file, std::string_view content) {
  local_file_system().open(file, OpenMode::kReplace)->write(0, content);
}

void flip_bit(const Path& file, std::uint64_t offset) {
  const auto opened = local_file_system().open(file, OpenMode::kUpdate);
  char byte = 0;
  opened->read(offset, {&byte, 1});
  byte ^= 4;
  opened->write(offset, {&byte, 1});
}

}  // namespace redogate::test
