// One table of the target, the source's tables that fill it, and the SQL by which they are compared.
#pragma once

#include "admin/migration/pairing.h"
#include "replicat/apply/router.h"
#include "replicat/targets/interface/target.h"

namespace redogate::admin {

struct TablePair {
  struct Member {
    const extract::SourceTable* source;
    replicat::Route* route;
    bool is_as_source;  // No rule stands between the two.
  };

  void choose_columns();  // Once it has all its members.

  std::vector<Member> members;
  const replicat::TargetTable* target = nullptr;
  std::string obstacle;              // Why the source's rows do not tell what the target should have.
  std::vector<std::string> columns;  // Quoted, like all here: those that are compared.
  std::vector<std::string> key;      // All of them, if it has none.
  std::vector<std::string> mapped;   // With those that are only written.
  std::vector<std::string> written;
  std::vector<std::string> fixed;         // Of those, the ones that no UPDATE may set.
  std::vector<std::string> kept;          // Those that are not compared, and that a repair must leave as they are.
  std::vector<std::string> constant_key;  // By which the target tells this source's rows from others'.
  bool has_key = false;
  bool key_is_unique = false;
};

}  // namespace redogate::admin
