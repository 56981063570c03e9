// Where WAL bytes come from: the server's files, an archive alone, or a replication connection.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "common/base/clock.h"
#include "extract/sources/postgres_wal/log/timeline.h"
#include "extract/sources/postgres_wal/wal/source_identity.h"
#include "extract/sources/postgres_wal/wal/wal_bytes.h"

namespace redogate::extract {

// An Error with Code::kConnectionLost or Code::kWalIncomplete says to wait, and then begin again with poll().
class LogSource : public WalBytes {
 public:
  // Looks for news, of timelines too, and returns where the durable log ends. What is before `position` is done with.
  virtual Lsn poll(Lsn position) = 0;
  virtual const TimelineHistory& history() const = 0;

  // When poll() is worth calling again after it brought nothing: once `fd` is readable, or after `timeout`.
  struct Wakeup {
    int fd;
    Duration timeout;
  };
  virtual Wakeup wakeup() = 0;

  // Whether the end that poll() gives is where the source is now, rather than where its archive is.
  virtual bool is_live() const = 0;
};

}  // namespace redogate::extract
