#include "tests/fuzz/shell_bench.h"

#include "tests/support/process.h"

namespace redogate::fuzz {

const Path& scratch_home() {
  static const test::ScratchFolder folder;
  static const Path home = [] {
    for (const Path& inner : Home{local_file_system(), folder.path()}.subdirectories())
      local_file_system().create_directories(inner);
    return folder.path();
  }();
  return home;
}

ShellBench::ShellBench() : real_output_{std::exchange(stdout, ::open_memstream(&printed_, &printed_bytes_))} {}

ShellBench::~ShellBench() {
  std::fclose(std::exchange(stdout, real_output_));
  std::free(printed_);
}

Bytes ShellBench::printed() {
  std::fflush(stdout);
  return {printed_, printed_bytes_};
}

}  // namespace redogate::fuzz
