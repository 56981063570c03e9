#include "common/postgres/rights.h"

#include <fmt/core.h>
#include <libpq-fe.h>

#include <array>
#include <set>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/change/table_definition.h"
#include "common/postgres/server_routines.h"
#include "common/postgres/side_connection.h"

namespace redogate::postgres {
namespace {

// A refusal names its object without the schema, and never the right. So the catalogs are asked what the role lacks on
// objects of that name; of several, those whose schema the statement has come first.
constexpr const char* kQuestion = R"(
  WITH asked AS (SELECT $1::text wanted, string_to_array($2, ' ') used, $3::text sql, quote_ident(current_user) who)
  SELECT string_agg(DISTINCT remedy, ' ' ORDER BY remedy)
  FROM (SELECT remedy, rank() OVER (ORDER BY strpos(sql, '"' || replace(nspname, '"', '""') || '".') = 0) place
        FROM asked, LATERAL ({}) found (remedy, home) LEFT JOIN pg_namespace ON oid = home) ranked
  WHERE place = 1)";

constexpr const char* kOnTable = R"(
  SELECT format('GRANT %s ON %s TO %s;', string_agg(lacked, ', '), oid::regclass, who), relnamespace
  FROM pg_class, unnest(used) lacked
  WHERE relname = wanted AND relkind IN ('r', 'p', 'v', 'm', 'f') AND
        lacked IN ('SELECT', 'INSERT', 'UPDATE', 'DELETE', 'TRUNCATE', 'REFERENCES') AND
        NOT has_table_privilege(oid, lacked) GROUP BY oid, relnamespace)";

constexpr const char* kOnSequence = R"(
  SELECT format('GRANT %s ON SEQUENCE %s TO %s;', string_agg(lacked, ', '), seqrelid::regclass, who), relnamespace
  FROM pg_sequence JOIN pg_class ON oid = seqrelid,
       unnest(CASE WHEN 'setval' = ANY (used) THEN '{SELECT,UPDATE}' WHEN 'INSERT' = ANY (used) THEN '{USAGE}'
                   ELSE '{SELECT}' END::text[]) lacked
  WHERE relname = wanted AND NOT has_sequence_privilege(seqrelid, lacked) GROUP BY seqrelid, relnamespace)";

constexpr const char* kOnSchema = R"(
  SELECT format('GRANT %s ON SCHEMA %I TO %s;',
                CASE WHEN has_schema_privilege(wanted, 'USAGE') THEN 'CREATE'
                     WHEN 'CREATE' = ANY (used) AND NOT 'TEMP' = ANY (used) AND NOT has_schema_privilege(wanted, 'CREATE')
                     THEN 'USAGE, CREATE' ELSE 'USAGE' END, wanted, who), 0::oid)";

constexpr const char* kOnFunction = R"(
  SELECT format('GRANT EXECUTE ON FUNCTION %s TO %s;', oid::regprocedure, who), pronamespace
  FROM pg_proc WHERE proname = wanted AND NOT has_function_privilege(oid, 'EXECUTE'))";

constexpr const char* kOnType = R"(
  SELECT format('GRANT USAGE ON TYPE %s TO %s;', oid::regtype, who), typnamespace FROM pg_type
  WHERE typtype <> 'b' AND wanted IN (oid::regtype::text, quote_ident(typname)) AND
        NOT has_type_privilege(oid, 'USAGE'))";

constexpr const char* kOwnRelation = R"(
  SELECT format('ALTER TABLE %s OWNER TO %s;', coalesce(indrelid, oid)::regclass, who), relnamespace
  FROM pg_class LEFT JOIN pg_index ON indexrelid = oid WHERE relname = wanted AND NOT pg_has_role(relowner, 'USAGE'))";

constexpr const char* kOwnLargeObject = "SELECT format('ALTER LARGE OBJECT %s OWNER TO %s;', wanted, who), 0::oid";

// All these have one SQLSTATE, and no field with the object. The server's words only choose a hint: in another language
// the error is the same, without it.
struct Refusal {
  std::string_view opening;  // Of the server's message. The object's name follows it.
  const char* remedy;
};

