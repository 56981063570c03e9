// The manual and the samples agree with the programs.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <sstream>

#include "admin/rgsci/command_table.h"
#include "admin/rgsci/completion.h"
#include "admin/rgsci/help.h"
#include "common/base/code_table.h"
#include "common/base/text.h"
#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::string project_file(const std::string& name) { return read_file(Path{SOURCE_DIR} / name); }

TEST(Manual, HasTheCurrentTables) {
  EXPECT_TRUE(has(project_file("docs/parameters.md"), admin::parameters_as_markdown())) << "run scripts/update-docs";
  EXPECT_TRUE(has(project_file("docs/commands.md"), admin::commands_as_markdown())) << "run scripts/update-docs";
  EXPECT_TRUE(has(project_file("docs/messages.md"), admin::messages_as_markdown())) << "run scripts/update-docs";
}

TEST(Manual, EveryMessageCodeHasItsMeaningAndAction) {
  std::vector<int> declared;
  std::istringstream lines{project_file("common/base/codes.h")};
  for (std::string line; std::getline(lines, line);) {
    if (trim(line).starts_with('k')) declared.push_back(std::stoi(line.substr(line.find('=') + 1)));
  }
  std::vector<int> explained;
  for (const CodeEntry& entry : code_table()) {
    explained.push_back(static_cast<int>(entry.code));
    EXPECT_TRUE(entry.meaning.ends_with('.')) << explained.back();
    EXPECT_TRUE(entry.action.ends_with('.')) << explained.back();
  }
  EXPECT_EQ(explained, declared) << "each code needs one row in common/base/code_table.cpp";
  EXPECT_TRUE(std::ranges::is_sorted(explained));
}

TEST(Manual, HelpExplainsEachMessageCode) {
  const TestHome home;
  std::string commands;
  for (const CodeEntry& entry : code_table()) commands += fmt::format("HELP RG-{}\n", static_cast<int>(entry.code));
  std::istringstream answers{home.try_rgsci(commands, {"--json"}).out};
  for (const CodeEntry& entry : code_table()) {
    std::string answer;
    std::getline(answers, answer);
    EXPECT_THAT(answer, HasSubstr(fmt::format("RG-{}", static_cast<int>(entry.code))));
    EXPECT_THAT(answer, HasSubstr(entry.meaning));
    EXPECT_THAT(answer, HasSubstr(entry.action));
  }
}

TEST(Manual, HelpTakesAMessageCodeInAnySpelling) {
  const TestHome home;
  const std::string answer = home.rgsci("HELP RG-1104");
  EXPECT_THAT(answer, HasSubstr("ALTARCHIVELOGDEST"));
  for (const std::string code : {"rg-1104", "RG1104", "1104"}) EXPECT_EQ(home.rgsci("HELP " + code), answer);
  EXPECT_THAT(home.rgsci("HELP MESSAGES"), HasSubstr("RG-1104"));
}

TEST(Manual, HelpRefusesAnUnknownMessageCode) {
  const TestHome home;
  for (const std::string code : {"RG-1029", "RG-11", "RG-11040", "RG-99999999999999999999", "RG-X"}) {
    const Outcome outcome = home.try_rgsci("HELP " + code);
    EXPECT_EQ(outcome.status, 1) << code;
    EXPECT_THAT(outcome.err, HasSubstr(code));
    EXPECT_THAT(outcome.err, HasSubstr("HELP MESSAGES"));
  }
}

TEST(Manual, EachCommandHasHelpWithAnExampleOfItself) {
  const TestHome home;
  for (const admin::Command& command : admin::commands()) {
    const params::Statement example = params::command_statement(command.example);
    params::Scanner in{example};
    EXPECT_EQ(admin::take_command(in).words, command.words);
    EXPECT_THAT(home.rgsci("HELP " + std::string{command.words}), HasSubstr(command.example));
  }
}

TEST(Manual, TheSampleFilesAreValid) {
  const TestHome home;
  for (const std::string name : {"ext.prm", "rep.prm", "pump.prm", "mgr.prm"})
    write_file(home / "dirprm" / name, project_file("config/dirprm/" + name));
  for (const std::string name : {"GLOBALS", "redogate.yaml"}) write_file(home / name, project_file("config/" + name));
  EXPECT_THAT(home.rgsci("CHECKPARAMS ext\nCHECKPARAMS rep\nCHECKPARAMS pump\nCHECKPARAMS mgr\nCHECKPARAMS GLOBALS"),
              Not(HasSubstr("WARNING")));
}

TEST(Manual, CompletionOffersCommandsGroupsAndOptions) {
  const TestHome folder;
  folder.add_replicat("sqlite:x.db");
  const Home home{local_file_system(), folder.path()};
  EXPECT_THAT(admin::completions(home, "", "sta"), ElementsAre("start", "stats", "status"));
  EXPECT_THAT(admin::completions(home, "VIEW ", "R"), ElementsAre("REPORT"));
  EXPECT_THAT(admin::completions(home, "lag ", "r"), ElementsAre("rep", "replicat"));
  EXPECT_THAT(admin::completions(home, "send ext, ", "showt"), ElementsAre("showtrans"));
}

}  // namespace
}  // namespace redogate::test
