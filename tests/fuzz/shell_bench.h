// Stands in for rgsci: a home in memory, an operator who is not there, and a standard output that is kept.
#pragma once

#include <cstdio>

#include "admin/commands/call.h"
#include "tests/fuzz/memory_files.h"

namespace redogate::fuzz {

// Locks and the search for included files go round the FileSystem, so a home needs real folders. They are removed when
// the process ends.
const Path& scratch_home();

class ShellBench final : private admin::Operator {
 public:
  ShellBench();
  ShellBench(const ShellBench&) = delete;
  ~ShellBench() override;

  MemoryFiles& files() { return files_; }
  admin::Session& session() { return session_; }
  Bytes printed();

 private:
  bool is_at_terminal() const override { return false; }
  std::string ask(const std::string& /*prompt*/, bool /*secret*/) override { return ""; }
  void warn(const std::string& /*text*/) override {}
  void obey(const Path& /*file*/) override {}
  const std::vector<std::string>& history() const override { return history_; }

  MemoryFiles files_;
  admin::Session session_{{files_, scratch_home()}, *this};
  std::vector<std::string> history_{"INFO ALL"};
  char* printed_ = nullptr;
  std::size_t printed_bytes_ = 0;
  std::FILE* real_output_;
};

}  // namespace redogate::fuzz
