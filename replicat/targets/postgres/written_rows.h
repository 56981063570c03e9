// The server checks a deferrable unique or exclusion constraint with a trigger, and so not while triggers are off. This
// does it instead, for the rows that a transaction wrote, just before its commit.
//
// Of two transactions that collide, neither sees the other's rows until it has committed. So each takes a lock for the
// table before it looks, and holds it through its commit: the second then sees the first.
#pragma once

#include "common/postgres/connection.h"

namespace redogate::replicat {

class WrittenRows {
 public:
  // What a statement on such a table, called t, is to return first.
  static constexpr const char* kReturned = "t.tableoid AS redogate_table, t.ctid AS redogate_place";
  // The same from the text of such a row, called r.
  static constexpr const char* kReturnedFromGate =
      R"(pg_catalog.substring(r, '[0-9]+') AS redogate_table, pg_catalog.split_part(r, '"', 2) AS redogate_place, )"
      "true AS redogate_gated";

  void note(const postgres::Result& result);  // Of any statement.
  void forget_places();                       // DDL may move rows. Their tables are then checked whole.
  void clear() { tables_.clear(); }

  void check(postgres::Connection& connection);  // Throws SqlError, as the server would.

 private:
  struct Places {
    std::string list;  // For the text of a tid[].
    bool are_all = false;
    bool is_gated = false;
  };

  std::map<std::string, Places, std::less<>> tables_;  // By OID, which is also the order of the locks.
};

}  // namespace redogate::replicat
