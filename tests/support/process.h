// Child processes and scratch folders, which never outlive the test.
#pragma once

#include <csignal>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "common/base/clock.h"
#include "common/base/file_system.h"

namespace redogate::test {

using namespace std::chrono_literals;
using Variables = std::map<std::string, std::string>;

class ScratchFolder {
 public:
  explicit ScratchFolder(bool for_server = false);
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const Path& path() const { return path_; }
  Path operator/(const Path& name) const { return path_ / name; }

 private:
  Path path_;
};

struct Launch {
  std::vector<std::string> words;
  Variables variables{};
  std::string input{};
  bool as_server_user = false;  // PostgreSQL does not run as root.
};

struct Outcome {
  int status;  // 128 and the signal's number, if one ended it.
  std::string out;
  std::string err;
  std::uint64_t peak_bytes;
};

class Process {
 public:
  explicit Process(const Launch& launch);
  Process(const Process&) = delete;
  ~Process();

  bool is_running();
  Outcome wait();
  Outcome end(int signal);
  pid_t id() const { return id_; }
  std::string errors_so_far() const;

 private:
  bool reap(bool block);

  ScratchFolder streams_;
  pid_t id_;
  std::optional<int> status_;
  std::uint64_t peak_bytes_ = 0;
};

Outcome run(const Launch& launch);
std::string run_well(const Launch& launch);  // Its output. Throws if it fails.

// Throws if it has not come true in half a minute.
void wait_for(std::string_view what, const std::function<bool()>& condition);
std::uint16_t free_port();

std::string read_file(const Path& file);
void write_file(const Path& file, std::string_view content);
void flip_bit(const Path& file, std::uint64_t offset);
inline bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

}  // namespace redogate::test
