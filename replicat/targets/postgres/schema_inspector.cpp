#include "replicat/targets/postgres/schema_inspector.h"

#include "common/postgres/schema/catalog_reader.h"
#include "replicat/targets/interface/refusal.h"
#include "replicat/targets/postgres/trial.h"

namespace redogate::replicat {
namespace {

// A view or a rule works with its owner's rights, unless it is set to use its user's. So it opens a table up if one who
// may use it may not do that to the table, or only through its policies.
constexpr const char* kInfluencesQuery = R"(
  WITH RECURSIVE uses (view_id, used) AS (
    SELECT DISTINCT ev_class, refobjid FROM pg_rewrite r JOIN pg_depend ON classid = r.tableoid AND objid = r.oid
    WHERE ev_class >= 16384 AND refclassid = 'pg_class'::regclass AND refobjid <> ev_class),
  reads (view_id, used) AS (
    SELECT uses.* FROM uses JOIN pg_class v ON v.oid = view_id WHERE NOT EXISTS (
      SELECT FROM pg_options_to_table(reloptions)
      WHERE CASE WHEN option_name = 'security_invoker' THEN option_value::bool END)
    UNION SELECT reads.view_id, uses.used FROM reads JOIN uses ON uses.view_id = reads.used),
  influences (catalog, id, table_id, text) AS (
    SELECT tableoid, oid, tgrelid, 'fires' FROM pg_trigger WHERE NOT tgisinternal AND tgenabled <> 'D'
    UNION ALL SELECT tableoid, oid, ev_class, 'fires' FROM pg_rewrite WHERE ev_type <> '1' AND ev_enabled <> 'D'
    UNION ALL SELECT p.tableoid, p.oid, polrelid, CASE WHEN polpermissive THEN 'opens rows up' ELSE 'hides rows' END
      FROM pg_policy p JOIN pg_class t ON t.oid = polrelid WHERE relrowsecurity
    UNION ALL SELECT tableoid, oid, conrelid, 'may refuse rows' FROM pg_constraint WHERE conrelid >= 16384
    UNION ALL SELECT tableoid, oid, confrelid, 'may refuse deletes' FROM pg_constraint WHERE contype = 'f' AND conparentid = 0
    UNION ALL SELECT DISTINCT 0::oid, tgconstraint, tgrelid, 'has the triggers of a constraint switched off' FROM pg_trigger
      WHERE tgisinternal AND tgenabled IN ('D', 'R')
    UNION ALL SELECT 'pg_class'::regclass, indexrelid, indrelid, 'may refuse rows' FROM pg_index i
      WHERE indisunique AND indrelid >= 16384 AND NOT EXISTS (
        SELECT FROM pg_index k WHERE k.indrelid = i.indrelid AND k.indisprimary AND k.indimmediate
          AND k.indkey[0:k.indnkeyatts - 1] <@ i.indkey[0:i.indnkeyatts - 1])
    UNION ALL SELECT tableoid, oid, adrelid, 'fills the column' FROM pg_attrdef
    UNION ALL SELECT v.tableoid, v.oid, t.oid, format('shows %s rows of %s that are kept from it', who, t.oid::regclass)
      FROM reads JOIN pg_class v ON v.oid = view_id JOIN pg_class t ON t.oid = used,
           LATERAL (SELECT v.relacl UNION ALL SELECT attacl FROM pg_attribute WHERE attrelid = v.oid) lists (list),
           aclexplode(list), coalesce(pg_get_userbyid(nullif(grantee, 0)), 'public') who
      WHERE privilege_type IN ('SELECT', 'INSERT', 'UPDATE', 'DELETE') AND grantee <> v.relowner AND who <> current_user
        AND (t.relrowsecurity OR NOT has_table_privilege(who, t.oid, 'SELECT') OR
             NOT has_table_privilege(who, t.oid, privilege_type)))
  SELECT catalog, id, nspname, relname, text, ''::name
  FROM influences JOIN pg_class t ON t.oid = table_id JOIN pg_namespace n ON n.oid = relnamespace
  UNION ALL SELECT 0, 0, nspname, relname, format('refuses rows that have no value for its own column %I', attname), attname
  FROM pg_attribute JOIN pg_class t ON t.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace
  WHERE attrelid >= 16384 AND attnum > 0 AND attnotnull AND NOT atthasdef AND attidentity = ''
  UNION ALL SELECT d.tableoid, d.oid, nspname, '', 'would open up the objects to come', ''
  FROM pg_default_acl d LEFT JOIN pg_namespace n ON n.oid = defaclnamespace, aclexplode(defaclacl)
  WHERE grantee <> defaclrole AND pg_get_userbyid(grantee) <> current_user
    AND (grantee <> 0 OR defaclobjtype NOT IN ('f', 'T')))";

class PostgresSchemaInspector final : public SchemaInspector {
 public:
  PostgresSchemaInspector(postgres::Connection& connection, std::string own_schema)
      : connection_{connection}, own_schema_{std::move(own_schema)} {}

  int major_version() const override { return connection_.server_version() / 10000; }
  std::string role() override { return connection_.query("SELECT current_user").text(0, 0); }

  std::vector<Definition> definitions() override {
    return leaving_no_trace([&] { return postgres::read_definitions(connection_); });
  }

  std::vector<Influence> influences() override {
    const postgres::Result found = leaving_no_trace([&] {
      connection_.execute("SET LOCAL enable_seqscan = on; SET LOCAL enable_hashjoin = on");
      return connection_.query(kInfluencesQuery);
    });
    std::vector<Influence> all;
    all.reserve(static_cast<std::size_t>(found.rows()));
    for (int row = 0; row < found.rows(); ++row) {
      all.push_back(
          {{static_cast<std::uint32_t>(found.integer(row, 0)), static_cast<std::uint32_t>(found.integer(row, 1))},
           {found.text(row, 2), found.text(row, 3)},
           found.text(row, 4),
           found.text(row, 5)});
    }
    return all;
  }

  std::optional<Aspects> try_out(const Definition& definition, const NameMapper& names,
                                 const std::string& owner) override {
    if (!can_be_tried(definition)) return std::nullopt;
    return leaving_no_trace([&] { return run_trial(connection_, definition, names, owner, own_schema_); });
  }

 private:
  template <typename Work>
  std::invoke_result_t<Work> leaving_no_trace(Work work) {
    connection_.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SET LOCAL search_path = pg_catalog, pg_temp");
    try {
      auto result = work();
      connection_.execute("ROLLBACK");
      return result;
    } catch (const postgres::SqlError& error) {
      connection_.execute("ROLLBACK");
      throw Refusal{std::string{error.cause()}, false, error.sqlstate()};
    }
  }

  postgres::Connection& connection_;
  std::string own_schema_;
};

}  // namespace

std::unique_ptr<SchemaInspector> make_schema_inspector(postgres::Connection& connection, std::string own_schema) {
  return std::make_unique<PostgresSchemaInspector>(connection, std::move(own_schema));
}

}  // namespace redogate::replicat
