// The manual and the samples agree with the programs.
#include <gmock/gmock.h>

#include <sstream>

#include "admin/rgsci/command_table.h"
#include "admin/rgsci/completion.h"
#include "admin/rgsci/help.h"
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
}

TEST(Manual, ListsEveryMessageCode) {
  const std::string page = project_file("docs/messages.md");
  std::istringstream lines{project_file("common/base/codes.h")};
  int codes = 0;
  for (std::string line; std::getline(lines, line);) {
    if (!trim(line).starts_with('k')) continue;
    EXPECT_TRUE(has(page, "| RG-" + line.substr(line.find("= ") + 2, 4) + " |")) << line;
    ++codes;
  }
  EXPECT_GT(codes, 50);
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
