#include "replicat/targets/postgres/trial.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "common/base/text.h"
#include "common/postgres/rights.h"
#include "common/postgres/tables.h"
#include "replicat/targets/postgres/as_owner.h"
#include "replicat/targets/postgres/gate.h"
#include "replicat/targets/postgres/silence.h"

namespace redogate::replicat {
namespace {

// The statement that makes $2, a look-alike of the relation or domain $1.
constexpr const char* kLookAlikeQuery = R"(
  SELECT CASE WHEN relkind = 'v' THEN format('CREATE VIEW %s AS SELECT %s', $2::text, (
                SELECT string_agg(format('NULL::%s AS %I', format_type(atttypid, atttypmod), attname), ', ' ORDER BY attnum)
                FROM pg_attribute WHERE attrelid = c.oid))
              ELSE format('CREATE TABLE %s (%s)%s', $2, (
                SELECT string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)) ||
                                  coalesce(' COLLATE ' || nullif(attcollation, 0)::regcollation, ''), ', ' ORDER BY attname)
                FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
                ' PARTITION BY ' || pg_get_partkeydef(c.oid)) END
  FROM pg_class c WHERE oid = to_regclass($1::text) AND relkind <> 'c'
  UNION ALL SELECT format('CREATE DOMAIN %s AS %s', $2, format_type(typbasetype, typtypmod))
  FROM pg_type WHERE oid = to_regtype($1) AND typtype = 'd')";

// Of what this transaction has made in schema $1. $2 is the name of the object, if it is a table.
constexpr const char* kAspectsQuery = R"(
  WITH home AS (SELECT CASE $1::text WHEN 'pg_temp' THEN pg_my_temp_schema() ELSE quote_ident($1)::regnamespace::oid END id),
  made AS (SELECT c.* FROM pg_class c, home WHERE relnamespace = id AND age(c.xmin) <= 0),
  own AS (SELECT * FROM made WHERE relname = $2::name),
  texts (text) AS (
    SELECT concat(pg_get_viewdef(oid), reloptions, relam) FROM made WHERE relkind IN ('v', 'm')
    UNION ALL SELECT pg_get_indexdef(oid) FROM made WHERE relkind IN ('i', 'I')
    UNION ALL SELECT pg_get_constraintdef(k.oid) FROM pg_constraint k, home
      WHERE connamespace = id AND age(k.xmin) <= 0 AND (contype <> 'n' OR NOT convalidated OR connoinherit)
    UNION ALL SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef JOIN made ON made.oid = adrelid WHERE $2 = ''
    UNION ALL SELECT pg_get_triggerdef(g.oid) FROM pg_trigger g JOIN made ON made.oid = tgrelid WHERE NOT tgisinternal
    UNION ALL SELECT pg_get_ruledef(r.oid) FROM pg_rewrite r JOIN made ON made.oid = ev_class WHERE ev_type <> '1'
    UNION ALL SELECT concat_ws(' ', polcmd, polpermissive, ARRAY(SELECT unnest(polroles) ORDER BY 1),
                               'USING ' || pg_get_expr(polqual, polrelid), 'CHECK ' || pg_get_expr(polwithcheck, polrelid))
      FROM pg_policy JOIN made ON made.oid = polrelid
    UNION ALL SELECT pg_get_statisticsobjdef(s.oid) FROM pg_statistic_ext s JOIN made ON made.oid = stxrelid
    UNION ALL SELECT pg_get_functiondef(p.oid) FROM pg_proc p, home
      WHERE pronamespace = id AND age(p.xmin) <= 0 AND prokind <> 'a')
  SELECT '', 'definition', string_agg(text, '; ' ORDER BY text) FROM texts
  UNION ALL SELECT '', aspect.* FROM own, LATERAL (VALUES
    ('persistence', CASE relpersistence WHEN 'u' THEN 'unlogged' ELSE 'logged' END),
    ('access method', (SELECT amname::text FROM pg_am WHERE oid = relam AND amname <> 'heap')),
    ('type', nullif(reloftype, 0)::regtype::text),
    ('partition key', pg_get_partkeydef(own.oid)),
    ('bound', pg_get_expr(relpartbound, own.oid)),
    ('parent', (SELECT string_agg(p.relname, ', ' ORDER BY inhseqno) FROM pg_inherits JOIN pg_class p ON p.oid = inhparent
                WHERE inhrelid = own.oid)),
    ('order of columns', (SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
                          WHERE attrelid = own.oid AND attnum > 0))) aspect
  UNION ALL SELECT attname, aspect.* FROM own JOIN pg_attribute ON attrelid = own.oid AND attnum > 0, LATERAL (VALUES
    ('type', format_type(atttypid, atttypmod)),
    ('collation', nullif(nullif(attcollation, 0), 100)::regcollation::text),
    ('nullability', CASE WHEN attnotnull THEN 'NOT NULL' END),
    ('identity', CASE attidentity WHEN 'a' THEN 'ALWAYS' WHEN 'd' THEN 'BY DEFAULT' END),
    ('generation', (SELECT pg_get_expr(adbin, adrelid) || CASE attgenerated WHEN 's' THEN ' STORED' ELSE '' END
                    FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum))) aspect)";

bool names_object(const SqlText& text, const std::function<bool(const ObjectName&)>& test) {
  return std::ranges::any_of(text.pieces(), [&](const SqlText::Piece& piece) {
    return piece.form != SqlText::Form::kText && test(piece.object);
  });
}

bool is_same_object(const ObjectName& one, const ObjectName& other) {
  // A trigger often has the name of its function.
  return one.name == other.name && one.kind == other.kind &&
         (one.kind != ObjectName::Kind::kOther || one.id == other.id);
}

