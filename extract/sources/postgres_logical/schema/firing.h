// What the DDL trigger has written for one statement. Each line of its table is a record in PostgreSQL's binary form:
// a kind, an OID, and then what that kind has.
#pragma once

#include "extract/sources/postgres_logical/schema/edits.h"
#include "extract/sources/postgres_logical/schema/reading.h"

namespace redogate::extract::logical {

enum class LineKind : char {
  kBegin = 'B',
  kOwnRow = 'C',    // The OID is a catalog's, and the fields of a row follow. This transaction wrote that.
  kOtherRow = 'K',  // The same for one that it has only seen, and that another may have changed meanwhile.
  kWhole = 'W',     // All rows of this object are here, and no one else can change them.
  kDropped = 'D',
  kPublished = 'P',  // An empty table. Its version and whether it is listed follow.
  kWithdrawn = 'U',  // A table that has lost its replica identity.
  kUnknown = '?',    // A table was rewritten, or the trigger has failed.
  kEnd = 'E',
};

class Firing {
 public:
  bool take(Bytes line);  // True at the last. Throws Malformed.

  bool tells_all() const { return tells_all_; }
  Edits edits_to(const Dictionary& dictionary) const;
  const std::map<Oid, Publishing>& published() const { return published_; }
  const std::set<Oid>& withdrawn() const { return withdrawn_; }

 private:
  struct Row {
    std::string image;
    bool is_own = false;
  };

  std::map<std::pair<Catalog, std::uint64_t>, Row> rows_;
  std::set<Oid> whole_;
  std::set<Oid> dropped_;
  std::map<Oid, Publishing> published_;
  std::set<Oid> withdrawn_;
  bool tells_all_ = true;
};

}  // namespace redogate::extract::logical
