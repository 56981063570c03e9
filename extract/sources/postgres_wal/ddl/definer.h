// Writes the definitions that are owed, each after what it needs; or what stands in for one. See owed.h.
#pragma once

#include "extract/sources/postgres_wal/ddl/owed.h"
#include "extract/sources/postgres_wal/ddl/script.h"

namespace redogate::extract {

class Definer {
 public:
  // `require` makes sure of an object that the log has enough for, and returns false for any other.
  Definer(Script& script, std::function<bool(ObjectKey)> require)
      : script_{script}, dictionary_{script.reader.dictionary()}, owed_{script.owed}, require_{std::move(require)} {}

  void write_all();
  bool provide(ObjectKey key);  // For a statement that names it. False if a target cannot have it yet.

 private:
  // What a definition is of: an object, or a part of one.
  struct Subject {
    ObjectKey key;
    const Object& object;
    const Part* part = nullptr;
  };

  const Object* object_with(ObjectKey key);
  std::optional<Subject> subject_of(ObjectKey key);
  static Ddl start(DdlVerb verb, const Subject& subject, SqlText statement = {});
  bool is_wanted(const Subject& subject) const;
  bool may_be_used_by_captured_table(const Subject& subject);
  bool reaches_beyond_capture(const Definition& definition) const;

  void write_owed(const Subject& subject, bool is_needed);
  bool write(const Subject& subject, unsigned lacks, bool is_needed);
  void write_stand_in(const Subject& subject, bool is_needed);
  void write_refresh(const Subject& subject);
  void give_up(const Subject& subject, bool is_needed, const std::string& why);

  Script& script_;
  const Dictionary& dictionary_;
  OwedDefinitions& owed_;
  std::function<bool(ObjectKey)> require_;
  std::map<ObjectKey, std::optional<Object>> objects_;
  std::set<ObjectKey> begun_;
};

}  // namespace redogate::extract
