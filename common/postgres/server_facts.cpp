#include "common/postgres/server_facts.h"

namespace redogate::postgres {

Timestamp server_start(Connection& connection) {
  return Timestamp{Duration{
      connection.query("SELECT (EXTRACT(epoch FROM pg_catalog.pg_postmaster_start_time()) * 1000000)::pg_catalog.int8")
          .integer(0, 0)}};
}

}  // namespace redogate::postgres
