// A schema object as the dictionary had it at one moment. It borrows nothing, so that two moments can be compared.
#pragma once

#include <algorithm>
#include <optional>

#include <array>
#include <map>
#include <set>
#include "common/change/object_change.h"
#include "extract/sources/postgres_wal/dictionary/catalog_codes.h"
#include "extract/sources/postgres_wal/dictionary/catalogs.h"
#include "extract/sources/postgres_wal/dictionary/node_tree.h"

namespace redogate::extract {

using ObjectKey = std::pair<Catalog, Oid>;

// SQL; or, if none can be derived, the reason in words.
struct Derived {
  SqlText sql{};
  std::string obstacle{};
  bool is_left_out = false;  // By the parameters. Else the server can write it.

  bool ok() const { return obstacle.empty(); }
};

template <typename Make>
Derived derive(Make make) {
  try {
    return {make()};
  } catch (const LeftOut& obstacle) {
    return {{}, obstacle.what(), true};
  } catch (const Underivable& obstacle) {
    return {{}, obstacle.what()};
  }
}

struct Column {
  std::int16_t number = 0;
  std::string name{};
  std::tuple<Oid, std::int32_t, Oid> type_identity{};  // With its modifier and collation.
  SqlText type{};                                      // With its modifier and collation too.
  SqlText bare_type{};
  bool not_null = false;
  bool is_domain = false;
  bool local = true;
  bool inherited = false;
  char generated = 0;
  std::string generation_form{};  // The fingerprint of its generation expression.
  Derived generation{};
  std::optional<std::string> missing_value{};  // As a row image has it.
};

// What belongs to a table or domain, and is added and dropped by itself.
struct Part {
  // In an order in which they can be added.
  enum class Kind : std::uint8_t { kDefault, kIdentity, kCheck, kKey, kIndex, kForeignKey, kTrigger, kPolicy, kRule };

  Kind kind;
  Oid id;
  std::string name;  // Of a default or an identity: its column's.
  Derived definition{};
  std::vector<std::int16_t> columns{};  // All that it depends on.
  std::string source_form{};            // Equal if the catalogs have the same for two parts.
  std::string options{};                // If these differ although `id` is the same, the part is dropped and added.
  bool inherited = false;
  bool validated = true;
  Oid referenced_table = 0;
  bool is_permissive = false;  // Of a policy.

  // Of a key or an index.
  ObjectName index{};
  ObjectName parent_index{};
  std::string key_kind{};  // PRIMARY KEY or UNIQUE.
  bool unique = false;
  bool is_incomplete = false;  // It is a partitioned table's, and some partition has no index attached to it.
  bool parent_is_incomplete = false;
  std::vector<std::int16_t> plain_key{};  // If it is over whole columns of all rows.

  ObjectKey key() const {
    using enum Catalog;
    constexpr std::array kOfKinds{kDefault,    kClass,   kConstraint, kConstraint, kClass,
                                  kConstraint, kTrigger, kPolicy,     kRule};
    return {kOfKinds.at(static_cast<std::size_t>(kind)), id};
  }
  bool has_index() const { return kind == Kind::kKey || kind == Kind::kIndex; }
  bool is_attachment() const { return kind >= Kind::kTrigger; }  // A trigger, policy or rule.
};

struct Parent {
  ObjectName name;
  bool mapped;
  Derived bound{};  // Of a partition.
  std::string source_form{};

  bool is_same(const Parent& other) const { return name.id == other.name.id && source_form == other.source_form; }
};

struct SequenceOwner {
  ObjectName table;
  std::int16_t column;
  std::string column_name;
  bool as_identity;

  bool is_same(const SequenceOwner& other) const { return table.id == other.table.id && column == other.column; }
};

struct Privileges {
  Oid owner = 0;
  char sort = 0;  // Tells which privileges are usual, by the letters of defaclobjtype.
  // Those that the log has shown, as stored: by column, with 0 for the whole object. An empty one is the usual one.
  std::map<std::int16_t, std::string> lists{};

  bool is_followed() const { return sort != 0 || owner != 0; }
  friend bool operator==(const Privileges&, const Privileges&) = default;
};

struct Object {
  enum class Kind : std::uint8_t {
    kSchema,
    kTable,
    kSequence,
    kEnum,
    kDomain,
    kComposite,
    kRange,
    kCollation,
    kExtension,
    kDefaultPrivileges,
    kView,  // From here on only the server can define them. This is also a materialized view or a foreign table.
    kFunction,
    kNamed,   // An operator, a cast and so on.
    kOpaque,  // A base type.
  };

  Kind kind;
  ObjectKey key;
  std::string type;  // In SQL: TABLE.
  ObjectName name;
  Oid schema = 0;
  bool mapped = false;      // The parameters select it, as in DDL INCLUDE MAPPED.
  bool needed = false;      // It is mapped because a captured table uses it.
  bool unused = false;      // A type that no captured table uses now. The target may still have it.
  TableDefinition table{};  // Of a table; or of the table that owns a sequence.

  // A table's partitioning, a sequence's or collation's options, a domain's or range's base, an extension's schema.
  Derived definition{};
  SqlText signature{};               // What follows its name in DROP, such as a function's types.
  std::vector<SqlText> arguments{};  // As in its Definition.
  bool has_name = true;              // A cast has only a signature.
  std::string version{};       // Of an extension. A function has the OIDs of its types here, which no rename changes.
  std::string body{};          // The digest of a function's, if the catalog has it as text.
  std::set<ObjectKey> uses{};  // The types, collations, functions and operator classes that its SQL names.
  std::string owning_role{};
  Privileges privileges{};
  Oid filenode = 0;  // These two of a sequence.
  std::int64_t start = 0;
  Oid class_id = 0;  // The pg_class row that has a table's or a composite's columns.
  std::vector<Column> columns{};
  std::vector<Part> parts{};
  std::vector<Parent> parents{};
  std::vector<std::pair<Oid, std::string>> labels{};  // In order.
  std::optional<SequenceOwner> owner{};
  SqlText of_type{};
  Oid of_type_id = 0;
  std::string replica_identity = "DEFAULT";
  bool replica_identity_is_index = false;
  std::size_t depth = 0;  // Of inheritance.
  bool partitioned = false;
  bool is_partition = false;
  bool unlogged = false;
  bool not_null = false;
  bool row_security = false;
  bool forces_row_security = false;
  bool of_extension = false;

  bool is_type() const { return key.first == Catalog::kType; }
  bool is_named() const { return key.first != Catalog::kClass && key.first != Catalog::kNamespace && !is_type(); }
  bool is_defined_by_server() const { return kind >= Kind::kView || (kind == Kind::kRange && !definition.ok()); }
  bool has_own_columns() const { return kind != Kind::kView || type == "FOREIGN TABLE"; }  // A view's follow its query.
  bool is_identity() const { return owner && owner->as_identity; }
  const Column* column(std::int16_t number) const {
    const auto found = std::ranges::lower_bound(columns, number, {}, &Column::number);
    return found != columns.end() && found->number == number ? &*found : nullptr;
  }
  const Column* column_named(std::string_view column_name) const {
    const auto found = std::ranges::find(columns, column_name, &Column::name);
    return found == columns.end() ? nullptr : &*found;
  }
};

inline Object new_object(Object::Kind kind, ObjectKey key, std::string type, ObjectName name, Oid schema = 0) {
  Object object{};
  object.kind = kind;
  object.key = key;
  object.type = std::move(type);
  object.name = std::move(name);
  object.schema = schema;
  return object;
}

}  // namespace redogate::extract
