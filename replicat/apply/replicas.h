// The target's record of which objects are replicas, so that replicated DDL spares one of its own that has the name.
//
// A captured table is a replica by its MAP. Any other object is one if replicated DDL made it, and the target's own if
// that had it when the source's was made. Of one that is older than the record, only a likeness can tell.
#pragma once

#include "replicat/apply/feeders.h"

namespace redogate::replicat {

class Replicas {
 public:
  Replicas(Target& target, Notebook& notebook) : target_{target}, notebook_{notebook} {}

  bool is_targets_own(const MappedDdl& ddl, bool was_fed);
  bool may_replace(const MappedDdl& ddl);  // What the target has under the name of an object that the source creates.
  void note_applied(const MappedDdl& ddl);
  void note_not_applied(const MappedDdl& ddl);

 private:
  std::string name_of(const MappedDdl& ddl, const TableName& object) const;
  std::optional<std::string> note_of(const MappedDdl& ddl) const;
  bool has_object(const MappedDdl& ddl) const;
  bool looks_like_own(const MappedDdl& ddl) const;
  void follow_contents(const MappedDdl& ddl);
  void follow(const MappedDdl& ddl);

  Target& target_;
  Notebook& notebook_;
};

}  // namespace redogate::replicat
