// The types without parts that the trail carries as the server's text, built in or from a well-known extension.
#pragma once

#include <string>

#include "common/base/byte_reader.h"
#include "extract/sources/postgres_wal/wal/ids.h"
#include "extract/sources/postgres_wal/wal/version.h"

namespace redogate::extract {

// `stored` is the value without any header. Its text comes out in the database's encoding. Throws Malformed.
using ScalarPrinter = void (*)(ByteReader& stored, std::string& out);

// Of a base type. A built-in one is known by its OID and an extension's by its name. Null if there is none.
ScalarPrinter find_scalar_printer(Oid type, std::string_view name, const WalVersion& version);

}  // namespace redogate::extract
