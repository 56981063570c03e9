// What a subscriber calls in SQL. The functions run with the rights of the replicat's role, and check the caller's.
#pragma once

#include <span>
#include <string>

namespace redogate::replicat {

struct PostgresFunction {
  const char* name;
  const char* signature;  // Its parameters and its result.
  bool is_public;
  const char* purpose;
  const char* body;
};

std::span<const PostgresFunction> all_postgres_functions();
std::string postgres_functions();  // The statements that create them, and the view my_subscriptions.

}  // namespace redogate::replicat
