// Reads the definitions of users' objects from a server's catalogs. Any role may, on versions 14 to 18.
//
// Both functions need an open transaction, whose settings they leave as they were. The server writes the SQL from its
// newest catalogs, whatever the transaction's snapshot: an object that has been dropped since is left out.
//
//   kind                                  name                  table   arguments
//   TABLE, VIEW, TYPE, COLLATION, ...     schema, name
//   INDEX, STATISTICS                     schema, name          yes
//   CONSTRAINT, TRIGGER, POLICY, RULE     its table's schema,   yes
//                                         name
//   DEFAULT                               likewise, the column  yes
//   SEQUENCE                              schema, name          that owns it
//   FUNCTION, PROCEDURE, AGGREGATE        schema, name                  the input types
//   OPERATOR                              schema, name                  left or NONE, right
//   OPERATOR CLASS, OPERATOR FAMILY       schema, name                  the access method
//   SCHEMA                                schema, ""
//   EXTENSION, SERVER, LANGUAGE, ...      "", name
//   CAST                                  "", ""                        from, to
//   TRANSFORM                             "", the language              the type
//   USER MAPPING                          "", the role or ""            the server
//   DEFAULT PRIVILEGES                    schema or "", role            the letter of defaclobjtype
#pragma once

#include <span>

#include "common/change/definition.h"
#include "common/postgres/connection.h"
#include "common/postgres/schema/catalog_ids.h"

namespace redogate::postgres {

// All that is not temporary, the system's, in schema redogate, a member of an extension, or made by another object.
std::vector<Definition> read_definitions(Connection& connection);

// Only these, if they are among the above. The column of an address is ignored.
std::vector<Definition> read_definitions(Connection& connection, std::span<const ObjectAddress> addresses);

}  // namespace redogate::postgres
