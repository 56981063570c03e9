// Where WAL bytes come from: the server's files, an archive alone, or a replication connection.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "common/base/clock.h"
#include "extract/sources/postgres_wal/log/source_identity.h"
#include "extract/sources/postgres_wal/log/timeline.h"

namespace redogate::extract {

// An Error with Code::kConnectionLost or Code::kWalIncomplete says to wait, and then begin again with poll().
class LogSource {
 public:
  virtual ~LogSource() = default;

  // Looks for news, of timelines too, and returns where the durable log ends. What is before `position` is done with.
  virtual Lsn poll(Lsn position) = 0;
  virtual const TimelineHistory& history() const = 0;

  // Reads at least one byte. The range lies below the durable end and within one segment.
  virtual std::size_t read(Lsn from, std::span<char> into) = 0;
  // What was read around `at` failed a check: the next read must fetch it afresh.
  virtual void distrust(Lsn at) = 0;
  virtual std::string describe(Lsn at) const = 0;  // The segment, for a message.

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
