// Asks the source for the definitions that the log has no text for, and tells whether an answer fits a place in the
// log.
//
// The server writes a definition as it is now, with today's names for all that it refers to. The log may be hours
// behind. An answer is right for the dictionary's moment if two things hold:
// - The object's catalog row is the one that the log last showed, which its xmin tells.
// - The object and all that it names are spelled now as in the dictionary: schema, name, columns and labels.
// Both are read after the definitions, under a newer snapshot. The definitions were thus written between two moments at
// which the catalogs agreed in these points, although the server's functions that write them heed no snapshot.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "common/change/definition.h"
#include "common/change/snapshot.h"
#include "extract/sources/postgres_wal/ddl/model.h"
#include "extract/sources/postgres_wal/dictionary/dictionary.h"

namespace redogate::postgres {
class Connection;
}

namespace redogate::extract {

// An object as the server has it.
struct ServerObject {
  std::string spelling;
  std::string traits{};  // Of a relation: what its properties name, and the log changes too.
  std::uint32_t version = 0;
  std::string body{};          // Of a function: the digests.
  std::vector<Oid> used_by{};  // The tables and views that call the function, or else the objects that do.
};

// The answer to one question about several objects.
struct CatalogAnswer {
  Snapshot snapshot;
  std::map<ObjectKey, Definition> definitions{};
  std::map<ObjectKey, ServerObject> objects{};  // Those asked for and those that they need, if they are there.
  std::string large_object_comment{};           // All that a question about one large object gives.

  bool shows(std::uint64_t xid) const;
  bool spells_alike(const Dictionary& dictionary, ObjectKey key) const;
  bool has_same_traits(const Dictionary& dictionary, Oid relation) const;
  bool has_same_body(const Dictionary& dictionary, Oid function) const;
};

// Null if the server does not show the transaction `xid` yet. Throws an Error, also if a table stays locked for a
// moment.
std::shared_ptr<const CatalogAnswer> ask_catalogs(postgres::Connection& connection, std::span<const ObjectKey> keys,
                                                  std::uint64_t xid);

struct NoAnswer {
  std::string reason;
  bool is_final = false;  // Else a later question may get one.
};
using AskCatalogs = std::function<std::variant<std::shared_ptr<const CatalogAnswer>, NoAnswer>(
    std::span<const ObjectKey>, std::uint64_t xid)>;

std::optional<ObjectKey> key_of(const ObjectAddress& address);  // Nothing for a catalog that is not followed.

}  // namespace redogate::extract
