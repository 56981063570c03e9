// Where the events come from: the server's stream, or files.
#pragma once

#include "common/base/file_system.h"
#include "common/mysql/connection.h"
#include "extract/sources/mysql/events/gtid_set.h"

namespace redogate::extract::binlog {

// It throws an Error with Code::kWalMissing if it lacks some of what follows the transactions that were read.
class Log {
 public:
  virtual ~Log() = default;

  virtual Bytes next() = 0;  // A whole event, which lives until the next call. Empty if there is none for now.
  virtual int fd() const = 0;
  virtual const std::string& file() const = 0;
};

// No other reader of the server may have that id.
std::unique_ptr<Log> open_log_stream(mysql::Connection connection, const GtidSet& read, std::uint32_t reader_id);
// It begins with a file's first event, and so gives some that were read.
std::unique_ptr<Log> open_log_files(FileSystem& files, std::vector<Path> folders, const GtidSet& read);

Error missing_log_error(const std::string& cause);

}  // namespace redogate::extract::binlog
