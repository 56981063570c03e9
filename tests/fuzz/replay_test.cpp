// The fuzzers' seeds and findings, in any build.
#include <gmock/gmock.h>

#include "common/daemon/log.h"
#include "tests/fuzz/targets.h"
#include "tests/support/process.h"

namespace redogate::fuzz {

void PrintTo(const Target& target, std::ostream* out) { *out << target.name; }

namespace {

std::string refusal_of(void (*read)(Bytes), Bytes input) {
  silence_standard_error();
  try {
    read(input);
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

class Fuzz : public testing::TestWithParam<Target> {};

// Or the fuzzer would never get far.
TEST_P(Fuzz, TakesEverySeed) {
  const Path folder = Path{FUZZ_DIR} / "seeds" / GetParam().name;
  const std::vector<std::string> names = local_file_system().list(folder);
  EXPECT_FALSE(names.empty());
  for (const std::string& name : names)
    EXPECT_EQ(refusal_of(GetParam().read, test::read_file(folder / name)), "") << name;
}

INSTANTIATE_TEST_SUITE_P(Targets, Fuzz, testing::ValuesIn(kTargets), testing::PrintToStringParamName{});

// A finding's name ends in .taken or .refused.
TEST(Findings, EndAsTheirNamesSay) {
  for (const Target& target : kTargets) {
    const Path folder = Path{FUZZ_DIR} / "findings" / target.name;
    for (const std::string& name : local_file_system().list(folder)) {
      SCOPED_TRACE(folder / name);
      const std::string refusal = refusal_of(target.read, test::read_file(folder / name));
      EXPECT_EQ(Path{name}.extension(), refusal.empty() ? ".taken" : ".refused") << refusal;
    }
  }
}

TEST(FuzzedCommands, StartNoProgram) {
  const test::ScratchFolder folder;
  EXPECT_EQ(refusal_of(read_commands, "SH touch " + (folder / "ran").string()), "");
  EXPECT_THAT(local_file_system().list(folder.path()), testing::IsEmpty());
}

}  // namespace
}  // namespace redogate::fuzz
