// What a DDL record becomes on MySQL: one statement at most, since the server can do no more at once.
#pragma once

#include "replicat/targets/interface/object_stores.h"
#include "replicat/targets/mysql/client.h"

namespace redogate::replicat::mysql {

struct Translation {
  std::string statement{};   // For Client::execute_ddl(). Empty if there is nothing to run.
  std::string second_try{};  // If that would take away an index that something needs.
  bool is_optional = false;  // No row depends on it.
  DdlOutcome outcome = DdlOutcome::applied();
};

inline const Translation kNothingToDo{.outcome = DdlOutcome::not_needed()};
inline const Translation kNoTranslation{.outcome = DdlOutcome::skipped("MySQL has no equivalent")};

// Of what happens to a table that exists. Throws Refusal.
Translation translate(Client& client, const MappedDdl& ddl, const Table& table);

// " MODIFY c ...", which keeps all that it does not say. The column has the type, NULL and AUTO_INCREMENT that it is to
// get.
std::string modification_of(const Column& column);

}  // namespace redogate::replicat::mysql