class Trial {
 public:
  Trial(postgres::Connection& connection, const Definition& definition, const NameMapper& names,
        const std::string& owner)
      : connection_{connection},
        definition_{definition},
        names_{names},
        owner_{owner},
        is_table_{definition.kind == "TABLE"} {}

  Aspects run(const std::string& own_schema) {
    silence_of_all_event_triggers(connection_).open(connection_);
    choose_place(own_schema);
    std::string statements;
    std::set<TableName> copied;
    for (const SqlText::Piece& piece : definition_.create.pieces()) {
      if (piece.form == SqlText::Form::kText || !needs_look_alike(piece.object) ||
          !copied.insert(piece.object.name).second)
        continue;
      const postgres::Result found = connection_.query_often(
          kLookAlikeQuery, {postgres::quoted_name(names_(piece.object)), postgres::quoted_name(name_of(piece.object))});
      if (found.rows() > 0) statements += found.text(0, 0) + "; ";
    }
    statements += definition_.create.render([&](const ObjectName& object) { return name_of(object); });
    acts_as_owner_ ? run_as_owner(connection_, owner_, statements) : static_cast<void>(connection_.execute(statements));
    return read_aspects();
  }

 private:
  // A user's function may run when the server simplifies an expression, and a domain's check when it reads a constant.
  bool may_run_users_code() const {
    return names_object(definition_.create, [&](const ObjectName& object) {
      return object.kind == ObjectName::Kind::kType
                 ? !is_table_ || definition_.can_run_code
                 : object.kind == ObjectName::Kind::kOther && !is_same_object(object, definition_.name);
    });
  }

  void choose_place(const std::string& own_schema) {
    const postgres::Result may = connection_.query(
        fmt::format("SELECT has_database_privilege(current_database(), 'CREATE'), has_schema_privilege($2, 'CREATE'), "
                    "coalesce((SELECT {} FROM pg_roles WHERE rolname = $1), current_setting('is_superuser')::bool)",
                    may_act_as(connection_, "oid")),
        {owner_, own_schema});
    schema_ = may.boolean(0, 0) ? "redogate_trial" : may.boolean(0, 1) ? own_schema : "pg_temp";
    acts_as_owner_ = may.boolean(0, 2) && schema_ != "pg_temp";
    if (!acts_as_owner_ && may_run_users_code()) {
      if (!may.boolean(0, 2)) throw cannot_act_as(connection_, owner_, "to try out an object of that role's");
      throw postgres::SqlError{
          std::string{postgres::kNotPermitted},
          fmt::format("there is no schema to try it out in. This allows it: GRANT CREATE ON SCHEMA {} TO {};",
                      display_name(own_schema), postgres::role_in_sql(connection_))};
    }
    if (!may.boolean(0, 0)) return;
    // One name for all trials, so that it can be part of what they print. Another session's has to end first.
    connection_.execute("CREATE SCHEMA redogate_trial; GRANT ALL ON SCHEMA redogate_trial TO PUBLIC");
  }

  // The table or domain that the object belongs to; and for a table, its parents.
  bool needs_look_alike(const ObjectName& object) const {
    if (is_table_) return object.kind == ObjectName::Kind::kTable && !is_same_object(object, definition_.name);
    return !definition_.table.name.table.empty() && is_same_object(object, definition_.table);
  }

  TableName name_of(const ObjectName& object) const {
    TableName name = names_(object);
    const bool is_identity = is_table_ && object.kind == ObjectName::Kind::kSequence;
    if (is_identity || is_same_object(object, definition_.name) || needs_look_alike(object)) name.schema = schema_;
    return name;
  }

  Aspects read_aspects() const {
    const postgres::Result found =
        connection_.query_often(kAspectsQuery, {schema_, is_table_ ? names_(definition_.name).table : ""});
    Aspects aspects;
    for (int row = 0; row < found.rows(); ++row) {
      if (!found.is_null(row, 2)) aspects[{found.text(row, 0), found.text(row, 1)}] = found.text(row, 2);
    }
    // Two objects of which nothing is known must not pass for equal.
    if (aspects.empty()) throw postgres::SqlError{"XX000", "its trial made nothing that can be compared"};
    return aspects;
  }

  postgres::Connection& connection_;
  const Definition& definition_;
  const NameMapper& names_;
  const std::string& owner_;
  bool is_table_;
  std::string schema_;
  bool acts_as_owner_ = false;
};

}  // namespace

// A foreign key would lock the other table against writers.
bool can_be_tried(const Definition& definition) {
  constexpr std::array kKinds{"TABLE",   "VIEW", "MATERIALIZED VIEW", "INDEX",     "CONSTRAINT", "DEFAULT", "POLICY",
                              "TRIGGER", "RULE", "FUNCTION",          "PROCEDURE", "STATISTICS"};
  const auto is_other_table = [&](const ObjectName& object) {
    return object.kind == ObjectName::Kind::kTable && !is_same_object(object, definition.table);
  };
  const auto moves_it = [&](const ObjectName& object) {
    return is_same_object(object, definition.name) || is_same_object(object, definition.table);
  };
  return std::ranges::count(kKinds, definition.kind) != 0 && names_object(definition.create, moves_it) &&
         (definition.kind != "CONSTRAINT" || !names_object(definition.create, is_other_table));
}

Aspects run_trial(postgres::Connection& connection, const Definition& definition, const NameMapper& names,
                  const std::string& owner, const std::string& own_schema) {
  return Trial{connection, definition, names, owner}.run(own_schema);
}

}  // namespace redogate::replicat
