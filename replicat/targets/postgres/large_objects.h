// Large objects on a PostgreSQL target. All need an open transaction, and throw SqlError.
#pragma once

#include "common/change/definition.h"
#include "common/postgres/connection.h"

namespace redogate::replicat {

void run_large_object_change(postgres::Connection& connection, const LargeObjectChange& change);
bool give_large_object_access(postgres::Connection& connection, std::uint32_t id, const Access& access);
bool lock_and_find_large_object(postgres::Connection& connection, std::uint32_t id);
bool large_object_is_empty(postgres::Connection& connection, std::uint32_t id);

}  // namespace redogate::replicat
