#include "common/postgres/survey.h"

#include <fmt/core.h>

#include "common/base/bytes.h"

namespace redogate::postgres {
namespace {

// Operands have exact types throughout, lest a user's function or operator fit better than the built-in one.
constexpr const char* kTablesAndParents = R"(
  SELECT n.nspname, c.relname, above.nspname, p.relname, p.relkind
  FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
       LEFT JOIN pg_catalog.pg_inherits ON inhrelid = c.oid LEFT JOIN pg_catalog.pg_class p ON p.oid = inhparent
       LEFT JOIN pg_catalog.pg_namespace above ON above.oid = p.relnamespace
  WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND c.relpersistence <> 't' ORDER BY 1, 2)";

constexpr const char* kSequenceUsers = R"(
  SELECT n.nspname, c.relname, seqincrement, t.oid, home.nspname, t.relname, used.attname, c.oid
  FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid JOIN pg_namespace n ON n.oid = c.relnamespace
       LEFT JOIN (SELECT objid, refobjid, attname FROM pg_depend JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
                  WHERE classid = 'pg_class'::regclass::oid AND refclassid = classid AND deptype IN ('a', 'i')
                  UNION ALL SELECT refobjid, adrelid, NULL FROM pg_depend JOIN pg_attrdef d ON d.oid = objid
                  WHERE classid = 'pg_attrdef'::regclass::oid AND refclassid = 'pg_class'::regclass::oid)
         used (sequence_id, table_id, attname) ON sequence_id = c.oid
       LEFT JOIN pg_class t ON t.oid = table_id LEFT JOIN pg_namespace home ON home.oid = t.relnamespace
  WHERE c.relpersistence <> 't' AND
        NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass::oid AND objid = c.oid AND deptype = 'e')
  ORDER BY 1, 2, used.attname)";

constexpr const char* kPublicsRights = R"(
  WITH object (class, id, name, usual, list) AS (
    SELECT tableoid, oid, 'FUNCTION ' || pronamespace::regnamespace::text || '.' || proname::text || '(' || oidvectortypes(proargtypes) || ')',
           acldefault('f', proowner), proacl FROM pg_catalog.pg_proc
    UNION ALL SELECT tableoid, oid, 'TABLE ' || relnamespace::regnamespace::text || '.' || relname::text, acldefault('r', relowner), relacl
    FROM pg_catalog.pg_class WHERE relacl IS NOT NULL
    UNION ALL SELECT '0', '0', 'the new functions of ' || rolname::text, acldefault('f', r.oid), defaclacl FROM pg_catalog.pg_roles r
    LEFT JOIN pg_catalog.pg_default_acl ON defaclrole = r.oid AND defaclnamespace = '0' AND defaclobjtype = 'f'
    UNION ALL SELECT tableoid, '0', 'the database', acldefault('d', datdba), datacl FROM pg_catalog.pg_database
    WHERE datname = current_database())
  SELECT first.privilege_type || ' on ' || name,
         list IS NULL OR EXISTS (SELECT FROM aclexplode(list) now WHERE now.grantee = '0' AND now.privilege_type = first.privilege_type)
  FROM object LEFT JOIN pg_catalog.pg_init_privs ON classoid = class AND objoid = id AND objsubid = 0,
       aclexplode(coalesce(initprivs, usual)) first
  WHERE first.grantee = '0' AND (id < '16384' OR EXISTS (
    SELECT FROM pg_catalog.pg_depend WHERE classid = class AND objid = id AND deptype = 'e')))";

constexpr const char* kRolesAndMembers = R"(
  SELECT DISTINCT pg_get_userbyid(member), pg_get_userbyid(roleid),
         EXISTS (SELECT FROM pg_catalog.pg_policy WHERE NOT polpermissive AND roleid = ANY (polroles))
  FROM pg_catalog.pg_auth_members
  WHERE roleid IN (SELECT refobjid FROM pg_catalog.pg_shdepend JOIN pg_catalog.pg_database d ON d.oid = dbid
                   WHERE datname = current_database())
  ORDER BY 1, 2)";

constexpr const char* kRolesAndExemptions = R"(
  SELECT rolname, rolsuper OR rolbypassrls FROM pg_catalog.pg_roles
  WHERE EXISTS (SELECT FROM pg_catalog.pg_class WHERE relrowsecurity)
    AND oid IN (SELECT refobjid FROM pg_catalog.pg_shdepend JOIN pg_catalog.pg_database d ON d.oid = dbid
                WHERE datname = current_database()))";

constexpr const char* kSequenceStateList = R"(
  last_value, is_called,
  greatest(least(last_value::numeric + log_cnt::numeric * (seqincrement * is_called::int)::numeric, seqmax), seqmin))";

