#include "extract/sources/postgres_wal/dictionary/sql_writer.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/change/partition_bound.h"
#include "extract/sources/postgres_wal/datum/output_text.h"
#include "extract/sources/postgres_wal/datum/toast.h"
#include "extract/sources/postgres_wal/dictionary/catalog_codes.h"

namespace redogate::extract {
namespace {

constexpr Oid kUnknownType = 705;          // UNKNOWNOID
constexpr std::int64_t kExplicitCast = 1;  // COERCE_EXPLICIT_CAST
constexpr std::int64_t kImplicitCast = 2;  // COERCE_IMPLICIT_CAST
constexpr std::int64_t kSqlSyntax = 3;     // COERCE_SQL_SYNTAX

// Functions that a default may call although they are not immutable.
constexpr std::array kDefaultFunctions{"clock_timestamp",
                                       "concat",
                                       "concat_ws",
                                       "current_database",
                                       "date_part",
                                       "date_trunc",
                                       "extract",
                                       "gen_random_uuid",
                                       "nextval",
                                       "now",
                                       "random",
                                       "statement_timestamp",
                                       "timezone",
                                       "to_char",
                                       "transaction_timestamp",
                                       "txid_current",
                                       "uuidv4",
                                       "uuidv7"};

template <std::size_t Size>
const char* word_for(std::int64_t code, const std::array<const char*, Size>& words) {
  if (code < 0 || static_cast<std::size_t>(code) >= Size) throw Underivable{"an expression of an unknown form"};
  return words[static_cast<std::size_t>(code)];
}

bool is_built_in(Oid oid, Oid schema) { return oid < kFirstUserOid && schema == kSystemSchema; }

}  // namespace

std::string sql_name(std::string_view name) { return enclose(name, '"'); }

ObjectName SqlWriter::name_of(const ClassRow& table) const {
  using enum ObjectName::Kind;
  const bool is_index = table.kind == relkind::kIndex || table.kind == relkind::kPartitionedIndex;
  ObjectName name{kTable, dictionary_.name_of(table), table.oid};
  if (is_index) name.kind = kOther;
  if (table.kind == relkind::kSequence) name.kind = kSequence;
  return name;
}

ObjectName SqlWriter::name_of(const TypeRow& type) const {
  const auto table = dictionary_.find_class(type.table);
  if (table && table->kind != relkind::kComposite) return name_of(*table);
  return {ObjectName::Kind::kType, {dictionary_.schema_name(type.schema), std::string{type.name}}, type.oid};
}

std::string SqlWriter::qualified(Catalog catalog, Oid oid) const {
  const NamedRow object{dictionary_.row_in(catalog, oid)};
  const std::string schema =
      object.schema == kSystemSchema ? "pg_catalog" : sql_name(dictionary_.schema_name(object.schema));
  return schema + '.' + display_name(object.name);
}

std::string SqlWriter::operator_name(Oid oid) const {
  const NamedRow found{dictionary_.row_in(Catalog::kOperator, oid)};
  if (is_built_in(oid, found.schema)) return fmt::format("OPERATOR(pg_catalog.{})", found.name);
  throw Underivable{fmt::format("operator {}.{}", display_name(dictionary_.schema_name(found.schema)), found.name)};
}

std::string SqlWriter::column(std::int16_t number) const {
  const auto row = dictionary_.find_row(Catalog::kAttribute, row_key(table_, static_cast<std::uint16_t>(number)));
  if (!row) throw Underivable{"a whole row or a system column"};
  const Bytes name = AttributeRow{*row}.name;
  if (!choice_.keeps(name)) throw LeftOut{fmt::format("column {}, which is left out", display_name(name))};
  return sql_name(name);
}

std::string SqlWriter::columns(const std::vector<std::int16_t>& numbers) const {
  std::vector<std::string> names;
  names.reserve(numbers.size());
  for (const std::int16_t number : numbers) names.push_back(column(number));
  return '(' + join(names, ", ") + ')';
}

// An extension's type is where the target installed it, which is taken to be the same place.
SqlText SqlWriter::type(Oid oid, std::int32_t modifier) const {
  const TypeRow row = dictionary_.type(oid);
  if (row.is_array) return type(row.element, modifier) + "[]";
  if (oid >= kFirstUserOid && row.table == 0) used.emplace(Catalog::kType, oid);
  if (oid >= kFirstUserOid && row.kind != typtype::kBase && !is_of_extension(oid)) return name_of(row);
  return users_name(Catalog::kType, oid) + modifier_text(row.name, modifier);
}

bool SqlWriter::is_of_extension(Oid oid) const {
  return std::ranges::count(dictionary_.rows_of<DependencyRow>(oid), deptype::kExtension, &DependencyRow::kind) != 0;
}

// A MAP moves it with its schema, unless it is the system's or an extension's.
SqlText SqlWriter::users_name(Catalog catalog, Oid oid) const {
  if (oid >= kFirstUserOid) used.emplace(catalog, oid);
  if (oid < kFirstUserOid || is_of_extension(oid)) return qualified(catalog, oid);
  const NamedRow object{dictionary_.row_in(catalog, oid)};
  return ObjectName{ObjectName::Kind::kOther, {dictionary_.schema_name(object.schema), std::string{object.name}}, oid};
}

SqlText SqlWriter::operator_class(Oid oid) const {
  if (oid >= kFirstUserOid && !is_of_extension(oid) && !(can_be_had && can_be_had(Catalog::kOperatorClass, oid)))
    throw Underivable{"operator class " + qualified(Catalog::kOperatorClass, oid)};
  return users_name(Catalog::kOperatorClass, oid);
}

SqlText SqlWriter::collation(Oid oid, Oid usual) const {
  return oid == usual || oid == 0 ? "" : " COLLATE " + users_name(Catalog::kCollation, oid);
}

SqlText SqlWriter::whole_expression(Bytes tree, bool is_default) {
  in_default_ = is_default;
  return expression(without_implicit_casts(parse_node_tree(tree)));
}

SqlText SqlWriter::expression(const Node& node) {
  // Up to version 14 some kinds lack the ending: CASE for CASEEXPR.
  const Bytes kind = node.word.substr(0, node.word.rfind("EXPR"));
  if (kind == "CONST") return constant(node);
  if (kind == "VAR") return column(static_cast<std::int16_t>(node.number("varattno")));
  if (kind == "COERCETODOMAINVALUE") return "VALUE";
  if (kind == "FUNC") return call(node);
  if (node.find("opno") != nullptr) return operation(node);
  if (kind == "CASE") return case_expression(node);
  if (kind == "NULLTEST" || kind == "BOOLEANTEST") return test(node);
  if (kind == "SQLVALUEFUNCTION") return special_value(node);
  if (kind == "COALESCE") return "COALESCE(" + list(node["args"]) + ")";
  if (kind == "MINMAX") return (node.number("op") == 0 ? "GREATEST(" : "LEAST(") + list(node["args"]) + ")";
  if (kind == "COERCEVIAIO") return cast(node["arg"], node.oid("resulttype"), -1);
  if (kind == "RELABELTYPE" || kind == "COERCETODOMAIN" || kind == "ARRAYCOERCE")
    return cast(node["arg"], node.oid("resulttype"), node.number("resulttypmod"));
  if (kind == "ARRAY") return "ARRAY[" + list(node["elements"]) + "]::" + type(node.oid("array_typeid"));
  if (kind == "COLLATE")
    return "(" + expression(node["arg"]) +
           collation(node.oid(node.find("collOid") != nullptr ? "collOid" : "collation"), 0) + ")";
  if (kind != "BOOL") throw Underivable{fmt::format("an expression of the kind {}", node.word)};
  const Bytes connective = node["boolop"].word;
  return (connective == "not" ? "(NOT " : "(") + list(node["args"], connective == "and" ? " AND " : " OR ") + ")";
}

SqlText SqlWriter::list(const Node& nodes, const char* separator) {
  std::vector<SqlText> parts;
  parts.reserve(nodes.items.size());
  for (const Node& node : nodes.items) parts.push_back(expression(node));
  return join_sql(parts, separator);
}

SqlText SqlWriter::cast(const Node& argument, Oid to, std::int64_t modifier) {
  return "(" + expression(argument) + ")::" + type(to, static_cast<std::int32_t>(modifier));
}

SqlText SqlWriter::constant(const Node& node) {
  const Oid oid = node.oid("consttype");
  const SqlText suffix = oid == kUnknownType || !with_casts_
                             ? ""
                             : "::" + type(oid, static_cast<std::int32_t>(node.number("consttypmod")));
  if (node.flag("constisnull")) return "NULL" + suffix;
  const StoredTypePointer stored = types_.stored_type(oid == kUnknownType ? static_cast<Oid>(ValueType::kText) : oid);
  if (!stored || node.datum.empty()) throw Underivable{"a constant of type " + types_.name_of(oid)};
  if (oid == kClassReference) {
    const auto table = dictionary_.find_class(read_at<Oid>(node.datum, 0, "a constant"));
    if (table && table->oid >= kFirstUserOid) return SqlText{name_of(*table), SqlText::Form::kLiteral} + suffix;
  }
  Detoaster toast;
  const Bytes datum = node.datum;
  const std::int64_t length = node.number("constlen");
  Bytes content;
  if (length == kVariableLength) {
    content = toast.content(ByteReader{datum}.take(varlena_bytes(datum), "a constant")).value_or("");
  } else if (length > 0) {
    content = datum.substr(0, static_cast<std::size_t>(length));
  } else {
    content = datum.substr(0, datum.find('\0'));  // A cstring.
  }
  std::string text;
  append_output_text(*stored, content, text);
  return enclose(text, '\'') + suffix;
}

SqlText SqlWriter::call(const Node& node) {
  const FunctionRow function{dictionary_.row_in(Catalog::kFunction, node.oid("funcid"))};
  const std::int64_t form = node.number("funcformat");
  const bool is_cast = form == kExplicitCast || form == kImplicitCast;
  const bool harmless =
      function.immutable || is_cast || (in_default_ && std::ranges::count(kDefaultFunctions, function.name) != 0);
  const bool is_allowed = is_built_in(function.oid, function.schema)
                              ? harmless
                              : can_be_had && can_be_had(Catalog::kFunction, function.oid);
  if (!is_allowed)
    throw Underivable{"function " +
                      to_string(TableName{dictionary_.schema_name(function.schema), std::string{function.name}})};
  const Node& arguments = node["args"];
  if (is_cast && is_built_in(function.oid, function.schema)) {
    const std::int32_t modifier =
        arguments.items.size() > 1 ? read_at<std::int32_t>(arguments.item(1).datum, 0, "a cast's modifier") : -1;
    return cast(arguments.item(0), node.oid("funcresulttype"), modifier);
  }
  std::vector<SqlText> parts;
  parts.reserve(arguments.items.size());
  for (const Node& argument : arguments.items) parts.push_back(expression(argument));
  if (const SqlText written = form == kSqlSyntax ? in_sql_syntax(function.name, arguments, parts) : "";
      !written.empty())
    return written;
  if (node.flag("funcvariadic") && !parts.empty()) parts.back() = "VARIADIC " + parts.back();
  return users_name(Catalog::kFunction, function.oid) + "(" + join_sql(parts) + ")";
}

// The server remembers that a call was written so, and prints it so. Empty for any other function.
SqlText SqlWriter::in_sql_syntax(Bytes function, const Node& arguments, const std::vector<SqlText>& parts) {
  const auto after = [&](const char* word, std::size_t place) {
    return place < parts.size() ? word + parts[place] : SqlText{};
  };
  const auto literal = [&](std::size_t place) {
    with_casts_ = false;
    std::string text = expression(arguments.item(place)).render();
    with_casts_ = true;
    return text;
  };
  if (function == "extract") return "EXTRACT(" + literal(0) + after(" FROM ", 1) + ")";
  if (function == "timezone" && parts.size() == 2) return "(" + parts[1] + after(" AT TIME ZONE ", 0) + ")";
  if (function == "substring") return after("SUBSTRING(", 0) + after(" FROM ", 1) + after(" FOR ", 2) + ")";
  if (function == "position") return after("POSITION(", 1) + after(" IN ", 0) + ")";
  if (function == "overlay")
    return after("OVERLAY(", 0) + after(" PLACING ", 1) + after(" FROM ", 2) + after(" FOR ", 3) + ")";
  for (const auto& [name, side] :
       {std::pair{"btrim", "TRIM(BOTH"}, {"ltrim", "TRIM(LEADING"}, {"rtrim", "TRIM(TRAILING"}}) {
    if (function == name) return side + after(" ", 1) + after(" FROM ", 0) + ")";
  }
  if (function != "normalize" && function != "is_normalized") return {};
  std::string form;
  for (const char* known : {"NFC", "NFD", "NFKC", "NFKD"}) {
    if (parts.size() > 1 && literal(1) == enclose(known, '\'')) form = known;
  }
  if (function == "is_normalized") return after("(", 0) + " IS " + form + " NORMALIZED)";
  return after("NORMALIZE(", 0) + (form.empty() ? "" : ", " + form) + ")";
}

SqlText SqlWriter::operation(const Node& node) {
  const std::string name = operator_name(node.oid("opno"));
  const Node& arguments = node["args"];
  const SqlText first = expression(arguments.item(0));
  if (arguments.items.size() == 1) return "(" + name + " " + first + ")";
  const SqlText second = expression(arguments.item(1));
  if (node.word == "NULLIFEXPR") return "NULLIF(" + first + ", " + second + ")";
  if (node.word == "DISTINCTEXPR") return "(" + first + " IS DISTINCT FROM " + second + ")";
  if (node.word == "OPEXPR") return "(" + first + " " + name + " " + second + ")";
  return "(" + first + " " + name + (node.flag("useOr") ? " ANY (" : " ALL (") + second + "))";
}

// In CASE x WHEN y the server keeps each y as a comparison with x.
SqlText SqlWriter::case_expression(const Node& node) {
  const bool compares = !node["arg"].word.empty();
  SqlText text = compares ? "CASE " + expression(node["arg"]) : "CASE";
  for (const Node& branch : node["args"].items) {
    const Node& condition = compares ? branch["expr"]["args"].item(1) : branch["expr"];
    text += " WHEN " + expression(condition) + " THEN " + expression(branch["result"]);
  }
  return text + " ELSE " + expression(node["defresult"]) + " END";
}

SqlText SqlWriter::test(const Node& node) {
  constexpr std::array kNullTests{"NULL", "NOT NULL"};  // NullTestType
  // BoolTestType
  constexpr std::array kTruthTests{"TRUE", "NOT TRUE", "FALSE", "NOT FALSE", "UNKNOWN", "NOT UNKNOWN"};
  const char* wanted = node.word == "NULLTEST" ? word_for(node.number("nulltesttype"), kNullTests)
                                               : word_for(node.number("booltesttype"), kTruthTests);
  return "(" + expression(node["arg"]) + " IS " + wanted + ")";
}

SqlText SqlWriter::special_value(const Node& node) const {
  // SQLValueFunctionOp
  constexpr std::array kNames{"CURRENT_DATE",      "CURRENT_TIME",    "CURRENT_TIME",  "CURRENT_TIMESTAMP",
                              "CURRENT_TIMESTAMP", "LOCALTIME",       "LOCALTIME",     "LOCALTIMESTAMP",
                              "LOCALTIMESTAMP",    "CURRENT_ROLE",    "CURRENT_USER",  "USER",
                              "SESSION_USER",      "CURRENT_CATALOG", "CURRENT_SCHEMA"};
  const std::string name = word_for(node.number("op"), kNames);
  if (!in_default_) throw Underivable{name};
  return name + modifier_text("", static_cast<std::int32_t>(node.number("typmod")));
}

SqlText SqlWriter::partition_bound(Bytes tree) {
  const Node bound = parse_node_tree(tree);
  if (bound.flag("is_default")) return "DEFAULT";
  if (bound["strategy"].word == "l") return "FOR VALUES IN (" + list(bound["listdatums"]) + ")";
  if (bound["strategy"].word == "h")
    return fmt::format("FOR VALUES WITH (MODULUS {}, REMAINDER {})", bound.number("modulus"),
                       bound.number("remainder"));
  const auto limits = [&](const Node& nodes) {
    std::vector<SqlText> parts;
    for (const Node& limit : nodes.items) {
      const std::int64_t kind = limit.number("kind");  // PartitionRangeDatumKind
      parts.push_back(kind < 0 ? "MINVALUE" : kind > 0 ? "MAXVALUE" : expression(limit["value"]));
    }
    return join_sql(parts);
  };
  return "FOR VALUES FROM (" + limits(bound["lowerdatums"]) + ") TO (" + limits(bound["upperdatums"]) + ")";
}

std::uint32_t SqlWriter::digest_of_partition(const ClassRow& partition, Oid parent) {
  SqlWriter bare{dictionary_, table_, choice_};
  bare.with_casts_ = false;
  try {
    const std::string own = bare.partition_bound(partition.partition_bound).render();
    if (own != "DEFAULT") return digest_of_bound(own);
    std::uint32_t sum = 0;
    for (const Oid other : dictionary_.referring_to(Catalog::kInherits, parent)) {
      if (const auto row = dictionary_.find_class(other))
        sum += digest_of_bound(bare.partition_bound(row->partition_bound).render());
    }
    return sum;
  } catch (const Underivable&) {
    return 0;
  }
}

}  // namespace redogate::extract
