#pragma once

#include <string>

namespace redogate::postgres {

struct Login {
  // A libpq connection string or URI; else the name of a libpq service; else the name of a database.
  std::string database{};
  std::string user{};  // These two, where given, override it.
  std::string password{};
  bool replication = false;  // For the replication protocol instead of SQL.
  bool logical = false;      // With that: within the database, for a logical slot.
};

}  // namespace redogate::postgres
