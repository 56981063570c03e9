#include "extract/sources/postgres_logical/server/publications.h"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "common/base/text.h"
#include "extract/sources/postgres_logical/schema/formulas.h"
#include "extract/sources/postgres_wal/capture/tag_filter.h"
#include "extract/sources/postgres_wal/dictionary/ddl_rows.h"
#include "extract/sources/postgres_wal/dictionary/node_tree.h"

namespace redogate::extract::logical {
namespace {

constexpr std::size_t kMostTablesAtOnce = 200;
constexpr std::size_t kMostTablesNamed = 20;
constexpr Duration kLongestWriter = std::chrono::milliseconds{200};
constexpr int kFirstWithGeneratedColumns = 180000;

std::string array_of(const std::set<Oid>& tables) {
  std::vector<std::string> oids;
  oids.reserve(tables.size());
  for (const Oid table : tables) oids.push_back(std::to_string(table));
  return '{' + join(oids, ",") + '}';
}

// As they are named now. Empty if all are gone.
std::string names_of(postgres::Connection& connection, const std::set<Oid>& tables) {
  return connection
      .query("SELECT string_agg('ONLY ' || oid::regclass, ', ' ORDER BY oid) FROM pg_class WHERE oid = ANY ($1::oid[])",
             {array_of(tables)})
      .text(0, 0);
}

// To queue for a lock behind a long writer would hold the others up for nothing.
void outwait_present_writers(postgres::Connection& connection, const std::set<Oid>& tables) {
  constexpr const char* kWriters = R"(
    SELECT array_agg(virtualtransaction), min(relation::regclass::text) FROM pg_locks
    WHERE relation = ANY ($1::oid[]) AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND mode = 'RowExclusiveLock' AND ($2::text[] = '{}' OR virtualtransaction = ANY ($2)))";
  const Instant deadline = steady_clock() + kLongestWriter;
  for (std::string writers = "{}";; std::this_thread::sleep_for(kLongestWriter / 10)) {
    const postgres::Result found = connection.query(kWriters, {array_of(tables), writers});
    if (found.is_null(0, 0)) return;
    writers = found.text(0, 0);
    if (steady_clock() > deadline)
      throw postgres::SqlError{"55P03", fmt::format("a transaction that writes to {} is still open", found.text(0, 1))};
  }
}

// This lock keeps no writer waiting, so it may take until autovacuum has yielded.
std::string begin_with_tables(postgres::Connection& connection, const std::set<Oid>& tables) {
  connection.execute("BEGIN; SET LOCAL lock_timeout = '2s'");
  std::string names = names_of(connection, tables);
  if (!names.empty()) connection.execute("LOCK " + names + " IN SHARE UPDATE EXCLUSIVE MODE");
  if (names_of(connection, tables) != names) throw postgres::SqlError{"40001", "a table was renamed meanwhile"};
  return names;
}

void alter_publication(postgres::Connection& connection, const std::string& publication, std::string_view verb,
                       std::set<Oid> tables, bool without_writers) {
  while (!tables.empty()) {
    std::set<Oid> some;
    while (!tables.empty() && some.size() < kMostTablesAtOnce) some.insert(tables.extract(tables.begin()));
    if (without_writers) {
      begin_without_writers(connection, some);
    } else if (verb == "ADD") {
      begin_with_tables(connection, some);
    } else {  // This needs no right on the table, and does no harm if it hits another.
      connection.execute("BEGIN; SET LOCAL lock_timeout = '2s'");
    }
    const postgres::Result listed = connection.query(
        "SELECT prrelid FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE pubname = $1",
        {publication});
    std::set<Oid> members;
    for (int row = 0; row < listed.rows(); ++row) members.insert(static_cast<Oid>(listed.integer(row, 0)));
    std::erase_if(some, [&](Oid table) { return members.contains(table) == (verb == "ADD"); });
    if (const std::string names = names_of(connection, some); !names.empty())
      connection.execute(fmt::format("ALTER PUBLICATION {} {} TABLE {}", enclose(publication, '"'), verb, names));
    connection.execute("COMMIT");
  }
}

class AlignmentPlanner {
 public:
  AlignmentPlanner(postgres::Connection& connection, const Reading& reading, const OwnObjects& objects,
                   const Settings& settings)
      : reading_{reading}, objects_{objects}, settings_{settings} {
    const postgres::Result found = connection.query(
        "SELECT oid, pg_get_userbyid(relowner), pg_has_role(relowner, 'USAGE') FROM pg_class "
        "WHERE oid >= 16384 AND relkind = 'r' AND pg_get_userbyid(relowner) <> current_user");
    for (int row = 0; row < found.rows(); ++row) {
      const auto table = static_cast<Oid>(found.integer(row, 0));
      other_owners_[table] = found.text(row, 1);
      if (!found.boolean(row, 2)) of_others_.insert(table);
    }
  }