constexpr std::uint64_t kSentPieceBytes = 256 * kKiB;
constexpr std::uint64_t kHashedPieceBytes = kMiB;

// The hash is chained through pieces, so the server holds only one at a time.
std::string large_object_query(const std::string& condition) {
  return fmt::format(R"(
    SELECT m.oid,
           (WITH RECURSIVE piece (start, size, hash) AS (
              SELECT 0::int8, {0}, ''::bytea
              UNION ALL SELECT start + {0}, length(data), sha256(hash || data)
              FROM piece, LATERAL (SELECT lo_get(m.oid, start, {0}) data OFFSET 0) next WHERE size = {0})
            SELECT encode(hash, 'hex') FROM piece WHERE size < {0}),
           'ALTER LARGE OBJECT ' || m.oid::text || ' OWNER TO ' || lomowner::regrole::text || coalesce(giving, ''),
           coalesce(taking, '')
    FROM (SELECT * FROM pg_catalog.pg_largeobject_metadata WHERE {1} ORDER BY oid LIMIT {2}) m, LATERAL (
      SELECT string_agg(DISTINCT ('; GRANT ' || privilege_type || object || ' TO ' || who ||
                                  CASE WHEN is_grantable THEN ' WITH GRANT OPTION' ELSE '' END) COLLATE "C", '') giving,
             string_agg('REVOKE ALL' || object || ' FROM ' || who || ' CASCADE; ', '') taking
      FROM aclexplode(lomacl), LATERAL (SELECT ' ON LARGE OBJECT ' || m.oid::text object,
                                               CASE WHEN grantee = '0' THEN 'PUBLIC' ELSE grantee::regrole::text END who) words
      WHERE grantee <> lomowner) grants
    ORDER BY 1)",
                     kHashedPieceBytes, condition, kLargeObjectsInSurvey);
}

std::int64_t number_at(const std::vector<std::int64_t>& numbers, std::size_t place) {
  return place < numbers.size() ? numbers[place] : 0;
}

Result put_survey(Connection& connection, Survey survey, const std::vector<std::int64_t>& numbers) {
  if (survey != Survey::kSequenceState) return connection.query(survey_query(survey, numbers));
  const std::string id = std::to_string(number_at(numbers, 0));
  const std::string name = connection.query("SELECT $1::oid::regclass", {id}).text(0, 0);
  return connection.query(
      fmt::format("SELECT {} FROM {} q, pg_sequence WHERE seqrelid = q.tableoid", kSequenceStateList, name));
}

}  // namespace

std::string survey_query(Survey survey, const std::vector<std::int64_t>& numbers) {
  switch (survey) {
    case Survey::kRole: return "SELECT current_user";
    case Survey::kTables: return kTablesAndParents;
    case Survey::kRightsOfPublic: return kPublicsRights;
    case Survey::kRoles: return "SELECT rolname FROM pg_catalog.pg_roles";
    case Survey::kLocale:
      return "SELECT concat('encoding ', getdatabaseencoding(), ', collation ', datcollate, ' and character type ', "
             "datctype) "
             "FROM pg_catalog.pg_database WHERE datname = current_database()";
    case Survey::kMemberships: return kRolesAndMembers;
    case Survey::kExemptRoles: return kRolesAndExemptions;
    case Survey::kSequences: return kSequenceUsers;
    case Survey::kLargeObjectsAfter: return large_object_query(fmt::format("oid > '{}'", number_at(numbers, 0)));
    case Survey::kLargeObjects: {
      std::string list;
      for (const std::int64_t id : numbers) list += fmt::format("{}{}", list.empty() ? "" : ",", id);
      return large_object_query(fmt::format("oid = ANY ('{{{}}}'::oid[])", list));
    }
    case Survey::kLargeObjectPiece:
      return fmt::format("SELECT encode(lo_get('{}', '{}', {}), 'hex')", number_at(numbers, 0), number_at(numbers, 1),
                         kSentPieceBytes);
    case Survey::kSequenceState: break;
  }
  throw Error{Code::kVerify, "this program does not know what it is asked about the source",
              "Use one release in both homes."};
}

TextRows run_survey(Connection& connection, Survey survey, const std::vector<std::int64_t>& numbers) {
  constexpr const char* kEnd = "ROLLBACK TO survey; RELEASE survey";
  connection.execute("SAVEPOINT survey");
  Result found;
  try {
    found = put_survey(connection, survey, numbers);
  } catch (const SqlError&) {
    connection.execute(kEnd);
    throw;
  }
  connection.execute(kEnd);
  TextRows rows(static_cast<std::size_t>(found.rows()));
  for (int row = 0; row < found.rows(); ++row) {
    for (int column = 0; column < found.columns(); ++column)
      rows[static_cast<std::size_t>(row)].push_back(found.text(row, column));
  }
  return rows;
}

}  // namespace redogate::postgres
