// LOGRETENTION: a physical replication slot that holds exactly the oldest log that a restart needs.
#pragma once

#include <future>

#include "common/daemon/home.h"
#include "common/postgres/connection.h"
#include "extract/sources/postgres_wal/log/source_server.h"
#include "extract/sources/postgres_wal/recovery/wal_state.h"

namespace redogate::extract {

// The slot's name has a random part, since groups of one name in several homes may share a source.
std::optional<std::string> physical_slot_of(const Home& home, const std::string& group);

// Both return what they did, for the operator. `added` is null for a group that has not been added yet.
std::string register_slot(const Home& home, const Settings& settings, const WalState* added,
                          const std::optional<BrSummary>& br, const Notify& warn);
std::string unregister_slot(const Home& home, const Settings& settings, const WalState* added);
void forget_physical_slot(const Home& home, const std::string& group);

// Has the slot hold all that an extract needs which begins now, and registers it if need be. If the server's last
// checkpoint is not held, returns the redo point of the one under way, which is.
std::optional<Lsn> hold_log_from_now(const Home& home, const std::string& group, postgres::Connection& connection);

// Makes the group's slot on the standbys among the hosts of SOURCEDB. `connection` is to the server that has it.
void hold_log_on_standbys(const Home& home, const Settings& settings, postgres::Connection& connection,
                          const Notify& warn);

class Retention {
 public:
  // Throws if the parameters ask for retention and the group is not registered.
  Retention(const Home& home, const Settings& settings, SourceHost& host);

  // Lets go of the log before `oldest_needed`. Also checks the slot: on each new connection, and now and then. A server
  // that may never have had it, as one that has left `timeline`, gets it.
  void tend(SourceServer& server, Lsn oldest_needed, std::uint32_t timeline);
  void finish(SourceServer& server);  // Brings the other hosts up to date, and waits for that.
  // For an extract that lacks log. A slot that has only just followed it would hold the new server's in vain.
  void give_up_new_slot(SourceServer& server);

 private:
  Lsn follow_to(SourceServer& server, const std::string& slot);
  void tend_other_hosts(SourceServer& server, const std::string& slot);
  void hear_from_other_hosts();

  postgres::Login login_;
  bool has_other_hosts_;
  bool has_followed_ = false;
  std::future<std::vector<std::string>> other_hosts_;
  std::vector<std::string> failures_;  // As last reported.
  Instant next_visit_{};
  std::string group_;
  std::optional<std::string> slot_;
  Lsn released_;
  std::uint64_t checked_on_connection_ = 0;
  Instant next_check_{};
};

}  // namespace redogate::extract