  Alignment plan(bool has_large_objects) {
    for (const ClassRow& table : dictionary_.classes()) {
      if (table.oid < kFirstUserOid || !is_logged_table(table)) continue;
      if (const TableRule* rule = relations_.rule_for(table)) {
        plan_captured(table, rule->toggles);
      } else {
        plan_other(table);
      }
    }
    if (!reading_.sends_generated) {
      for (const GeneratedColumn& generated : generated_columns(dictionary_)) check_formula(generated);
    }
    if (has_large_objects && !settings_.large_objects && relations_.large_objects() == LargeObjectShare::kAll) {
      errors_.emplace_back(
          "the database has large objects, and a logical slot does not send their changes. Add IGNORELARGEOBJECTS to "
          "go on without them.");
    }
    if (errors_.size() > kMostTablesNamed) {
      errors_[kMostTablesNamed] = fmt::format("{} more tables have such faults.", errors_.size() - kMostTablesNamed);
      errors_.resize(kMostTablesNamed + 1);
    }
    return std::move(plan_);
  }

 private:
  std::string name_of(const ClassRow& table) const { return to_string(dictionary_.name_of(table)); }

  void plan_captured(const ClassRow& table, const Toggles& toggles) {
    const Publishing& now = reading_.publishing_of(table.oid);
    const bool needs_updates = toggles.updates || toggles.deletes;
    if (now.has_updates && !now.has_identity) withdraw(table);
    if (needs_updates && !now.has_identity) return errors_.push_back(identity_advice(table));
    if (needs_updates && toggles.whole_rows_asked_for && table.replica_identity != relreplident::kFull) {
      errors_.push_back(
          fmt::format("the parameters ask for whole old rows of {0}, and the server logs only its key. Run ADD "
                      "TRANDATA {0} ALLCOLS.",
                      name_of(table)));
    }
    check_generated_columns(table, needs_updates);
    if (now.version.empty() || (needs_updates && !now.has_updates)) publish(table, needs_updates);
  }

  // A replicat with no origin is known by its write to such a table.
  void plan_other(const ClassRow& table) {
    const Publishing& now = reading_.publishing_of(table.oid);
    const bool is_telling = now.has_identity && tags_.is_telling(table.oid);
    if (!is_telling && !now.version.empty()) withdraw(table);
    const bool can_publish = objects_.owns_publications() && !of_others_.contains(table.oid);
    const bool is_needed = !tags_.lets_sequences_pass() &&
                           (is_checkpoint_table(dictionary_, table) || dictionary_.name_of(table).schema != kOwnSchema);
    if (is_telling && !now.has_updates && (can_publish || is_needed)) publish(table, true);
  }

  std::string identity_advice(const ClassRow& table) const {
    if (table.replica_identity == relreplident::kFull) {
      return fmt::format(
          "table {} has REPLICA IDENTITY FULL and a virtual column, so the server cannot publish its updates. "
          "Give it a key as its identity.",
          name_of(table));
    }
    return fmt::format(
        "table {0} has no replica identity, so the server cannot publish its updates and deletes. Run ADD TRANDATA {0} "
        "after DBLOGIN. If only its inserts are wanted, put IGNOREUPDATES and IGNOREDELETES before its TABLE.",
        name_of(table));
  }

  void check_formula(const GeneratedColumn& generated) {
    const auto owner = other_owners_.find(generated.column.table);
    const bool is_foreign_code = owner != other_owners_.end() && !generated.is_built_in();
    if (!is_foreign_code && !generated.depends_on_session()) return;
    const ClassRow table = dictionary_.find_class(generated.column.table).value();
    const auto is_it = [&](const ColumnDefinition& column) { return column.name == generated.column.name; };
    if (!is_logged_table(table) || relations_.rule_for(table) == nullptr ||
        std::ranges::none_of(relations_.describe(table).definition->columns, is_it))
      return;
    const std::string reason =
        is_foreign_code
            ? fmt::format(
                  "to compute it would run code of role {0} with the extract's rights. Let the extract log in "
                  "as {0}, or leave",
                  display_name(owner->second))
            : "its value goes by the writer's extra_float_digits or bytea_output. Leave";
    errors_.push_back(
        fmt::format("the server does not send the generated column {} of {}, and {} the column out with COLSEXCEPT.",
                    display_name(generated.column.name), name_of(table), reason));
  }

  void check_generated_columns(const ClassRow& table, bool needs_updates) {
    if (reading_.sends_generated || !needs_updates || table.replica_identity == relreplident::kFull) return;
    const std::vector<AttributeRow> columns = dictionary_.columns_of(table.oid);
    for (const DefaultRow& expression : dictionary_.rows_of<DefaultRow>(table.oid)) {
      const auto column_at = [&](std::int16_t number) { return columns.at(static_cast<std::size_t>(number) - 1); };
      if (column_at(expression.column).generated != attgenerated::kStored) continue;
      const std::vector<std::int16_t> inputs = columns_in_tree(expression.expression);
      const auto storage_of = [&](std::int16_t input) {
        return field_of(Catalog::kType, dictionary_.row_in(Catalog::kType, column_at(input).type), "typstorage").bytes;
      };
      const auto may_be_large = [&](std::int16_t input) {
        const bool is_alone = std::ranges::count(inputs, input) == std::ssize(inputs);
        return input > 0 && !is_alone && storage_of(input) != "p" && storage_of(input) != "m";
      };
      const auto is_in = [&](const IndexRow& index) {
        return is_replica_identity(index, table) && std::ranges::count(index.key_columns, expression.column) != 0;
      };
      if (std::ranges::none_of(dictionary_.rows_of<IndexRow>(table.oid), is_in) &&
          std::ranges::none_of(inputs, may_be_large))
        continue;
      plan_.findings.warnings.push_back(
          fmt::format("some changes of {0} will not tell the value of its generated column {1}, and each has the whole "
                      "table copied afresh. Run ADD TRANDATA {0} ALLCOLS to avoid that.",
                      name_of(table), display_name(column_at(expression.column).name)));
      return;
    }
  }

