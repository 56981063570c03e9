// What a replicat keeps in its target beside the checkpoint, for its guards. A note is written in the transaction that
// it tells of, or before that, so it goes through a crash or a restore together with the rows.
#pragma once

#include "replicat/targets/interface/target.h"

namespace redogate::replicat {

class Notebook {
 public:
  explicit Notebook(Target& target);

  // Its group and trail. A load beside a replicat counts as that replicat.
  const std::string& owner() const { return owner_; }
  const Inspector::OwnTables& tables();

  Notes read(const std::string& scope) { return read(tables(), scope); }
  Notes read(const Inspector::OwnTables& in, const std::string& scope);
  std::optional<std::string> find(const std::string& scope, const std::string& name);
  void write(const std::string& scope, const std::string& name, const std::string& value);
  void erase(const std::string& scope, const std::string& name);
  std::set<std::string> checkpoint_owners(const Inspector::OwnTables& in);

  static std::string erasure(const Inspector::OwnTables& in, const std::string& scope,
                             const std::string& name);  // As SQL.

 private:
  Rows ask(const std::string& statement);

  Target& target_;
  std::string owner_;
  std::optional<Inspector::OwnTables> tables_;
};

// A note's value is a list of words in quotes.
std::string as_note(const std::vector<std::string>& words);
std::vector<std::string> words_of_note(const std::string& note);

}  // namespace redogate::replicat
