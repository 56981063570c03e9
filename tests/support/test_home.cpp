#include "tests/support/test_home.h"

#include <fmt/core.h>

#include "common/daemon/group_lock.h"

namespace redogate::test {

TestHome::TestHome() {
  rgsci("CREATE SUBDIRS");
  write_file(folder_ / "redogate.yaml", "metrics:\n  enabled: false\n");
}

TestHome::~TestHome() {
  try {
    const Home home{local_file_system(), folder_.path()};
    for (const char* group :
         {"mgr", "ext", "rep", "rep2", "pump", "pump2", "backext", "backrep", "backext2", "backrep2"}) {
      if (GroupLock::holder(home, group)) try_rgsci(fmt::format("KILL {}", group));
    }
  } catch (const std::exception& failure) {
    std::fputs(failure.what(), stderr);
  }
}

Outcome TestHome::try_rgsci(const std::string& commands, std::vector<std::string> options) const {
  options.insert(options.begin(), {PROGRAM_DIR "/rgsci", "--home", folder_.path()});
  return run({.words = options, .input = commands + '\n'});
}

std::string TestHome::rgsci(const std::string& commands) const {
  return run_well({{PROGRAM_DIR "/rgsci"}, {{"REDOGATE_HOME", folder_.path()}}, commands + '\n'});
}

bool TestHome::shows(const std::string& group, const std::string& status) const {
  return has(rgsci("STATUS " + group), status);
}

void TestHome::extract_parameters(const Database& source, const std::string& more, const std::string& tables) const {
  write_file(folder_ / "dirprm/ext.prm", fmt::format("EXTRACT ext\nSOURCEDB \"{}\"\nEXTTRAIL ./dirdat/aa\n{}\n{}\n",
                                                     source.conninfo(), more, tables));
}

void TestHome::replicat_parameters(const std::string& target, const std::string& more, const std::string& maps) const {
  write_file(folder_ / "dirprm/rep.prm", fmt::format("REPLICAT rep\nTARGETDB \"{}\"\n{}\n{}\n", target, more, maps));
}

std::string TestHome::add_extract(const Database& source, const std::string& more, const std::string& tables) const {
  extract_parameters(source, more, tables);
  return rgsci("ADD EXTRACT ext, TRANLOG, BEGIN NOW\nADD EXTTRAIL ./dirdat/aa, EXTRACT ext, MEGABYTES 1");
}

void TestHome::add_replicat(const std::string& target, const std::string& more, const std::string& maps) const {
  replicat_parameters(target, more, maps);
  rgsci("ADD REPLICAT rep, EXTTRAIL ./dirdat/aa");
}

Launch TestHome::daemon(const std::string& group, Variables variables) const {
  if (variables.contains("FAULT_PATH")) variables["LD_PRELOAD"] = FAULT_INJECTOR;
  variables["REDOGATE_HOME"] = folder_.path();
  if (group == "mgr") return {{PROGRAM_DIR "/redogate-manager"}, variables};
  return {{group.starts_with("rep") ? PROGRAM_DIR "/redogate-replicat" : PROGRAM_DIR "/redogate-extract", group},
          variables};
}

Outcome TestHome::try_once(const std::string& group, const Variables& variables) const {
  Launch launch = daemon(group, variables);
  launch.words.emplace_back("--once");
  return run(launch);
}

std::string TestHome::once(const std::string& group) const {
  const Outcome outcome = try_once(group);
  if (outcome.status != 0)
    throw std::runtime_error{fmt::format("{} ended with {}: {}", group, outcome.status, outcome.err)};
  return outcome.err;
}

std::string TestHome::abend_of(const std::string& group) const {
  const Outcome outcome = try_once(group);
  const std::size_t start = outcome.err.find(" ERROR ");
  if (outcome.status == 0 || outcome.status >= 128 || start == std::string::npos ||
      start != outcome.err.rfind(" ERROR ")) {
    throw std::runtime_error{
        fmt::format("{} did not abend with one ERROR line, but ended with {}: {}", group, outcome.status, outcome.err)};
  }
  return outcome.err.substr(start, outcome.err.find('\n', start) - start);
}

std::string ledger_rows(int first, int last) {
  return fmt::format("INSERT INTO ledger SELECT i, repeat(md5(i::text), 4) FROM generate_series({}, {}) i;", first,
                     last);
}

Pair::Pair(const std::string& extract_parameters, Cluster& sources, const std::string& setup)
    : source{sources.create(setup)}, target{Cluster::shared_target().create(setup)} {
  sources.admin().sql("CHECKPOINT");  // So that capture does not begin in the WAL of the tests before.
  home.add_extract(source, extract_parameters);
  home.add_replicat(target.conninfo());
}

void Pair::catch_up() const {
  source.cluster->flush();
  home.once("ext");
  home.once("rep");
}

void Pair::wait_until_captured() const {
  source.cluster->flush();
  wait_for("the extract", [&] { return has(home.try_rgsci("SEND ext, LOGEND").out, "YES"); });
}

std::string Pair::open_transaction(postgres::Connection& connection, const std::string& statements) const {
  std::string xid = connection.execute("BEGIN; " + statements + "; SELECT pg_current_xact_id()").text(0, 0);
  source.cluster->flush();
  return xid;
}

}  // namespace redogate::test
