// A second connection to the same server, for questions about a first one that is busy or in a failed transaction.
#pragma once

#include "common/postgres/connection.h"

namespace redogate::postgres {

class SideConnection {
 public:
  explicit SideConnection(pg_conn* first);

  bool is_open() const { return connection_ != nullptr; }
  // It has no rows if there is no answer within moments. Nothing is thrown.
  Result ask(const std::string& question, const std::vector<std::string>& parameters);

 private:
  Result await_answer(int libpq_status);

  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
};

}  // namespace redogate::postgres
