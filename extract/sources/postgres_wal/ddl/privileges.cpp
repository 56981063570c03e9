#include "extract/sources/postgres_wal/ddl/privileges.h"

#include <array>
#include <sstream>

#include "common/base/text.h"
#include "extract/sources/postgres_wal/ddl/owed.h"

namespace redogate::extract {
namespace {

// By their bits in AclMode.
constexpr std::array kPrivileges{"INSERT",     "SELECT",  "UPDATE",  "DELETE",       "TRUNCATE",
                                 "REFERENCES", "TRIGGER", "EXECUTE", "USAGE",        "CREATE",
                                 "TEMPORARY",  "CONNECT", "SET",     "ALTER SYSTEM", "MAINTAIN"};
constexpr std::string_view kPrivilegeLetters = "arwdDxtXUCTcsAm";  // ACL_ALL_RIGHTS_STR
constexpr int kFirstWithWideAclMode = 16;
constexpr int kFirstWithMaintain = 17;

struct AccessFields {
  Catalog catalog;
  const char* owner;
  const char* list;
  char sort;
};
constexpr std::array kAccessFields{AccessFields{Catalog::kClass, "relowner", "relacl", 'r'},
                                   AccessFields{Catalog::kType, "typowner", "typacl", 'T'},
                                   AccessFields{Catalog::kFunction, "proowner", "proacl", 'f'},
                                   AccessFields{Catalog::kNamespace, "nspowner", "nspacl", 'n'},
                                   AccessFields{Catalog::kCollation, "collowner", "collowner", 0},
                                   AccessFields{Catalog::kDefaultPrivileges, "defaclrole", "defaclacl", 0}};

struct UnknownAccess {};

std::string name_of_role(const Dictionary& dictionary, Oid role) {
  if (role == 0) return "";
  const auto row = dictionary.find_row(Catalog::kRole, row_key(role));
  if (!row) throw UnknownAccess{};
  return std::string{NamedRow{*row}.name};
}

// What acldefault() gives.
void add_usual_grants(const Dictionary& dictionary, char sort, Access& access) {
  std::string_view letters;
  switch (sort) {
    case 'r': letters = dictionary.server().major < kFirstWithMaintain ? "arwdDxt" : "arwdDxtm"; break;
    case 'S': letters = "rwU"; break;
    case 'f': letters = "X"; break;
    case 'T': letters = "U"; break;
    case 'n': letters = "UC"; break;
    case 'L': letters = "rw"; break;
    default: break;
  }
  for (const char letter : letters) {
    const char* privilege = kPrivileges.at(kPrivilegeLetters.find(letter));
    access.grants.push_back({access.owner, access.owner, privilege});
    if (sort == 'f' || sort == 'T') access.grants.push_back({"", access.owner, privilege});
  }
}

// `list` is from a query, or else an ArrayType of AclItem without its length.
void add_listed_grants(const Dictionary& dictionary, Bytes list, const std::string& column, Access& access) {
  if (list == kTreeOutOfLine) throw UnknownAccess{};
  if (list.starts_with(kListedPrivileges)) {
    std::istringstream listed{std::string{list.substr(1)}};
    Oid grantee = 0;
    Oid grantor = 0;
    for (std::string privilege, may_grant; listed >> grantee >> grantor >> privilege >> may_grant;) {
      access.grants.push_back(
          {name_of_role(dictionary, grantee), name_of_role(dictionary, grantor), privilege, column, may_grant == "t"});
    }
    return;
  }
  ByteReader reader{list};
  if (reader.read<std::uint32_t>("an array's dimensions") == 0) return;
  reader.skip(16, "an array's header");
  const bool is_wide = dictionary.server().major >= kFirstWithWideAclMode;
  while (!reader.done()) {
    const auto grantee = reader.read<Oid>("an aclitem");
    const auto grantor = reader.read<Oid>("an aclitem");
    const std::uint64_t bits =
        is_wide ? reader.read<std::uint64_t>("an aclitem") : reader.read<std::uint32_t>("an aclitem");
    for (std::size_t bit = 0; bit < kPrivileges.size(); ++bit) {
      if ((bits >> bit & 1) == 0) continue;
      access.grants.push_back({name_of_role(dictionary, grantee), name_of_role(dictionary, grantor), kPrivileges[bit],
                               column, (bits >> (bit + (is_wide ? 32 : 16)) & 1) != 0});
    }
  }
}

// Columns go by the names that `later` has for them. A list that the log has not shown has not changed, and is left
// out.
Access access_in(const Dictionary& dictionary, const Privileges& privileges, const Object& later) {
  Access access{name_of_role(dictionary, privileges.owner)};
  for (const auto& [number, list] : privileges.lists) {
    const Column* column = later.column(number);
    if (number == 0 && list.empty()) {
      add_usual_grants(dictionary, privileges.sort, access);
    } else if (number == 0 || column != nullptr) {
      add_listed_grants(dictionary, list, number == 0 ? "" : column->name, access);
    }
  }
  std::ranges::sort(access.grants);
  return access;
}

void write_access(Script& script, const Object& object, bool mapped, Access access, std::optional<Access> earlier) {
  const bool is_default = object.kind == Object::Kind::kDefaultPrivileges;
  Ddl ddl = Script::start(DdlVerb::kAlter, object, {});
  ddl.effect = DdlEffect::kDefine;
  ddl.condition = is_default ? DdlCondition::kAlways : DdlCondition::kIfPresent;
  ddl.is_essential = earlier && !std::ranges::includes(access.grants, earlier->grants);
  ddl.definition =
      std::make_shared<const Definition>(Definition{.kind = object.type == "FUNCTION" ? "ROUTINE" : object.type,
                                                    .name = object.name,
                                                    .arguments = object.arguments,
                                                    .access = std::move(access),
                                                    .earlier_access = std::move(earlier)});
  script.add(ddl, mapped);
}

}  // namespace

void read_privileges(const Dictionary& dictionary, Bytes row, Object& object) {
  const auto [catalog, oid] = object.key;
  const auto fields = std::ranges::find(kAccessFields, catalog, &AccessFields::catalog);
  if (fields == kAccessFields.end()) return;
  Privileges& privileges = object.privileges;
  privileges.owner = number_in_field(catalog, row, fields->owner);
  privileges.sort = object.kind == Object::Kind::kSequence ? 'S' : fields->sort;
  if (catalog == Catalog::kDefaultPrivileges && object.schema == 0)
    privileges.sort = static_cast<char>(number_in_field(catalog, row, "defaclobjtype"));
  if (const Value list = field_of(catalog, row, fields->list); list.known())
    privileges.lists[0] = catalog == Catalog::kCollation ? "" : list.bytes;
  if (const auto role = dictionary.find_row(Catalog::kRole, row_key(privileges.owner)))
    object.owning_role = NamedRow{*role}.name;
  if (catalog != Catalog::kClass) return;
  for (const Column& column : object.columns) {
    const Bytes attribute =
        dictionary.find_row(Catalog::kAttribute, row_key(oid, static_cast<std::uint16_t>(column.number))).value();
    if (const Value list = field_of(Catalog::kAttribute, attribute, "attacl"); list.present())
      privileges.lists[column.number] = list.bytes;
  }
}

std::optional<Access> access_of(const Dictionary& dictionary, const Object& object) {
  try {
    if (object.privileges.lists.contains(0)) return access_in(dictionary, object.privileges, object);
  } catch (const UnknownAccess&) {
    return std::nullopt;
  }
  return std::nullopt;
}

std::optional<Access> access_of_large_object(const Dictionary& dictionary, Oid owner, Bytes list) {
  if (owner == 0) return std::nullopt;  // Release 0.1.0 did not queue it.
  try {
    Access access{name_of_role(dictionary, owner)};
    list.empty() ? add_usual_grants(dictionary, 'L', access) : add_listed_grants(dictionary, list, "", access);
    return access;
  } catch (const UnknownAccess&) {
    return std::nullopt;
  }
}

void give_access(Script& script, const Object& object, bool mapped) {
  if (!object.privileges.lists.contains(0)) return;  // It is older than the log that was read.
  if (auto access = access_of(script.reader.dictionary(), object))
    return write_access(script, object, mapped, std::move(*access), std::nullopt);
  script.owed.owe(object.key, OwedRow::kAccess);
}

void change_access(Script& script, const Difference& difference) {
  const Dictionary& dictionary = script.reader.dictionary();
  const Object& object = difference.object();
  if (!difference.before || script.owed.is_still_missing(object.key)) return;
  const Privileges& earlier = difference.before->privileges;
  Privileges later = object.privileges;
  if (!difference.after) {  // Default privileges that are the usual ones again have no row.
    const bool are_there = dictionary.find_row(Catalog::kRole, row_key(later.owner)) &&
                           (object.schema == 0 || dictionary.find_row(Catalog::kNamespace, row_key(object.schema)));
    if (object.kind != Object::Kind::kDefaultPrivileges || !are_there) return;
    later.lists = {{0, ""}};
  }
  if (earlier == later) return;
  try {
    Access access = access_in(dictionary, later, object);
    Access before = access_in(dictionary, earlier, object);
    if (access != before) write_access(script, object, difference.is_mapped(), std::move(access), std::move(before));
  } catch (const UnknownAccess&) {
    script.owed.owe(object.key, OwedRow::kAccess);
  }
}

void close_what_leaves_capture(Script& script) {
  using enum Object::Kind;
  for (const Difference& difference : script.differences) {
    if (!difference.survives() || !difference.before->mapped || difference.after->mapped) continue;
    const Object& object = *difference.before;
    if ((object.kind != kTable && object.kind != kView && object.kind != kSchema) || object.owning_role.empty())
      continue;
    Access access{object.owning_role};
    add_usual_grants(script.reader.dictionary(), object.privileges.sort, access);
    std::ranges::sort(access.grants);
    write_access(script, object, true, std::move(access), std::nullopt);
  }
}

std::optional<Ddl> rename_of_role(const Dictionary& dictionary, Bytes row) {
  const NamedRow role{row};
  const auto earlier = dictionary.find_row(Catalog::kRole, row_key(role.oid));
  if (!earlier || NamedRow{*earlier}.name == role.name) return std::nullopt;
  Ddl ddl{.verb = DdlVerb::kRename, .object_type = "ROLE", .object = {std::string{role.name}, ""}};
  ddl.needed = true;
  ddl.old_name = NamedRow{*earlier}.name;
  ddl.new_name = role.name;
  ddl.statement = "ALTER ROLE " + enclose(ddl.old_name, '"') + " RENAME TO " + enclose(ddl.new_name, '"');
  return ddl;
}

}  // namespace redogate::extract
