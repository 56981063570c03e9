#include "tests/support/feed_rig.h"

#include <fmt/core.h>

#include <thread>

namespace redogate::test {

FeedRig::FeedRig(bool postgres, const std::string& maps, const std::string& more, const std::string& setup)
    : in_postgres{postgres},
      source{Cluster::shared_source().create(setup)},
      target{Cluster::shared_target().create(setup)} {
  source.cluster->admin().sql("CHECKPOINT");
  home.add_extract(source, "DDL");
  home.add_replicat(in_postgres ? target.conninfo() : "sqlite:replica.db", more, maps);
  home.once("ext");
}

std::string FeedRig::ask(const std::string& statements) const {
  if (in_postgres) return target.sql("SET search_path = public, redogate; " + statements);
  std::string rows = run_well(
      {{"sqlite3", "-cmd", ".timeout 20000", "-nullvalue", "NULL", "-newline", " ", home / "replica.db", statements}});
  if (!rows.empty()) rows.pop_back();
  return rows;
}

void FeedRig::catch_up() const {
  source.cluster->flush();
  home.once("ext");
  home.once("rep");
}

void FeedRig::write_at_random(int transactions) {
  postgres::Connection connection = source.connect();
  const auto maybe = [&](const std::string& value) { return dice() % 6 == 0 ? "NULL" : value; };
  for (; transactions > 0; --transactions) {
    std::string statements = "BEGIN;";
    for (auto left = 1 + dice() % 5; left > 0; --left) {
      const auto id = dice() % 60;
      const std::string region = maybe(fmt::format("'r{}'", dice() % 4));
      const std::string units = maybe(std::to_string(static_cast<int>(dice() % 20) - 5));
      const auto kind = dice() % 150;
      statements +=
          kind < 60
              ? fmt::format("INSERT INTO sale VALUES ({}, {}, {}, {}.5) ON CONFLICT DO NOTHING;", id, region, units, id)
          : kind < 80  ? fmt::format("UPDATE sale SET region = {} WHERE id = {};", region, id)
          : kind < 100 ? fmt::format("UPDATE sale SET units = {}, price = price + 1 WHERE id % 20 = {};", units, id)
          : kind < 110 ? fmt::format("UPDATE sale SET id = {0} WHERE id = {1} AND {0} NOT IN (SELECT id FROM sale);",
                                     id, (id * 7 + 1) % 60)
          : kind < 125 ? fmt::format("DELETE FROM sale WHERE id = {};", id)
          : kind < 149
              ? fmt::format("INSERT INTO memo VALUES ({0}, {1}) ON CONFLICT (id) DO UPDATE SET note = {1};", id, region)
              : "TRUNCATE sale;";
    }
    connection.execute(statements + (dice() % 10 == 0 ? "ROLLBACK" : "COMMIT"));
  }
}

void FeedRig::kill_and_restart_replicat() {
  std::this_thread::sleep_for(std::chrono::microseconds{dice() % 3000});
  home.rgsci("KILL rep\nSTART rep");
}

}  // namespace redogate::test
