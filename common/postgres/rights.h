// The statements that give a role what a server has refused it.
#pragma once

#include "common/postgres/connection.h"

namespace redogate::postgres {

inline constexpr std::string_view kNotPermitted = "42501";

// `error`, and if `statement` failed for want of a right, also what grants it.
SqlError with_grants(const SqlError& error, const Connection& connection, std::string_view statement);

// For a login that was refused in these words. Empty if no right would help.
std::string grant_for_login(pg_conn* refused, std::string_view complaint);

std::string role_in_sql(const Connection& connection);

}  // namespace redogate::postgres
