#include "common/base/patched_file.h"

#include <gtest/gtest.h>

#include <random>

#include "common/base/error.h"
#include "tests/support/process.h"

namespace redogate::test {
namespace {

constexpr SealedFormat kPatchedFormat{.magic = "RGTESTS\n", .version = 1, .name = "test file"};

class PatchedFile : public testing::Test {
 protected:
  PatchedFile() {
    std::mt19937 dice{1};
    for (char& byte : content_) byte = static_cast<char>(dice());
  }

  void write() { patch_file(local_file_system(), file_, seal(kPatchedFormat, content_), Durably::kNo); }
  std::string read() {
    std::string found;
    read_patched_file(local_file_system(), file_, kPatchedFormat, "",
                      [&](ByteReader& body) { found = body.take(body.rest().size(), "all"); });
    return found;
  }

  ScratchFolder folder_;
  Path file_ = folder_ / "state";
  Path patch_ = folder_ / "state.patch";
  std::string content_ = std::string(3 * kMiB, ' ');
};

TEST_F(PatchedFile, ASmallChangeWritesLittleAndReadsBackWhole) {
  write();
  const std::string first = read_file(file_);
  content_.insert(100, "moves all that follows");
  content_[2 * kMiB] ^= 1;
  write();
  EXPECT_TRUE(read() == content_);
  EXPECT_TRUE(read_file(file_) == first);
  EXPECT_LT(read_file(patch_).size(), 2 * kKiB);
}

TEST_F(PatchedFile, APatchThatACrashLeftBehindIsIgnored) {
  write();
  content_[0] ^= 1;
  write();
  const std::string stale = read_file(patch_);
  std::ranges::reverse(content_);
  write();
  EXPECT_FALSE(std::filesystem::exists(patch_));
  write_file(patch_, stale);
  EXPECT_TRUE(read() == content_);
}

TEST_F(PatchedFile, DamageToEitherFileIsFoundAndTheNextWriteMendsIt) {
  write();
  for (const Path& damaged : {file_, patch_}) {
    content_[0] ^= 1;
    write();
    std::string bytes = read_file(damaged);
    bytes[20] ^= 1;
    write_file(damaged, bytes);
    EXPECT_THROW(read(), Error);
    write();
    EXPECT_TRUE(read() == content_);
  }
}

}  // namespace
}  // namespace redogate::test
