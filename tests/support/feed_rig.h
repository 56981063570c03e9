// A source with a seeded random workload, and a target of either kind that is asked alike.
#pragma once

#include <random>

#include "tests/support/test_home.h"

namespace redogate::test {

inline const std::string kSales = R"(
    CREATE TABLE sale (id int PRIMARY KEY, region text, units int, price numeric(8,2)); ALTER TABLE sale REPLICA IDENTITY FULL;
    CREATE TABLE memo (id int PRIMARY KEY, note text);)";

struct FeedRig {
  FeedRig(bool in_postgres, const std::string& maps, const std::string& more = "", const std::string& setup = kSales);

  std::string ask(const std::string& statements) const;  // As Database::sql() answers.
  void catch_up() const;
  void write_at_random(int transactions);
  void kill_and_restart_replicat();

  bool in_postgres;
  Database source;
  Database target;
  TestHome home;
  std::mt19937 dice{1};
};

}  // namespace redogate::test
