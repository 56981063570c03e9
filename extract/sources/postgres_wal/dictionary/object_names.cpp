#include "extract/sources/postgres_wal/dictionary/object_names.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/postgres/server_routines.h"

namespace redogate::extract {
namespace {

constexpr Oid kAclItem = 1033;

struct ReferenceType {
  Oid type;
  Catalog catalog;
  bool with_arguments = false;
};

constexpr bool kWithArguments = true;

constexpr auto kReferenceTypes = std::to_array<ReferenceType>({
    {24, Catalog::kFunction},                    // regproc
    {2202, Catalog::kFunction, kWithArguments},  // regprocedure
    {2203, Catalog::kOperator},                  // regoper
    {2204, Catalog::kOperator, kWithArguments},  // regoperator
    {kClassReference, Catalog::kClass},          // regclass
    {2206, Catalog::kType},                      // regtype
    {3734, Catalog::kTextSearchConfiguration},   // regconfig
    {3769, Catalog::kTextSearchDictionary},      // regdictionary
    {4089, Catalog::kNamespace},                 // regnamespace
    {4096, Catalog::kRole},                      // regrole
    {4191, Catalog::kCollation},                 // regcollation
});

constexpr auto kStandardTypeNames = std::to_array<std::pair<Oid, std::string_view>>({
    {16, "boolean"},
    {20, "bigint"},
    {21, "smallint"},
    {23, "integer"},
    {114, "json"},
    {700, "real"},
    {701, "double precision"},
    {1042, "character"},
    {1043, "character varying"},
    {1083, "time without time zone"},
    {1114, "timestamp without time zone"},
    {1184, "timestamp with time zone"},
    {1186, "interval"},
    {1266, "time with time zone"},
    {1560, "bit"},
    {1562, "bit varying"},
    {1700, "numeric"},
});

std::vector<Oid> arguments_of(Catalog catalog, Bytes row) {
  if (catalog == Catalog::kFunction) return FunctionRow{row}.arguments;
  if (catalog != Catalog::kOperator) return {};
  const OperatorRow found{row};
  return {found.left, found.right};
}

class Names {
 public:
  explicit Names(const Dictionary& dictionary) : dictionary_{dictionary} {}

  // The number itself if the object is gone.
  std::string text_of(const ReferenceType& type, Oid oid) const {
    if (oid == 0) return type.catalog == Catalog::kOperator ? "0" : "-";
    const auto row = dictionary_.find_row(type.catalog, row_key(oid));
    if (!row) return std::to_string(oid);
    if (type.catalog == Catalog::kType) return type_name(oid);
    std::string text = name_of(type, *row);
    if (!type.with_arguments) return text;
    std::vector<std::string> arguments;
    for (const Oid argument : arguments_of(type.catalog, *row))
      arguments.push_back(argument == 0 ? "NONE" : type_name(argument));
    return fmt::format("{}({})", text, join(arguments, ","));
  }

  // AclItem: the grantee, the grantor and an AclMode, which has 32 bits up to version 15 and then 64. Its lower half
  // has a bit for each privilege, its upper half one for each grant option.
  std::string privileges_text(Bytes content) const {
    constexpr std::string_view kLetters = "arwdDxtXUCTcsAm";  // ACL_ALL_RIGHTS_STR
    ByteReader stored{content};
    const auto grantee = stored.read<Oid>("an aclitem");
    const auto grantor = stored.read<Oid>("an aclitem");
    const std::size_t half = stored.rest().size() * 4;
    const std::uint64_t bits =
        half == 16 ? stored.read<std::uint32_t>("an aclitem") : stored.read<std::uint64_t>("an aclitem");
    std::string text = (grantee == 0 ? "" : role_in_privileges(grantee)) + '=';
    for (std::size_t bit = 0; bit < kLetters.size(); ++bit) {
      if ((bits >> bit & 1) != 0) text += kLetters[bit];
      if ((bits >> (half + bit) & 1) != 0) text += '*';
    }
    return text + '/' + role_in_privileges(grantor);
  }

 private:
  std::string quoted(std::string_view name) const {
    const std::string word{name};
    const bool reserved =
        is_reserved_word(word) || dictionary_.server().added_keywords.find(' ' + word + ' ') != std::string_view::npos;
    return reserved ? enclose(name, '"') : display_name(name);
  }

  std::string role_in_privileges(Oid role) const {
    const auto row = dictionary_.find_row(Catalog::kRole, row_key(role));
    const std::string name = row ? std::string{NamedRow{*row}.name} : std::to_string(role);
    return std::ranges::all_of(name, is_word_character) ? name : enclose(name, '"');
  }

  std::string type_name(Oid oid, bool is_element = false) const {
    const auto type = dictionary_.find<TypeRow>(oid);
    if (!type) return "???";
    if (!is_element && type->element != 0 && (type->is_array || type->name == "_record"))
      return type_name(type->element, true) + "[]";
    for (const auto& [standard, name] : kStandardTypeNames) {
      if (standard == oid) return std::string{name};
    }
    return name_of({0, Catalog::kType}, dictionary_.row_in(Catalog::kType, oid));
  }

  std::string name_of(const ReferenceType& type, Bytes row) const {
    const NamedRow object{row};
    std::string bare = type.catalog == Catalog::kOperator ? std::string{object.name} : quoted(object.name);
    if (type.catalog == Catalog::kNamespace || type.catalog == Catalog::kRole || is_found_by_name(type, row))
      return bare;
    return quoted(dictionary_.schema_name(object.schema)) + '.' + bare;
  }

  // In the search path "pg_catalog, public", from 1; 0 for a schema that is not in it.
  int place_in_path(Oid schema) const {
    if (schema == kSystemSchema) return 1;
    return dictionary_.schema_name(schema) == "public" ? 2 : 0;
  }

  // Whether the name needs no schema. Another object of that name may come first in the path, or make it ambiguous.
  bool is_found_by_name(const ReferenceType& type, Bytes row) const {
    const NamedRow object{row};
    const int place = place_in_path(object.schema);
    return place != 0 && std::ranges::none_of(dictionary_.rows(type.catalog), [&](const auto& entry) {
             const NamedRow other{entry.second};
             if (other.name != object.name || place_in_path(other.schema) == 0) return false;
             const bool same_arguments = arguments_of(type.catalog, entry.second) == arguments_of(type.catalog, row);
             return same_arguments ? place_in_path(other.schema) < place : !type.with_arguments;
           });
  }

  const Dictionary& dictionary_;
};

}  // namespace

NamePrinter find_name_printer(Oid type, const Dictionary& dictionary) {
  const Names names{dictionary};
  if (type == kAclItem) return [names](Bytes content) { return names.privileges_text(content); };
  const auto* reference = std::ranges::find(kReferenceTypes, type, &ReferenceType::type);
  if (reference == kReferenceTypes.end()) return nullptr;
  return [names, reference, known = std::map<Oid, std::string>{}](Bytes content) mutable {
    constexpr std::size_t kMostRemembered = 10'000;
    if (known.size() > kMostRemembered) known.clear();
    const auto [entry, is_new] = known.try_emplace(read_at<Oid>(content, 0, "an object's OID"));
    if (is_new) entry->second = names.text_of(*reference, entry->first);
    return entry->second;
  };
}

}  // namespace redogate::extract
