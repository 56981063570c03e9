// The server hides from a user all that it has no right to, without a word.
#pragma once

#include "common/mysql/connection.h"

namespace redogate::mysql {

class Rights {
 public:
  explicit Rights(Connection& connection);

  // Any of `privileges`, which have | between them. An empty name asks for all tables, or for all databases.
  bool has(std::string_view privileges, const TableName& on) const;

 private:
  std::vector<std::string> grants_;
};

}  // namespace redogate::mysql
