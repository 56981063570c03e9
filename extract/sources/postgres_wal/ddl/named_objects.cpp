#include "extract/sources/postgres_wal/ddl/named_objects.h"

#include <array>

#include "common/base/text.h"
#include "extract/sources/postgres_wal/ddl/owed.h"

namespace redogate::extract {
namespace {

struct NamedKind {
  Catalog catalog;
  const char* type;
  bool has_schema;
};
constexpr std::array kNamedKinds{NamedKind{Catalog::kFunction, "FUNCTION", true},
                                 NamedKind{Catalog::kOperator, "OPERATOR", true},
                                 NamedKind{Catalog::kOperatorClass, "OPERATOR CLASS", true},
                                 NamedKind{Catalog::kOperatorFamily, "OPERATOR FAMILY", true},
                                 NamedKind{Catalog::kCollation, "COLLATION", true},
                                 NamedKind{Catalog::kConversion, "CONVERSION", true},
                                 NamedKind{Catalog::kStatistics, "STATISTICS", true},
                                 NamedKind{Catalog::kTextSearchConfiguration, "TEXT SEARCH CONFIGURATION", true},
                                 NamedKind{Catalog::kTextSearchDictionary, "TEXT SEARCH DICTIONARY", true},
                                 NamedKind{Catalog::kTextSearchParser, "TEXT SEARCH PARSER", true},
                                 NamedKind{Catalog::kTextSearchTemplate, "TEXT SEARCH TEMPLATE", true},
                                 NamedKind{Catalog::kExtension, "EXTENSION", false},
                                 NamedKind{Catalog::kAccessMethod, "ACCESS METHOD", false},
                                 NamedKind{Catalog::kCast, "CAST", false},
                                 NamedKind{Catalog::kForeignDataWrapper, "FOREIGN DATA WRAPPER", false},
                                 NamedKind{Catalog::kForeignServer, "SERVER", false},
                                 NamedKind{Catalog::kUserMapping, "USER MAPPING", false},
                                 NamedKind{Catalog::kEventTrigger, "EVENT TRIGGER", false},
                                 NamedKind{Catalog::kLanguage, "LANGUAGE", false},
                                 NamedKind{Catalog::kTransform, "TRANSFORM", false},
                                 NamedKind{Catalog::kDefaultPrivileges, "DEFAULT PRIVILEGES", false}};

class NamedReader {
 public:
  NamedReader(const Dictionary& dictionary, const Relations& relations, Bytes row, Object& object)
      : dictionary_{dictionary}, relations_{relations}, writer_{dictionary, 0, {}}, row_{row}, object_{object} {}

  void read() {
    switch (object_.key.first) {
      using enum Catalog;
      case kFunction: return read_function();
      case kOperator: object_.signature = " (" + type_in("oprleft") + ", " + type_in("oprright") + ")"; return;
      case kOperatorClass: object_.signature = " USING " + sql_name(name_in(kAccessMethod, "opcmethod")); return;
      case kOperatorFamily: object_.signature = " USING " + sql_name(name_in(kAccessMethod, "opfmethod")); return;
      case kCast: return read_cast();
      case kTransform:
        return go_by("FOR " + type_in("trftype") + " LANGUAGE " + sql_name(name_in(kLanguage, "trflang")));
      case kUserMapping:
        return go_by("FOR " + (number("umuser") == 0 ? "PUBLIC" : sql_name(name_in(kRole, "umuser"))) + " SERVER " +
                     sql_name(name_in(kForeignServer, "umserver")));
      case kStatistics: return read_statistics();
      case kCollation: return read_collation();
      case kExtension: return read_extension();
      case kDefaultPrivileges: return read_default_privileges();
      default: return;
    }
  }

