// A source as a provider offers it: a role that owns its database and may replicate, and nothing more.
#pragma once

#include <fmt/core.h>

#include "tests/support/test_home.h"

namespace redogate::test {

inline const std::string kLogical = "TRANLOGOPTIONS LOGICAL\n";

// It makes the server send a transaction of more than a few hundred rows in pieces.
inline const Variables kHostedSettings{{"logical_decoding_work_mem", "64kB"}, {"max_replication_slots", "40"}};

inline Cluster& hosted_cluster() {
  static Cluster cluster{kHostedSettings};
  return cluster;
}

struct HostedPair {
  explicit HostedPair(const std::string& setup = kLedger, Cluster& cluster = hosted_cluster())
      : source{cluster.create()}, target{Cluster::shared_target().create(setup)} {
    source.sql(
        fmt::format("DO $$ BEGIN CREATE ROLE tenant LOGIN REPLICATION; EXCEPTION WHEN duplicate_object THEN END $$; "
                    "ALTER DATABASE {} OWNER TO tenant; ALTER SCHEMA public OWNER TO tenant",
                    source.name));
    write(setup);
  }
  HostedPair(const HostedPair&) = delete;
  ~HostedPair() { home.try_rgsci("KILL ext\nDELETE OBJECTS ext !"); }

  std::string write(const std::string& statements) const { return source.sql("SET ROLE tenant; " + statements); }
  void set_parameters(const std::string& more, const std::string& tables = "TABLE public.*;") const {
    write_file(home / "dirprm/ext.prm", fmt::format("EXTRACT ext\nSOURCEDB \"{}\"\n{}EXTTRAIL ./dirdat/aa\n{}\n{}\n",
                                                    source.conninfo("tenant"), kLogical, more, tables));
  }
  Outcome try_to_add(const std::string& more = "", const std::string& tables = "TABLE public.*;") const {
    set_parameters(more, tables);
    return home.try_rgsci("ADD EXTRACT ext, TRANLOG, BEGIN NOW");
  }
  void add(const std::string& more = "", const std::string& tables = "TABLE public.*;") const {
    set_parameters(more, tables);
    home.rgsci("ADD EXTRACT ext, TRANLOG, BEGIN NOW\nADD EXTTRAIL ./dirdat/aa, EXTRACT ext");
    home.add_replicat(target.conninfo());
  }
  void add_trigger() const {
    home.rgsci(fmt::format("DBLOGIN SOURCEDB \"{}\"\nADD DDLTRIGGER ext", source.conninfo()));
    home.once("ext");
  }
  std::string catch_up() const {  // Returns the extract's messages.
    source.cluster->flush();
    std::string messages = home.once("ext");
    home.once("rep");
    return messages;
  }
  bool is_equal() const { return source.contents() == target.contents(); }
  std::string slot() const {
    return source.sql("SELECT slot_name FROM pg_replication_slots WHERE database = current_database()");
  }

  Database source;
  Database target;
  TestHome home;
};

}  // namespace redogate::test
