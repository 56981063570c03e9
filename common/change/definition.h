// What an object of the schema is, in SQL that its PostgreSQL server wrote. A target is made to agree with it, whatever
// it had, so a definition can be applied any number of times.
#pragma once

#include <compare>
#include <optional>

#include "common/change/object_change.h"

namespace redogate {

// An object of one server, as pg_depend names it: classid, objid and objsubid.
struct ObjectAddress {
  std::uint32_t catalog = 0;
  std::uint32_t id = 0;
  std::int32_t column = 0;

  friend auto operator<=>(const ObjectAddress&, const ObjectAddress&) = default;
};

struct Grant {
  std::string grantee;  // Empty for PUBLIC.
  std::string grantor;
  std::string privilege;  // SELECT, USAGE and so on.
  std::string column{};   // Empty for the whole object.
  bool is_grantable = false;

  friend auto operator<=>(const Grant&, const Grant&) = default;
};

struct Access {
  std::string owner;
  std::vector<Grant> grants{};  // Sorted. They include what the owner and PUBLIC have by default.

  friend bool operator==(const Access&, const Access&) = default;
};

// What can be changed while the object stays, such as a comment or a storage option. A default value has no property.
struct Property {
  std::string key;
  SqlText set;
  SqlText reset;
  SqlText change{};  // From another value, if `set` cannot do that.
};

// The keys that are treated apart.
inline constexpr const char* kPopulated = "populated";
inline constexpr const char* kRowSecurity = "row security";
inline constexpr const char* kForcedRowSecurity = "forced row security";
inline constexpr const char* kParentIndex = "parent";
inline constexpr const char* kOwnedBy = "owned by";

inline bool is_row_security(const Property& property) {
  return property.key == kRowSecurity || property.key == kForcedRowSecurity;
}

struct Definition {
  ObjectAddress address{};
  std::string kind;  // As after DROP: VIEW, FUNCTION, POLICY. Also CONSTRAINT, DEFAULT and DEFAULT PRIVILEGES.
  ObjectName name{};
  ObjectName table{};                // The table, view or domain that it belongs to, if any.
  std::vector<SqlText> arguments{};  // What else tells it from others of its name, such as a function's types.

  SqlText create{};  // If it is empty, the record is only about access, and `properties` says nothing.
  std::vector<Property> properties{};
  std::optional<Access> access{};
  // With this, only what differs between the two is changed on the target. Without it, access becomes exactly as given.
  std::optional<Access> earlier_access{};
  std::vector<std::string> roles{};  // That `create` names.
  bool can_run_code = false;         // To create it, or to set a property, evaluates expressions.

  std::vector<ObjectAddress> needs{};  // The users' objects that its SQL names.
  std::uint32_t version = 0;           // The xmin of the catalog row that has its code.
  DdlPhase phase = DdlPhase::kBeforeRows;
  std::vector<ObjectAddress> needed_columns{};  // Of the relations among `needs`.
  std::string omitted{};                        // What `create` leaves out, in words: a password, say.

  // Of a table: its columns and their types, its parents and its partitioning, written alike by all versions.
  SqlText shape{};

  // What can be created before `needs`, to be replaced by `create`: a shell type, a view of NULLs. For a
  // partition or a child, it is the table without its parents.
  SqlText stand_in{};
  std::vector<ObjectAddress> stand_in_needs{};
  bool is_stand_in = false;  // `create` is that.

  // An object that the target has keeps its properties, and gets only those that it lacks. One of another design is
  // left alone, but for row security. The trail does not store this.
  bool only_completes = false;
};

bool is_routine(const Definition& definition);
SqlText designation_of(const Definition& definition);  // As after DROP: TRIGGER "touch" ON "public"."t".
std::string label_of(const Definition& definition);    // For a message: TRIGGER touch of public.t.
Definition stand_in_of(const Definition& definition);

// The statements that say all of it, for people to read.
std::string to_string(const Definition& definition);

// GRANT, or REVOKE, of one privilege on the object. REVOKE takes only the grant option if `grant` has that.
SqlText grant_statement(const Definition& object, const Grant& grant);
SqlText revoke_statement(const Definition& object, const Grant& grant);

std::string digest_of_body(std::string_view body);  // Of a function, to tell whether two are alike.

}  // namespace redogate
