// Who has a transaction open that has written, as far as a server tells any role.
#pragma once

#include "common/postgres/connection.h"

namespace redogate::extract {

// Each in words. One that ends within a second is left out: what it commits shows in the log.
std::vector<std::string> find_open_writers(postgres::Connection& connection);

}  // namespace redogate::extract
