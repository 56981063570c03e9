// What a running extract does for SEND.
#pragma once

#include "common/daemon/daemon.h"
#include "common/params/scanner.h"
#include "extract/run/long_transactions.h"

namespace redogate::extract {

class SendCommands {
 public:
  struct Surroundings {
    Daemon& daemon;
    Capture& capture;
    Checkpointer& checkpointer;
    SourceServer* server;  // Null where none may be asked.
  };

  explicit SendCommands(const Surroundings& surroundings) : around_{surroundings} {}

  void serve(const Request& request);  // Throws an Error with Code::kCommand for a mistake.

 private:
  std::string show_transactions(params::Scanner& in);
  std::string override_transaction(params::Scanner& in, Override::Action action);
  void bounded_recovery(params::Scanner& in, const Request& request);
  std::string bounded_recovery_status() const;
  std::string cache_statistics() const;
  std::string oldest_log_line() const;

  Surroundings around_;
};

}  // namespace redogate::extract
