// What ADD EXTRACT asks of the server and of the tables. Each finding comes with the statement that mends it.
#pragma once

#include <functional>

#include "common/daemon/home.h"
#include "common/postgres/connection.h"
#include "extract/dictionary/dictionary.h"

namespace redogate::extract {

struct Findings {
  std::vector<std::string> errors;
  std::vector<std::string> warnings;
};

Findings check_server(postgres::Connection& connection, const Home& home, const LogSettings& log);
Findings check_tables(const Dictionary& dictionary, const TableSelection& selection);

}  // namespace redogate::extract
