// What a running extract does for SEND.
#pragma once

#include "common/daemon/daemon.h"
#include "common/params/scanner.h"
#include "extract/run/long_transactions.h"

namespace redogate::extract {

class SendCommands {
 public:
  struct Context {
    Daemon& daemon;
    Capture& capture;
    Checkpointer& checkpointer;
    TrailSet& trails;
    SourceServer* server;  // Null where none may be asked.
  };

  explicit SendCommands(const Context& surroundings) : context_{surroundings} {}

  void serve(params::Scanner& in, const Request& request);  // Throws an Error with Code::kCommand for a mistake.

  // LOGEND is answered from a look at the log that began after it was asked.
  bool wants_fresh_look() const { return !unlooked_.empty(); }
  void begin_look();
  void end_look(bool at_end);

 private:
  Answer show_transactions(params::Scanner& in);
  Answer override_transaction(params::Scanner& in, Override::Action action);
  void bounded_recovery(params::Scanner& in, const Request& request);
  Answer bounded_recovery_status() const;
  Answer cache_statistics() const;

  Context context_;
  std::vector<Request> unlooked_;
  std::vector<Request> looking_;
};

}  // namespace redogate::extract
