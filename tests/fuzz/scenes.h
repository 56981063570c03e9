// What a server is made to do, for the seeds to be recorded from.
#pragma once

#include <string>
#include <vector>

namespace redogate::fuzz {

struct Scene {
  std::string name;
  std::string sql;
};

struct Sample {
  std::string name;
  std::string type;
  std::string expression;
};

std::string extensions_sql();  // Before the extract is added.
std::string tables_sql();      // After it, so that the log shows the catalogs' last pages.
std::vector<Scene> scenes();   // None depends on another.
std::vector<Sample> samples();

}  // namespace redogate::fuzz
