#pragma once

#include "common/mysql/connection.h"
#include "common/postgres/primary.h"

namespace redogate::admin {

inline bool is_of_mysql(const postgres::Login& login) { return login.database.starts_with(mysql::kPrefix); }

// It logs in to find out.
inline std::string describe_database(const postgres::Login& login) {
  return is_of_mysql(login) ? mysql::Connection{login}.description()
                            : postgres::connect_to_primary(login, "rgsci").description();
}

}  // namespace redogate::admin
