#include "replicat/targets/kinds.h"

#include <gmock/gmock.h>

#include "common/params/parser.h"

namespace redogate::test {
namespace {

Settings settings_with(const std::string& lines) {
  return params::parse_settings({local_file_system(), "", replicat::check_database}, "g.prm",
                                "REPLICAT g\n" + lines + "\nMAP public.*, TARGET public.*;\n", "g", std::nullopt);
}

TEST(TargetKinds, AreChosenByTargetdb) {
  for (const auto& [line, name] : {std::pair{"TARGETDB \"dbname=app\"", "PostgreSQL"},
                                   {"TARGETDB \"postgresql://db/app\"", "PostgreSQL"},
                                   {"TARGETDB \"sqlite:a.db\"", "SQLite"},
                                   {"TARGETDB \"kafka:broker:9092\"", "Kafka"},
                                   {"TARGETDB LIBFILE libggjava.so SET property=k.props", "Kafka"}})
    EXPECT_EQ(replicat::target_kind(settings_with(line).database).name, name) << line;
}

TEST(TargetKinds, RefuseWhatTheyCannotFollowAtItsLine) {
  for (const char* line : {"TARGETDB \"sqlite:\"", "TARGETDB \"kafka:\"", "TARGETDB LIBFILE libggjava.so",
                           "TARGETDB \"sqlite:a.db\" SET property=k.props"})
    EXPECT_THAT([&] { settings_with(line); }, testing::ThrowsMessage<Error>(testing::HasSubstr("g.prm:2:"))) << line;
}

TEST(TargetKinds, WarnOfParallelApplyWhereThereIsOneWriter) {
  for (const std::string database : {"sqlite:a.db", "kafka:broker:9092"})
    EXPECT_THAT(settings_with("TARGETDB \"" + database + "\"\nAPPLY_PARALLELISM 4").warnings,
                testing::ElementsAre(testing::HasSubstr("g.prm:3:")));
  EXPECT_THAT(settings_with("TARGETDB \"dbname=app\"\nAPPLY_PARALLELISM 4").warnings, testing::IsEmpty());
}

}  // namespace
}  // namespace redogate::test
