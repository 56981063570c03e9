// An extract and a replicat between two databases that a test gives, with the parameters that it gives.
#pragma once

#include "tests/support/test_home.h"

namespace redogate::test {

struct Link {
  struct Parameters {
    std::string extract{};
    std::string tables = "TABLE public.*;";
    std::string replicat{};
    std::string maps = "MAP public.*, TARGET public.*;";
  };

  Link(Database from, Database to, const Parameters& parameters) : source{std::move(from)}, target{std::move(to)} {
    source.cluster->admin().sql("CHECKPOINT");
    home.add_extract(source, parameters.extract, parameters.tables);
    home.add_replicat(target.conninfo(), parameters.replicat, parameters.maps);
  }
  Link(const std::string& on_source, const std::string& on_target, const Parameters& parameters)
      : Link{Cluster::shared_source().create(on_source), Cluster::shared_target().create(on_target), parameters} {}

  void capture(const std::string& statements = "") const {
    if (!statements.empty()) source.sql(statements);
    source.cluster->flush();
    home.once("ext");
  }
  void carry(const std::string& statements = "") const {
    capture(statements);
    home.once("rep");
  }
  std::string abend_at(const std::string& statements = "") const {  // Of the replicat.
    capture(statements);
    return home.abend_of("rep");
  }
  // A further replicat of the same trail and target.
  void add_replicat(const std::string& group, const std::string& maps) const {
    write_file(home / "dirprm" / (group + ".prm"),
               "REPLICAT " + group + "\nTARGETDB \"" + target.conninfo() + "\"\n" + maps + '\n');
    home.rgsci("ADD REPLICAT " + group + ", EXTTRAIL ./dirdat/aa");
  }

  Database source;
  Database target;
  TestHome home;
};

}  // namespace redogate::test
