// simulator RECORDING FIRST COUNT [trace | syncs [TEXT]]: runs that many seeds. With `syncs` it leaves out in turn each
// sync that has TEXT in its name, and tells after how many seeds that is noticed.
#include <cxxabi.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <fmt/core.h>
#include <malloc.h>

#include "common/base/text.h"
#include "tests/simulation/two_sites.h"

namespace redogate::simulation {
namespace {

using SyncFilter = decltype(World::skips_sync);

// Of the product, and empty for those through which every sync passes.
std::string function_at(void* address) {
  Dl_info symbol{};
  if (::dladdr(address, &symbol) == 0 || symbol.dli_sname == nullptr) return "";
  const std::unique_ptr<char, decltype(&std::free)> plain{
      abi::__cxa_demangle(symbol.dli_sname, nullptr, nullptr, nullptr), &std::free};
  std::string name = plain ? plain.get() : "";
  name.resize(std::min(name.find_first_of("([<"), name.size()));
  if (!name.starts_with("redogate::")) return "";
  for (const char* common :
       {"simulation::", "FileSystem::sync_", "Output::sync", "Writer::sync", "Trail::sync", "sqlite::"}) {
    if (name.find(common) != std::string::npos) return "";
  }
  return name.substr(name.find("::") + 2);
}

// A sync is known by the function that asks for it.
std::string site_of(std::string_view action, const Path& path) {
  static std::map<void*, std::string> functions;
  // SQLite's syncs are its own, but for the one that we ask of it.
  const bool is_sqlites =
      path.native().find("replica.db") != std::string::npos || path.filename() == "near" || path.filename() == "far";
  std::array<void*, 24> stack{};
  for (void* address : std::span{stack}.first(static_cast<std::size_t>(::backtrace(stack.data(), stack.size())))) {
    const auto [known, is_new] = functions.try_emplace(address);
    if (is_new) known->second = function_at(address);
    if (known->second.empty()) continue;
    if (is_sqlites && (action != "sync" || !known->second.ends_with("make_durable"))) return "";
    return fmt::format("{} by {}", action, known->second);
  }
  return "";
}

std::string failure_of(const Recording& recording, std::uint64_t seed, const SyncFilter& skips) {
  World world{seed, false};
  world.skips_sync = [&](std::string_view action, const Path& path) {
    return world.current() != nullptr && skips(action, path);
  };
  run_two_sites(recording);
  return world.failure();
}

int leave_syncs_out(const Recording& recording, std::uint64_t first, std::uint64_t count, std::string_view text) {
  std::set<std::string> sites;
  for (std::uint64_t seed = first; seed < first + 30; ++seed) {
    failure_of(recording, seed, [&](std::string_view action, const Path& path) {
      sites.insert(site_of(action, path));
      return false;
    });
  }
  std::erase_if(sites, [&](const std::string& site) { return site.empty() || site.find(text) == std::string::npos; });
  for (const std::string& site : sites) {
    std::string failure;
    std::uint64_t tried = 0;
    while (failure.empty() && tried < count)
      failure = failure_of(recording, first + tried++, [&](std::string_view action, const Path& path) {
        return site.starts_with(action) && site_of(action, path) == site;
      });
    if (!failure.empty() && !failure_of(recording, first + tried - 1, [](const auto&...) { return false; }).empty()) {
      fmt::print("seed {} fails with all syncs in place\n", first + tried - 1);
      return 1;
    }
    fmt::print(
        "{}: {}\n", site,
        failure.empty() ? "NOT NOTICED" : fmt::format("noticed after {} seeds: {}", tried, failure.substr(0, 150)));
    std::fflush(stdout);
  }
  return 0;
}

int run_seeds(const Recording& recording, std::uint64_t first, std::uint64_t count, bool is_traced) {
  std::map<std::string, std::uint64_t> faults;
  std::uint32_t fingerprint = 0;
  int failures = 0;
  for (std::uint64_t seed = first; seed < first + count && failures < 40; ++seed) {
    World world{seed, is_traced};
    run_two_sites(recording);
    fingerprint ^= world.fingerprint();
    for (const auto& [name, times] : world.faults) faults[name] += times;
    if (world.failure().empty()) continue;
    ++failures;
    fmt::print("seed {0} fails: {1}\n  To replay it: simulator {2} {0} 1 trace\n", seed, world.failure(),
               recording.root.string());
  }
  std::vector<std::string> counts;
  counts.reserve(faults.size());
  for (const auto& [name, times] : faults) counts.push_back(fmt::format("{} {}", name, times));
  fmt::print("{} seeds from {}: {} failed. Faults: {}. Fingerprint {:08x}\n", count, first, failures,
             join(counts, ", "), fingerprint);
  return failures == 0 ? 0 : 1;
}

}  // namespace
}  // namespace redogate::simulation

int main(int count, char** words) {
  using namespace redogate::simulation;
  if (count < 4) {
    std::fputs("usage: simulator RECORDING FIRST COUNT [trace | syncs [TEXT]]\n", stderr);
    return 2;
  }
  // Or most of the time goes into fresh pages.
  ::mallopt(M_MMAP_THRESHOLD, 32 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 1 << 30);
  const Recording recording{words[1]};
  const std::string mode = count > 4 ? words[4] : "";
  const std::uint64_t first = std::stoull(words[2]);
  const std::uint64_t seeds = std::stoull(words[3]);
  return mode == "syncs" ? leave_syncs_out(recording, first, seeds, count > 5 ? words[5] : "")
                         : run_seeds(recording, first, seeds, mode == "trace");
}
