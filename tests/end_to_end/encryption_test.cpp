#include <gmock/gmock.h>

#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string kSecretRows = "INSERT INTO ledger SELECT i, 'confidential ' || i FROM generate_series(1, 60000) i";

std::uint64_t bytes_without_secret_in(const Path& folder) {
  std::uint64_t bytes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator{folder}) {
    const std::string content = entry.is_regular_file() ? read_file(entry.path()) : "";
    EXPECT_FALSE(has(content, "confidential")) << entry.path();
    bytes += content.size();
  }
  return bytes;
}

TEST(Encryption, TrailsSpillAndRecoveryFilesShowNoValue) {
  const Pair pair{"ENCRYPTTRAIL\nCACHEMGR CACHESIZE 1MB"};
  EXPECT_THAT(pair.home.abend_of("ext"), HasSubstr("ADD MASTERKEY"));
  pair.home.rgsci("ADD MASTERKEY\nSTART ext");
  postgres::Connection connection = pair.source.connect();
  pair.open_transaction(connection, kSecretRows);
  pair.wait_until_captured();
  EXPECT_GT(bytes_without_secret_in(pair.home / "dirtmp"), kMiB);
  pair.home.rgsci("SEND ext, BR BRCHECKPOINT IMMEDIATE\nKILL ext\nRENEW MASTERKEY");
  EXPECT_GT(bytes_without_secret_in(pair.home / "BR"), kMiB);
  connection.execute("COMMIT");
  pair.source.cluster->flush();
  EXPECT_THAT(pair.home.once("ext"), Not(HasSubstr("RG-1117")));
  EXPECT_GT(bytes_without_secret_in(pair.home / "dirdat"), kMiB);
  pair.home.once("rep");
  EXPECT_TRUE(pair.is_equal());
}

TEST(Encryption, OldFilesStayReadableAfterARotation) {
  const Pair pair;
  pair.home.rgsci("ADD MASTERKEY mine");
  int next = 0;
  for (const char* parameter : {"", "ENCRYPTTRAIL KEYNAME mine", "ENCRYPTTRAIL AES256 KEYNAME mine", ""}) {
    pair.home.extract_parameters(pair.source, parameter);
    pair.source.sql(ledger_rows(next, next + 4));
    next += 5;
    pair.source.cluster->flush();
    pair.home.once("ext");
    pair.home.rgsci("RENEW MASTERKEY mine");
  }
  pair.home.once("rep");
  EXPECT_TRUE(pair.is_equal());
}

TEST(Encryption, AWrongOrMissingKeyIsNamedAsSuch) {
  const Pair pair{"ENCRYPTTRAIL"};
  pair.home.rgsci("ADD MASTERKEY\nEXPORT MASTERKEY FILE key.out");
  pair.source.sql(ledger_rows(1, 3));
  pair.source.cluster->flush();
  pair.home.once("ext");
  for (const auto& [file, step] :
       {std::pair{"dircrd/key", "Restore the key"}, {"dircrd/credentials", "Restore the store"}}) {
    flip_bit(pair.home / file, 30);
    EXPECT_THAT(pair.home.abend_of("rep"), AllOf(HasSubstr("RG-1032"), HasSubstr(file), HasSubstr(step)));
    flip_bit(pair.home / file, 30);
  }
  std::filesystem::remove(pair.home / "dircrd/key");
  EXPECT_THAT(pair.home.abend_of("rep"), AllOf(HasSubstr("RG-1032"), HasSubstr("dircrd/key is missing")));
  pair.home.rgsci("DELETE CREDENTIALSTORE !");
  EXPECT_THAT(pair.home.abend_of("rep"),
              AllOf(HasSubstr("RG-1032"), HasSubstr("is missing"), Not(HasSubstr("damage"))));
  pair.home.rgsci("ADD MASTERKEY");
  EXPECT_THAT(pair.home.abend_of("rep"), AllOf(HasSubstr("RG-1032"), HasSubstr("wrong key")));
  EXPECT_THAT(pair.home.rgsci("ADD MASTERKEY FILE key.out"), HasSubstr("for reading only"));
  pair.home.once("rep");
  EXPECT_TRUE(pair.is_equal());
}

}  // namespace
}  // namespace redogate::test
