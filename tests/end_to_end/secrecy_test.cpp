// Under ENCRYPTTRAIL no file of the home has a row's value.
#include <gmock/gmock.h>

#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string kCards = "CREATE TABLE card (number text PRIMARY KEY);";
const std::string kRefuseThem = "ALTER TABLE card ADD CHECK (length(number) < 5)";

void expect_no_value_in(const TestHome& home) {
  for (const auto& entry : std::filesystem::recursive_directory_iterator{home.path()})
    EXPECT_FALSE(entry.is_regular_file() && has(read_file(entry.path()), "confidential")) << entry.path();
}

TEST(Secrecy, ARefusedRowIsShownByRgsciAndStoredNowhere) {
  const Pair pair{"ENCRYPTTRAIL", Cluster::shared_source(), kCards};
  const TestHome& home = pair.home;
  pair.target.sql(kRefuseThem);
  home.rgsci("ADD MASTERKEY");
  pair.source.sql("INSERT INTO card VALUES ('confidential \"1')");
  pair.source.cluster->flush();
  home.once("ext");
  home.replicat_parameters(pair.target.conninfo(), "TRACE VALUES");
  EXPECT_THAT(home.abend_of("rep"), AllOf(HasSubstr("RG-1309"), HasSubstr("public.card"), Not(HasSubstr("confid"))));
  home.rgsci("RENEW MASTERKEY");
  for (const char* command : {"INFO rep", "VIEW REPORT rep", "VIEW GGSEVT", "VIEW DISCARDS rep", "VIEW TRACE rep",
                              "VIEW DISCARDS FILE dirrpt/rep.dsc"})
    EXPECT_THAT(home.rgsci(command), HasSubstr("confidential")) << command;
  EXPECT_THAT(home.try_rgsci("INFO rep", {"--json"}).out, HasSubstr("confidential \\\"1"));

  home.replicat_parameters(pair.target.conninfo(), "REPERROR (DEFAULT, TRANSDISCARD)");
  home.once("rep");
  EXPECT_THAT(home.rgsci("LIST ERRORS rep"), HasSubstr("confidential"));
  EXPECT_THAT(home.rgsci("SHOW ERROR rep, ALL"), AllOf(HasSubstr("confidential"), Not(HasSubstr("[encrypted"))));
  EXPECT_THAT(home.try_rgsci("RETRY ERROR rep, ALL").err, HasSubstr("confidential"));

  for (const char* parameters : {"REPERROR (DEFAULT, IGNORE)", "REPERROR (DEFAULT, DISCARD)\nNODISCARDFILE"}) {
    home.replicat_parameters(pair.target.conninfo(), parameters);
    pair.source.sql("INSERT INTO card VALUES ('confidential ' || random())");
    pair.catch_up();
  }
  expect_no_value_in(home);
  home.rgsci("DELETE CREDENTIALSTORE !");
  EXPECT_THAT(home.rgsci("VIEW DISCARDS rep\nINFO ALL"), AllOf(HasSubstr("master key"), HasSubstr("credential store")));
}

TEST(Secrecy, AFirstCopyAndAnAddedColumnLeaveNoValue) {
  const Pair pair{"ENCRYPTTRAIL", Cluster::shared_source(), kCards};
  pair.target.sql(kRefuseThem);
  pair.home.rgsci("ADD MASTERKEY");
  pair.source.sql("INSERT INTO card VALUES ('confidential')");
  EXPECT_THAT(pair.home.try_rgsci("INSTANTIATE REPLICAT rep, FROM EXTRACT ext").err, HasSubstr("confidential"));
  pair.source.sql("ALTER TABLE card ADD pin text DEFAULT 'confidential'; ALTER TABLE card ALTER pin DROP DEFAULT");
  pair.source.cluster->flush();
  pair.home.once("ext");
  pair.home.once("ext");
  expect_no_value_in(pair.home);
}

}  // namespace
}  // namespace redogate::test
