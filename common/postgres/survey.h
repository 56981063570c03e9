// The fixed questions that VERIFY has for a server, beside those about rows and definitions. They take only numbers, so
// that another home may put them too.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/postgres/connection.h"

namespace redogate::postgres {

enum class Survey : std::uint8_t {
  kRole,    // The session's.
  kTables,  // Views too. Schema and name; and for each parent, in a row of its own, its schema, name and relkind.
  // Schema, name and increment; the OID, schema and name of a table that owns it or has it in a default; the column
  // that owns it; its OID. A row for each such table, the owner's first.
  kSequences,
  kSequenceState,  // Of the one with this OID: last_value, is_called, and how far it may get with no word in the log.
  // For some after this OID, in order: the OID, a hash of the contents, the statements that give it its owner and its
  // grants, and those that take the grants away.
  kLargeObjectsAfter,
  kLargeObjects,      // The same for these OIDs.
  kLargeObjectPiece,  // Of this OID from this offset, in hexadecimal. Empty at the end.
  // What PUBLIC has at first on the database, on built-in objects and on extensions' members; and whether it still has
  // it.
  kRightsOfPublic,
  kMemberships,  // A member and its role, for the roles that own something in the database or have a right there. And
                 // whether a restrictive policy names that role.
  kRoles,
  kLocale,  // The database's, with its encoding, in words.
  // If some table has row security: the roles that own something or have a right, and whether each is exempt from it.
  kExemptRoles,
};

inline constexpr std::size_t kLargeObjectsInSurvey = 1000;  // At most.

using TextRows = std::vector<std::vector<std::string>>;  // NULL is empty.

std::string survey_query(Survey survey, const std::vector<std::int64_t>& numbers = {});  // Not for kSequenceState.
// In an open transaction, which a failure does not end. It keeps no lock.
TextRows run_survey(Connection& connection, Survey survey, const std::vector<std::int64_t>& numbers);

}  // namespace redogate::postgres