 private:
  Oid number(std::string_view field) const { return number_in_field(object_.key.first, row_, field); }
  Bytes text(std::string_view field) const { return field_of(object_.key.first, row_, field).bytes; }
  SqlText type_in(std::string_view field) const { return number(field) == 0 ? "NONE" : writer_.type(number(field)); }
  std::string name_in(Catalog catalog, std::string_view field) const {
    return std::string{NamedRow{dictionary_.row_in(catalog, number(field))}.name};
  }

  void go_by(SqlText signature) {
    object_.name.name = {signature.render(), ""};
    object_.has_name = false;
    object_.signature = std::move(signature);
  }

  void read_function() {
    object_.kind = Object::Kind::kFunction;
    object_.version = text("proargtypes");
    if (text("prosqlbody").empty()) object_.body = text("prosrc");
    for (const Oid type : FunctionRow{row_}.arguments) object_.arguments.push_back(writer_.type(type));
    object_.signature = "(" + join_sql(object_.arguments) + ")";
    object_.uses = writer_.used;
  }

  // It belongs to its types.
  void read_cast() {
    go_by("(" + type_in("castsource") + " AS " + type_in("casttarget") + ")");
    for (const char* field : {"castsource", "casttarget"}) {
      const TypeRow type = dictionary_.type(number(field));
      object_.mapped |=
          type.oid >= kFirstUserOid && relations_.captures_whole_schema(dictionary_.schema_name(type.schema));
    }
  }

  void read_statistics() {
    const auto table = dictionary_.find_class(number("stxrelid"));
    object_.mapped = table && relations_.rule_for(*table) != nullptr;
  }

  // A table may need it after the source has dropped or renamed it, so it is made from the log.
  void read_collation() {
    if (!has_all_fields(Catalog::kCollation, row_)) return;
    object_.kind = Object::Kind::kCollation;
    const auto provider = static_cast<char>(number("collprovider"));
    std::string options = std::string{"provider = "} + (provider == 'i' ? "icu" : provider == 'b' ? "builtin" : "libc");
    if (number("collisdeterministic") == 0) options += ", deterministic = false";
    for (const auto& [field, option] : {std::pair{"collcollate", "lc_collate"}, {"collctype", "lc_ctype"}}) {
      if (provider != 'i' && !text(field).empty())
        options += std::string{", "} + option + " = " + enclose(text(field), '\'');
    }
    // Each version has the locale of the other providers in another field.
    for (const char* field : {"colllocale", "colliculocale", "collcollate"}) {
      if (provider == 'c' || !field_of(Catalog::kCollation, row_, field).present()) continue;
      options += ", locale = " + enclose(text(field), '\'');
      break;
    }
    if (!text("collicurules").empty()) options += ", rules = " + enclose(text("collicurules"), '\'');
    object_.definition.sql = " (" + options + ")";
  }

  // Its types go by the source's schema in our statements, so no MAP moves it.
  void read_extension() {
    object_.kind = Object::Kind::kExtension;
    object_.schema = number("extnamespace");
    object_.version = text("extversion");
    if (object_.schema == 0) return;
    const std::string schema = dictionary_.schema_name(object_.schema);
    object_.definition.sql = " SCHEMA " + sql_name(schema);
    object_.mapped |= relations_.captures_whole_schema(schema);
  }

  void read_default_privileges() {
    object_.kind = Object::Kind::kDefaultPrivileges;
    object_.schema = number("defaclnamespace");
    object_.name.name = {object_.schema == 0 ? "" : dictionary_.schema_name(object_.schema),
                         name_in(Catalog::kRole, "defaclrole")};
    object_.arguments = {std::string(1, static_cast<char>(number("defaclobjtype")))};
    object_.mapped = relations_.captures_whole_schema(object_.name.name.schema);
  }

