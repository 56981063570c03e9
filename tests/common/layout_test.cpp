// The folders of the product depend on each other in one direction only, at every depth.
//
// An include is charged to the two sibling folders at which the paths of the including and the included file part,
// each taken with all that is below it. The files directly in a folder count as one more sibling of its subfolders.
// Any cycle among single folders or whole subtrees shows as a cycle among such siblings.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace redogate {
namespace {

struct Include {
  std::string file;  // Both from the project's root.
  std::string header;
};

// "a/b/" for that subtree, "a/*" for the files directly in a.
std::string sibling_of(const std::string& path, std::size_t shared_length) {
  const std::size_t slash = path.find('/', shared_length);
  return slash == std::string::npos ? path.substr(0, shared_length) + '*' : path.substr(0, slash + 1);
}

class FolderGraph {
 public:
  explicit FolderGraph(const std::vector<Include>& includes) {
    for (const auto& [file, header] : includes) {
      const std::string alike{file.begin(), std::ranges::mismatch(file, header).in1};
      const std::size_t shared_length = alike.find('/') == std::string::npos ? 0 : alike.rfind('/') + 1;
      const std::string from = sibling_of(file, shared_length);
      const std::string to = sibling_of(header, shared_length);
      if (from != to) uses_[from][to].push_back(fmt::format("{} includes {}", file, header));
    }
  }

  // For each dependency that is part of a cycle, a line "a/ -> b/" and then its includes.
  std::string cycles() const {
    std::string report;
    for (const auto& [from, used] : uses_) {
      for (const auto& [to, includes] : used) {
        std::set<std::string> seen;
        if (!reaches(to, from, seen)) continue;
        report.append(from).append(" -> ").append(to).append("\n");
        for (const std::string& include : includes) report.append("  ").append(include).append("\n");
      }
    }
    return report;
  }

 private:
  bool reaches(const std::string& from, const std::string& goal, std::set<std::string>& seen) const {
    if (from == goal) return true;
    if (seen.contains(from) || !uses_.contains(from)) return false;
    seen.insert(from);
    return std::ranges::any_of(uses_.at(from), [&](const auto& used) { return reaches(used.first, goal, seen); });
  }

  std::map<std::string, std::map<std::string, std::vector<std::string>>> uses_;
};

std::vector<Include> includes_of_product() {
  const std::filesystem::path root = SOURCE_DIR;
  const std::string directive = "#include \"";
  std::vector<Include> includes;
  for (const char* folder : {"common", "extract", "replicat", "admin"}) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator{root / folder}) {
      if (entry.path().extension() != ".h" && entry.path().extension() != ".cpp") continue;
      std::ifstream source{entry.path()};
      for (std::string line; std::getline(source, line);) {
        if (!line.starts_with(directive)) continue;
        const std::size_t length = line.find('"', directive.size()) - directive.size();
        includes.push_back({entry.path().lexically_relative(root).string(), line.substr(directive.size(), length)});
      }
    }
  }
  return includes;
}

TEST(FolderLayout, NoFoldersIncludeEachOther) {
  const std::vector<Include> includes = includes_of_product();
  ASSERT_GT(includes.size(), 100U);
  const std::string cycles = FolderGraph{includes}.cycles();
  EXPECT_TRUE(cycles.empty()) << "These form cycles. The direction with the fewest includes is usually at fault.\n"
                              << cycles;
}

// "replicat/targets/sqlite/" for a file of that kind of target, and likewise for a source. Empty for any other file.
std::string kind_folder_of(const std::string& file) {
  for (const std::string parent : {"replicat/targets/", "extract/sources/"}) {
    if (!file.starts_with(parent)) continue;
    const std::string folder = sibling_of(file, parent.size());
    const bool is_shared = folder.ends_with('*') || folder.ends_with("/interface/") || folder.ends_with("/kinds/");
    return is_shared ? "" : folder;
  }
  return "";
}

TEST(FolderLayout, OnlyItsTableOfKindsReachesIntoAKind) {
  // Kafka keeps its checkpoint and its notes in a SQLite file. A logical slot needs the dictionary and the first copy.
  const std::set<std::pair<std::string, std::string>> borrowings{
      {"replicat/targets/kafka/", "replicat/targets/sqlite/"},
      {"extract/sources/postgres_logical/", "extract/sources/postgres_wal/"}};
  std::set<std::string> listed;
  for (const auto& [file, header] : includes_of_product()) {
    const std::string kind = kind_folder_of(header);
    if (kind.empty() || file.starts_with(kind)) continue;
    const bool is_its_table = file == (kind.starts_with("extract/") ? "extract/sources/kinds/source_kinds.cpp"
                                                                    : "replicat/targets/kinds.cpp");
    if (is_its_table) listed.insert(kind);
    EXPECT_TRUE(is_its_table || borrowings.contains({kind_folder_of(file), kind})) << file << " includes " << header;
  }
  EXPECT_THAT(listed, testing::IsSupersetOf({"extract/sources/postgres_wal/", "replicat/targets/kafka/",
                                             "replicat/targets/postgres/", "replicat/targets/sqlite/"}));
}

// A relative path would hide an include from the tests above.
TEST(FolderLayout, IncludesNameTheirHeadersFromTheRoot) {
  for (const auto& [file, header] : includes_of_product()) {
    const bool is_from_root =
        header.find("..") == std::string::npos && std::filesystem::exists(std::filesystem::path{SOURCE_DIR} / header);
    EXPECT_TRUE(is_from_root) << file << " includes " << header;
  }
}

TEST(FolderLayout, ACycleThroughAThirdFolderIsFoundAndOnlyItsIncludesAreNamed) {
  const FolderGraph graph{
      {{"m/a/x.h", "m/ab/x.h"}, {"m/ab/y.h", "m/c/x.h"}, {"m/c/y.h", "m/a/y.h"}, {"m/c/y.h", "m/d/x.h"}}};
  EXPECT_EQ(graph.cycles(),
            "m/a/ -> m/ab/\n  m/a/x.h includes m/ab/x.h\n"
            "m/ab/ -> m/c/\n  m/ab/y.h includes m/c/x.h\n"
            "m/c/ -> m/a/\n  m/c/y.h includes m/a/y.h\n");
}

TEST(FolderLayout, ACycleOfSubtreesOrOfAFolderAndItsSubfolderIsFound) {
  const FolderGraph subtrees{{{"a/one/x.h", "b/one/x.h"}, {"b/two/x.h", "a/two/x.h"}}};
  EXPECT_EQ(subtrees.cycles(), "a/ -> b/\n  a/one/x.h includes b/one/x.h\nb/ -> a/\n  b/two/x.h includes a/two/x.h\n");
  const FolderGraph nested{{{"a/x.h", "a/one/x.h"}, {"a/one/x.h", "a/y.h"}, {"a/x.h", "a/y.h"}}};
  EXPECT_EQ(nested.cycles(), "a/* -> a/one/\n  a/x.h includes a/one/x.h\na/one/ -> a/*\n  a/one/x.h includes a/y.h\n");
}

}  // namespace
}  // namespace redogate
