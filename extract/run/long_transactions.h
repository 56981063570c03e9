// Tells the operator about open transactions: SHOWTRANS and WARNLONGTRANS.
#pragma once

#include "extract/run/checkpointer.h"
#include "extract/sources/postgres_wal/log/source_server.h"

namespace redogate::extract {

struct TransactionReport {
  std::uint64_t xid = 0;
  std::uint64_t items = 0;
  std::uint64_t bytes = 0;
  Timestamp began{};
  Lsn first_lsn{};
  std::string_view status{};
  std::string owner{};  // "user app, process 4120"; empty if the source cannot say.
};

// Oldest first. `server` may be null, or out of reach.
std::vector<TransactionReport> report_open_transactions(Capture& capture, SourceServer* server);

void warn_of_long_transactions(Capture& capture, const Checkpointer& checkpointer, SourceServer* server, Duration age);

}  // namespace redogate::extract