constexpr std::array<Refusal, 20> kRefusals{{
    {"permission denied for table ", kOnTable},
    {"permission denied for view ", kOnTable},
    {"permission denied for sequence ", kOnSequence},
    {"permission denied for schema ", kOnSchema},
    {"permission denied for function ", kOnFunction},
    {"permission denied for type ", kOnType},
    {"permission denied for database ",
     "SELECT format('GRANT CREATE ON DATABASE %I TO %s;', current_database(), who), 0::oid"},
    {"permission denied to create temporary tables",
     "SELECT format('GRANT TEMPORARY ON DATABASE %I TO %s;', current_database(), who), 0::oid"},
    {"permission denied for large object large object ", kOwnLargeObject},  // As GRANT words it.
    {"permission denied for large object ",
     "SELECT format('GRANT %s ON LARGE OBJECT %s TO %s;', "
     "CASE WHEN 'lo_get' = ANY (used) THEN 'SELECT' ELSE 'SELECT, UPDATE' END, wanted, who), 0::oid"},
    {"must be owner of large object ", kOwnLargeObject},
    {"must be owner of table ", kOwnRelation},
    {"must be owner of relation ", kOwnRelation},
    {"must be owner of index ", kOwnRelation},
    {"must be owner of sequence ", kOwnRelation},
    {"must be owner of type ",
     "SELECT format('ALTER TYPE %s OWNER TO %s;', oid::regtype, who), typnamespace FROM pg_type "
     "WHERE wanted IN (oid::regtype::text, quote_ident(typname)) AND NOT pg_has_role(typowner, 'USAGE')"},
    {"must be owner of schema ", "SELECT format('ALTER SCHEMA %I OWNER TO %s;', wanted, who), 0::oid"},
    {"query would be affected by row-level security", "SELECT format('ALTER ROLE %s BYPASSRLS;', who), 0::oid"},
    {"must be superuser or replication role", "SELECT format('ALTER ROLE %s REPLICATION;', who), 0::oid"},
    {"permission denied to use replication slots", "SELECT format('ALTER ROLE %s REPLICATION;', who), 0::oid"},
}};

std::string name_in_sql(const std::string& name) {
  return is_reserved_word(name) ? enclose(name, '"') : display_name(name);
}

// The statement's words that tell which rights it uses, with a blank between them.
std::string uses_of(std::string_view statement) {
  std::set<std::string_view> words;
  char quote = '\0';
  for (std::size_t at = 0, start = 0; at <= statement.size(); ++at) {
    const char c = at < statement.size() ? statement[at] : ' ';
    if (quote == '\0' && is_word_character(c)) continue;
    if (quote == '\0') words.insert(statement.substr(start, at - start));
    if (c == quote || (quote == '\0' && (c == '"' || c == '\''))) quote = c == quote ? '\0' : c;
    start = at + 1;
  }
  if (!words.contains("FROM")) words.erase("SELECT");  // An INSERT of one row reads nothing.
  if (words.contains("WHERE")) words.insert("SELECT");
  std::vector<std::string> uses;
  for (const char* word :
       {"SELECT", "INSERT", "UPDATE", "DELETE", "TRUNCATE", "REFERENCES", "CREATE", "TEMP", "setval", "lo_get"}) {
    if (words.contains(word)) uses.emplace_back(word);
  }
  return join(uses, " ");
}

// On a second connection, since the first may be in a transaction that has failed. Empty if that cannot be had.
std::string ask_beside(pg_conn* first, const std::string& question, const std::vector<std::string>& parameters) {
  const Result found = SideConnection{first}.ask(question, parameters);
  return found.rows() == 1 ? found.text(0, 0) : "";
}

// Under REPERROR a refusal may recur for every row, so an answer is kept for a moment.
std::string ask_seldom(pg_conn* first, const char* remedy, const std::vector<std::string>& parameters) {
  thread_local std::map<std::tuple<int, const char*, std::vector<std::string>>, std::string> answers;
  thread_local Instant expiry;
  if (steady_clock() > expiry) {
    answers.clear();
    expiry = steady_clock() + std::chrono::seconds{5};
  }
  const auto [answer, is_new] = answers.try_emplace({PQbackendPID(first), remedy, parameters});
  if (is_new) answer->second = ask_beside(first, fmt::format(fmt::runtime(kQuestion), remedy), parameters);
  return answer->second;
}

}  // namespace

SqlError with_grants(const SqlError& error, const Connection& connection, std::string_view statement) {
  if (error.sqlstate() != kNotPermitted) return error;
  const std::string_view message = error.message();
  for (const Refusal& refusal : kRefusals) {
    if (!message.starts_with(refusal.opening)) continue;
    const std::string grants =
        ask_seldom(connection.native(), refusal.remedy,
                   {std::string{message.substr(refusal.opening.size())}, uses_of(statement), std::string{statement}});
    if (grants.empty()) break;
    return {error.sqlstate(),
            fmt::format("{}{} This allows it: {}", message, message.ends_with('.') ? "" : ".", grants), error.hint()};
  }
  return error;
}

std::string grant_for_login(pg_conn* refused, std::string_view complaint) {
  const auto has = [&](std::string_view words) { return complaint.find(words) != std::string_view::npos; };
  if (PQuser(refused) == nullptr || PQdb(refused) == nullptr) return "";
  const std::string role = name_in_sql(PQuser(refused));
  if (has("is not permitted to log in")) return fmt::format("ALTER ROLE {} LOGIN;", role);
  if (has("to start walsender") || has("to start WAL sender")) return fmt::format("ALTER ROLE {} REPLICATION;", role);
  if (!has("CONNECT privilege")) return "";
  return fmt::format("GRANT CONNECT ON DATABASE {} TO {};", name_in_sql(PQdb(refused)), role);
}

std::string role_in_sql(const Connection& connection) { return name_in_sql(PQuser(connection.native())); }

}  // namespace redogate::postgres