  const Dictionary& dictionary_;
  const Relations& relations_;
  SqlWriter writer_;
  Bytes row_;
  Object& object_;
};

SqlText bare_name(const ObjectName& name) {
  if (name.parked) return sql_name(parked_name(name.id));
  return sql_name(name.name.table.empty() ? name.name.schema : name.name.table);
}

void write_rename(Script& script, const Difference& difference, const ObjectName& from, const ObjectName& to) {
  const Object& object = difference.object();
  const bool moves = object.schema != 0 && from.name.schema != to.name.schema;
  if (moves) script.ensure_schema(object.schema, difference.is_mapped());
  Ddl ddl =
      Script::start(DdlVerb::kRename, object,
                    "ALTER " + reference_to(object, from) +
                        (moves ? " SET SCHEMA " + SqlText{to, SqlText::Form::kSchema} : " RENAME TO " + bare_name(to)));
  ddl.object = from.name;
  ddl.from = from;
  ddl.to = to;
  script.add(ddl, difference.is_mapped());
}

}  // namespace

std::optional<Object> read_named_object(const Dictionary& dictionary, const Relations& relations, Catalog catalog,
                                        Bytes row) {
  const auto kind = std::ranges::find(kNamedKinds, catalog, &NamedKind::catalog);
  const NamedRow named{row};
  if (kind == kNamedKinds.end() || named.oid < kFirstUserOid) return std::nullopt;
  Object object = new_object(Object::Kind::kNamed, {catalog, named.oid}, kind->type,
                             {ObjectName::Kind::kOther, {std::string{named.name}, ""}, named.oid});
  try {
    if (kind->has_schema) {
      object.schema = named.schema;
      object.name.name = {dictionary.schema_name(named.schema), std::string{named.name}};
    }
    // What has no schema is mapped if all schemas are.
    object.mapped = relations.captures_whole_schema(kind->has_schema ? object.name.name.schema : "");
    NamedReader{dictionary, relations, row, object}.read();
  } catch (const Malformed&) {
    // A schema or a type can be dropped while another session creates a function of it. Nobody can use such an orphan.
    return std::nullopt;
  }
  object.needed = object.mapped && (!kind->has_schema || catalog == Catalog::kStatistics);
  return object;
}

SqlText reference_to(const Object& object, const ObjectName& name) {
  const SqlText type = object.kind == Object::Kind::kFunction ? "ROUTINE " : object.type + " ";
  if (!object.has_name) return type + object.signature;
  if (name.name.table.empty()) return type + bare_name(name);
  if (object.key.first == Catalog::kOperator)  // Its name is made of a few signs, and cannot be quoted.
    return type + SqlText{name, SqlText::Form::kSchema} + "." + name.name.table + object.signature;
  return type + name + object.signature;
}

void rename_named_objects(Script& script) {
  std::vector<std::pair<const Difference*, ObjectName>> moved;
  std::set<TableName> wanted;
  for (const Difference& difference : script.differences) {
    if (!difference.before || !difference.after) continue;
    const Object& object = *difference.after;
    if (!object.is_named() || !object.has_name || object.kind == Object::Kind::kExtension ||
        object.kind == Object::Kind::kDefaultPrivileges || script.owed.is_still_missing(object.key))
      continue;
    const ObjectName from = script.earlier_name(*difference.before);
    if (from.name == object.name.name) continue;
    moved.emplace_back(&difference, from);
    wanted.insert(object.name.name);
  }
  for (auto& [difference, from] : moved) {
    const ObjectName& to = difference->object().name;
    const bool changes_both = from.name.schema != to.name.schema && from.name.table != to.name.table;
    if (difference->object().key.first == Catalog::kOperator || (!wanted.contains(from.name) && !changes_both))
      continue;
    ObjectName parked = from;
    parked.parked = true;
    write_rename(script, *difference, std::exchange(from, parked), parked);
  }
  for (auto& [difference, from] : moved) {
    const Object& object = difference->object();
    if (object.schema != 0 && from.name.schema != object.name.name.schema) {
      ObjectName arrived = object.name;
      arrived.parked = from.parked;
      write_rename(script, *difference, std::exchange(from, arrived), arrived);
    }
    if (from != object.name) write_rename(script, *difference, from, object.name);
  }
}

}  // namespace redogate::extract
