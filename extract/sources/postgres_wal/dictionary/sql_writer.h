// Makes SQL for what the catalogs hold: names, types and expressions.
//
// It knows only what has to work with no connection to the source: the usual defaults, checks and indexes, and what
// must be in CREATE TABLE itself. The server writes all other SQL. Names and constants are quoted. An expression may
// call only built-in functions that have no effects, unless it is a generated column's or a partition key's.
#pragma once

#include <functional>
#include <set>
#include "common/change/sql_text.h"
#include "common/params/settings.h"
#include "extract/sources/postgres_wal/dictionary/node_tree.h"
#include "extract/sources/postgres_wal/dictionary/type_resolver.h"

namespace redogate::extract {

std::string sql_name(std::string_view name);

// It is right until the dictionary changes. All throw Underivable or Malformed.
class SqlWriter {
 public:
  // Expressions are over the columns of `table`, as far as `choice` keeps them.
  SqlWriter(const Dictionary& dictionary, Oid table, ColumnChoice choice)
      : dictionary_{dictionary}, types_{dictionary, true}, table_{table}, choice_{std::move(choice)} {}

  ObjectName name_of(const ClassRow& table) const;
  ObjectName name_of(const TypeRow& type) const;
  std::string qualified(Catalog catalog, Oid oid) const;
  SqlText users_name(Catalog catalog, Oid oid) const;
  SqlText operator_class(Oid oid) const;
  std::string operator_name(Oid oid) const;
  std::string column(std::int16_t number) const;
  std::string columns(const std::vector<std::int16_t>& numbers) const;  // In parentheses.
  SqlText type(Oid oid, std::int32_t modifier = -1) const;
  SqlText collation(Oid oid, Oid usual) const;  // Its clause, unless it is the usual one.

  SqlText expression(const Node& node);
  // Without the casts that the server adds by itself. Only a default may ask for the time, a random or a next number.
  SqlText whole_expression(Bytes tree, bool is_default = false);
  SqlText partition_bound(Bytes tree);
  std::uint32_t digest_of_partition(const ClassRow& partition, Oid parent);  // 0 in place of Underivable.

  // While this is set, users' functions and operator classes are written if it says that a target can have them.
  std::function<bool(Catalog, Oid)> can_be_had{};
  mutable std::set<std::pair<Catalog, Oid>>
      used{};  // The users' objects that the SQL so far names, other than relations.

 private:
  bool is_of_extension(Oid oid) const;
  SqlText list(const Node& nodes, const char* separator = ", ");
  SqlText constant(const Node& node);
  SqlText call(const Node& node);
  SqlText in_sql_syntax(Bytes function, const Node& arguments, const std::vector<SqlText>& parts);
  SqlText operation(const Node& node);
  SqlText cast(const Node& argument, Oid to, std::int64_t modifier);
  SqlText case_expression(const Node& node);
  SqlText test(const Node& node);
  SqlText special_value(const Node& node) const;

  const Dictionary& dictionary_;
  TypeResolver types_;
  Oid table_;
  ColumnChoice choice_;
  bool in_default_ = false;
  bool with_casts_ = true;
};

}  // namespace redogate::extract
