// A target may have a partition of the same name as the source's that holds other rows. Digests tell them apart.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace redogate {

// Of a bound in SQL, without casts: FOR VALUES IN (1, 2). Quotes around a value and blanks make no difference.
// A default partition's digest is the sum of those of all its parent's partitions.
std::uint32_t digest_of_bound(std::string_view sql);

// Equal bounds mean equal rows only under an equal key, so a partition's digest has that of its parent's key added.
struct PartitionKeyPart {
  std::string column;  // Empty for an expression.
  std::string type;
  bool is_users_type = false;  // And no domain.
  std::string collation{};     // Empty if it has none. The database's own is given by kDefaultCollationSql.
  std::string labels{};        // Of an enum, in order, each after a comma.
};

// Nothing if two servers may place a value differently all the same, as when it is hashed by its OID.
std::optional<std::uint32_t> digest_of_partition_key(char strategy, const std::vector<PartitionKeyPart>& parts,
                                                     std::string_view encoding);

// An expression that is equal on servers whose default collations are.
inline constexpr std::string_view kDefaultCollationSql = R"(
    (SELECT pg_catalog.md5(pg_catalog.concat_ws(' ', pg_catalog.replace(pg_catalog.lower(datcollate), '-', ''),
              coalesce(j ->> 'datlocale', j ->> 'daticulocale'), j ->> 'daticurules'))
     FROM pg_catalog.pg_database d, pg_catalog.to_jsonb(d) j WHERE datname = pg_catalog.current_database()))";

}  // namespace redogate