  void withdraw(const ClassRow& table) {
    if (objects_.owns_publications()) plan_.to_withdraw.insert(table.oid);
  }

  void publish(const ClassRow& table, bool with_updates) {
    if (!objects_.owns_publications()) {
      errors_.push_back(fmt::format(
          "publication {0} lacks table {1}, or some of its rows, columns or operations. Have it added whole with ALTER "
          "PUBLICATION {0} ADD TABLE {1}, or leave it out with TABLEEXCLUDE.",
          display_name(objects_.publication()), name_of(table)));
    } else if (of_others_.contains(table.oid)) {
      errors_.push_back(fmt::format(
          "only its owner can publish table {}. GRANT that role to the extract's, have an administrator make a "
          "publication for TRANLOGOPTIONS LOGICAL, PUBLICATION, or leave the table out with TABLEEXCLUDE.",
          name_of(table)));
    } else {
      (with_updates ? plan_.to_publish : plan_.to_publish_inserts).insert(table.oid);
    }
  }

  const Reading& reading_;
  const OwnObjects& objects_;
  const Settings& settings_;
  const Dictionary& dictionary_ = reading_.dictionary;
  const Relations relations_{dictionary_, settings_.extract.tables};
  TagFilter tags_{settings_.extract, dictionary_};
  std::map<Oid, std::string> other_owners_;
  std::set<Oid> of_others_;  // Whose rights our role lacks.
  Alignment plan_;
  std::vector<std::string>& errors_ = plan_.findings.errors;
};

}  // namespace

void create_publications(postgres::Connection& connection, const OwnObjects& objects) {
  for (const std::string& name : objects.publications()) {
    if (!objects.owns_publications() ||
        connection.query("SELECT FROM pg_publication WHERE pubname = $1", {name}).rows() > 0)
      continue;
    connection.execute(fmt::format(
        "CREATE PUBLICATION {} WITH (publish = 'insert, truncate{}'{})", enclose(name, '"'),
        name == objects.publication() ? ", update, delete" : "",
        connection.server_version() >= kFirstWithGeneratedColumns ? ", publish_generated_columns = stored" : ""));
  }
}

void check_publications(postgres::Connection& connection, const OwnObjects& objects, const std::string& group) {
  for (const std::string& name : objects.publications()) {
    const postgres::Result found = connection.query(
        "SELECT pubinsert AND pubtruncate AND NOT pubviaroot FROM pg_publication WHERE pubname = $1", {name});
    if (found.rows() == 0) {
      throw Error{Code::kLogicalSlot, fmt::format("the source has no publication {}", display_name(name)),
                  objects.owns_publications() ? how_to_begin_afresh(group)
                                              : "Correct the name in PUBLICATION, or have an administrator make it."};
    }
    if (found.boolean(0, 0)) continue;
    throw Error{Code::kLogicalSlot,
                fmt::format("publication {} leaves out inserts or truncates, or sends partitions as their parents",
                            display_name(name)),
                "Mend its options publish and publish_via_partition_root with ALTER PUBLICATION."};
  }
}

Alignment plan_alignment(postgres::Connection& connection, const Reading& reading, const OwnObjects& objects,
                         const Settings& settings, bool has_large_objects) {
  return AlignmentPlanner{connection, reading, objects, settings}.plan(has_large_objects);
}

// While a writer from before is still open, some servers go on decoding as if the table had not been added.
void align(postgres::Connection& connection, const Alignment& alignment, const OwnObjects& objects, bool is_decoding) {
  for (const std::string& publication : objects.publications())
    alter_publication(connection, publication, "DROP", alignment.to_withdraw, false);
  alter_publication(connection, objects.publication(), "ADD", alignment.to_publish, is_decoding);
  alter_publication(connection, objects.inserts_publication(), "ADD", alignment.to_publish_inserts, is_decoding);
}

// Writers queue behind this lock. So it lets go soon, and well before the server would look for a deadlock. If we
// freeze while we hold it, the server ends the session.
void begin_without_writers(postgres::Connection& connection, const std::set<Oid>& tables) {
  const std::string names = begin_with_tables(connection, tables);
  if (names.empty()) return;
  outwait_present_writers(connection, tables);
  connection.execute("SET LOCAL statement_timeout = '250ms'; SET LOCAL idle_in_transaction_session_timeout = '2s'");
  connection.execute("LOCK " + names + " IN SHARE MODE");
  connection.execute("SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = '1ms'");
}

}  // namespace redogate::extract::logical
