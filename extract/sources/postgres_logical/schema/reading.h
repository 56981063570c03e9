// The source's catalogs as one snapshot showed them, and what the extract has made of them so far.
#pragma once

#include <map>
#include <set>

#include "extract/sources/postgres_wal/dictionary/relations.h"

namespace redogate::extract::logical {

struct Publishing {
  std::string version{};   // Empty if the table is in no publication. It changes if the table may have been out.
  bool is_listed = false;  // By its own name, and not with its parent, its schema or all tables.
  bool has_updates = false;
  bool has_identity = false;

  friend bool operator==(const Publishing&, const Publishing&) = default;
};

struct DdlTrigger {
  Oid log_table = 0;  // 0 unless it is installed, and fires for every session.
  std::string version{};

  friend bool operator==(const DdlTrigger&, const DdlTrigger&) = default;
};

struct Reading {
  Dictionary dictionary;
  std::map<Oid, Publishing> tables{};
  DdlTrigger trigger{};
  bool sends_generated = false;
  std::map<Oid, std::string> formulas{};  // Else the queries that compute those columns, by their pg_attrdef rows.
  std::uint64_t mark = 0;                 // The transaction that follows the snapshot in the log.
  std::set<Oid> copied{};                 // The tables whose rows were read under that snapshot.

  const Publishing& publishing_of(Oid table) const;
};

// What the trail has of a captured table.
enum class Flow : std::uint8_t {
  kFlowing,
  kNew,    // None of its rows.
  kStale,  // Its rows up to some point.
};

struct SchemaState {
  Reading current;                 // As the trail has it.
  std::optional<Reading> ahead{};  // A later one that differs, until the stream comes to its mark.
  std::map<Oid, Flow> flows{};     // A table that is not here has only just come into capture.
  std::set<Oid> truncated{};       // Since the last mark.
};

struct SequenceState {
  std::int64_t value = 0;
  bool is_called = false;

  friend bool operator==(const SequenceState&, const SequenceState&) = default;
};
using SequenceStates = std::map<Oid, SequenceState>;

std::string encode_schema(const SchemaState& state);
SchemaState decode_schema(Bytes stored);  // Throws Malformed.

std::optional<TypeRow> base_of(const Dictionary& dictionary, Oid oid);  // Below all domains.
bool comes_in_binary(const Dictionary& dictionary, Oid type);  // The server's binary form of it is the trail's.
bool is_logged_table(const ClassRow& table);
std::vector<ClassRow> captured_classes(const Dictionary& dictionary, const Relations& relations);

}  // namespace redogate::extract::logical
