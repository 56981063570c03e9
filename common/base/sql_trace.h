// TRACE: each statement that this process runs, on any connection. Any thread may call these.
#pragma once

#include "common/base/clock.h"
#include "common/base/file_system.h"

namespace redogate::sql_trace {

void start(const Path& file, bool with_values);  // It appends. Throws if the file cannot be written.
void stop();
bool is_on();
bool wants_values();

struct Entry {
  const void* connection;
  std::string_view statement;
  Duration taken;
  std::uint64_t rows;
  std::string_view failure{};  // Its code.
  std::string_view values{};   // A line for each row.
};
void write(const Entry& entry);

}  // namespace redogate::sql_trace
