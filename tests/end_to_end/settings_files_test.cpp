// No file of settings is taken for empty because it cannot be read.
#include <gmock/gmock.h>

#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string in_units_of(std::size_t bytes, std::string_view ascii) {
  std::string text;
  for (const char c : ascii) text.append(1, c).append(bytes - 1, '\0');
  return text;
}

TEST(SettingsFiles, ABrokenLinkIsRefused) {
  for (const auto& [link, command] : {std::pair{"redogate.yaml", "ADD CREDENTIALSTORE"},
                                      {"dircrd", "INFO MASTERKEY"},
                                      {"dircrd/key", "ADD CREDENTIALSTORE"},
                                      {"dircrd/credentials", "ADD MASTERKEY"},
                                      {"GLOBALS", "CHECKPARAMS GLOBALS"},
                                      {"dirprm", "CHECKPARAMS MGR"},
                                      {"steps.oby", "OBEY steps.oby"},
                                      {"more.prm", "CHECKPARAMS rep"},
                                      {"k.props", "CHECKPARAMS rep"}}) {
    const TestHome home;
    write_file(home / "dirprm/more.prm", "");
    write_file(
        home / "dirprm/rep.prm",
        "REPLICAT rep\nINCLUDE more.prm\nTARGETDB \"kafka:127.0.0.1:1\" SET property=k.props\nMAP a.*, TARGET a.*;");
    std::filesystem::create_directories((home / link).parent_path());
    std::filesystem::remove_all(home / link);
    std::filesystem::create_symlink(home / "unmounted/there", home / link);
    EXPECT_THAT(home.try_rgsci(command).err, AllOf(HasSubstr(link), HasSubstr("broken link"))) << link;
    EXPECT_TRUE(std::filesystem::is_symlink(home / link));
  }
}

TEST(SettingsFiles, OtherEncodingsAndLineEndsAreReadOrRefused) {
  const std::string plain = "# Ours\ncredentials:\n  key_file: far.key\n";
  for (const std::string& content : {std::string{"# Ours\rcredentials:\r  key_file: far.key\r"}, "# \xF8\n" + plain,
                                     "\xFF\xFE" + in_units_of(2, plain), "\xEF\xBB\xBF" + plain}) {
    const TestHome home;
    write_file(home / "redogate.yaml", content);
    home.rgsci("ADD CREDENTIALSTORE");
    EXPECT_TRUE(std::filesystem::exists(home / "far.key")) << content;
  }
  for (const std::string& content :
       {in_units_of(4, plain), std::string(40, '\0'), std::string{"# Ours\u2028credentials:\u2028  key_file: far.key"},
        std::string{"credentials:\n  key_file: n\xF8kkel\n"}}) {
    const TestHome home;
    write_file(home / "redogate.yaml", content);
    EXPECT_THAT(home.try_rgsci("ADD CREDENTIALSTORE").err, AllOf(HasSubstr("RG-1005"), HasSubstr("redogate.yaml:")));
  }
}

TEST(SettingsFiles, NoCommandOnStandardInputIsSkipped) {
  const TestHome home;
  EXPECT_THAT(home.try_rgsci(in_units_of(2, "\nADD MASTERKEY\n")).err, HasSubstr("RG-1016"));
  home.rgsci("-- Keys\rADD MASTERKEY mine\r");
  EXPECT_THAT(home.rgsci("INFO MASTERKEY"), HasSubstr("mine"));
}

}  // namespace
}  // namespace redogate::test
