// The part of a script that alters what is there, and completes what is new.
#include "common/base/text.h"
#include "common/change/value_text.h"
#include "extract/sources/postgres_wal/ddl/creator.h"
#include "extract/sources/postgres_wal/ddl/named_objects.h"
#include "extract/sources/postgres_wal/ddl/privileges.h"

namespace redogate::extract {
namespace {

using Kind = Object::Kind;

class Alterations {
 public:
  explicit Alterations(Script& script) : script_{script}, dictionary_{script.reader.dictionary()}, creator_{script} {}

  void run() {
    for (const Difference& difference : script_.differences) creator_.provide_uses(difference);
    for_each_survivor([&](const Object& before, const Object& after) { alter_whole(before, after); });
    for_each_survivor([&](const Object&, const Object& after) {
      retype_columns(after);
      change_expressions(after);
    });
    add_columns();
    for (const auto& [difference, column] : temporary_defaults_) {
      current_ = difference;
      add(Script::start(DdlVerb::kAlter, difference->object(),
                        alter(difference->object(), true) + "ALTER " + sql_name(column) + " DROP DEFAULT"));
    }
    for (const Difference& difference : script_.differences) {
      if (!difference.before) creator_.create(difference);
    }
    change_all_access();
    for_each_present([&](const Object& object) { set_nullability(object); });
    for (const Part::Kind kind : {Part::Kind::kDefault, Part::Kind::kIdentity, Part::Kind::kCheck})
      for_each_present([&](const Object& object) { add_parts(object, kind); });
    add_indexes();
    for_each_present([&](const Object& object) { add_ties(object); });
    for_each_present([&](const Object& object) { attach_indexes(object); });
    for (const Part::Kind kind :
         {Part::Kind::kForeignKey, Part::Kind::kTrigger, Part::Kind::kPolicy, Part::Kind::kRule})
      for_each_present([&](const Object& object) { add_parts(object, kind); });
    for (const Difference& difference : script_.differences) {
      if (!difference.before && difference.object().is_identity())
        give_access(script_, difference.object(), difference.is_mapped());
    }
    creator_.write_owed();
  }

 private:
  // Sequences last: one that a table owns has to have that table's owner.
  void change_all_access() {
    for (const bool of_sequences : {false, true}) {
      for (const Difference& difference : script_.differences) {
        if ((difference.object().kind == Kind::kSequence) == of_sequences) change_access(script_, difference);
      }
    }
  }

  // Its definition will bring its columns and its ties. Its parts have definitions of their own.
  bool is_only_owed(const Difference& difference) const {
    return difference.object().is_defined_by_server() && difference.object().parts.empty() &&
           (!difference.before || script_.owed.is_still_missing(difference.object().key));
  }

  template <typename Work>
  void for_each_present(Work work) {
    for (const Difference& difference : script_.differences) {
      current_ = &difference;
      if (difference.after && !is_only_owed(difference)) work(*difference.after);
    }
  }
  template <typename Work>
  void for_each_survivor(Work work) {
    for_each_present([&](const Object& after) {
      if (current_->before && after.has_own_columns()) work(*current_->before, after);
    });
  }

  static Ddl start(const Object& object, const SqlText& rest, const std::vector<std::int16_t>& columns = {}) {
    return Script::start(DdlVerb::kAlter, object, alter(object) + rest, columns);
  }
  void add(const Ddl& ddl) { creator_.add(ddl, current_->is_mapped()); }
  void add_if_present(Ddl ddl) {
    ddl.condition = DdlCondition::kIfPresent;
    add(ddl);
  }
  void report(const Object& object, const std::string& what, const Derived& derived) const {
    creator_.report(start(object, {}), what, derived, current_->is_mapped());
  }

  void alter_whole(const Object& before, const Object& after) {
    if (after.kind == Kind::kEnum) add_labels(before, after);
    if (after.kind == Kind::kSequence && before.definition.sql != after.definition.sql) alter_sequence(before, after);
    if (after.kind == Kind::kDomain) {  // Early: the server refuses new checks once an array or a composite uses it.
      for (const Part::Kind kind : {Part::Kind::kDefault, Part::Kind::kCheck}) add_parts_of(after, kind);
    }
    if (before.not_null != after.not_null) add(start(after, after.not_null ? "SET NOT NULL" : "DROP NOT NULL"));
    if (before.unlogged != after.unlogged) {
      Ddl ddl = start(after, after.unlogged ? "SET UNLOGGED" : "SET LOGGED");
      ddl.was_unlogged = false;  // It is captured on one side of this.
      if (after.unlogged) ddl.effect = DdlEffect::kSetUnlogged;
      add(ddl);
    }
    if (after.kind == Kind::kExtension) alter_extension(before, after);
  }

  // The target's server may have other versions of it.
  void alter_extension(const Object& before, const Object& after) {
    const SqlText head = "ALTER " + reference_to(after, after.name);
    if (before.schema != after.schema) {
      script_.ensure_schema(after.schema, after.mapped);
      add(Script::start(DdlVerb::kAlter, after, head + " SET" + after.definition.sql));
    }
    if (before.version == after.version) return;
    Ddl ddl = Script::start(DdlVerb::kAlter, after, head + " UPDATE TO " + enclose(after.version, '\''));
    ddl.optional = true;
    add(ddl);
  }

  // The server refuses new limits that the target's current value lies outside of, so the sequence is restarted. That
  // is safe only if the source gave it a new file, because then its real value follows in the same transaction.
  void alter_sequence(const Object& before, const Object& after) {
    const bool value_follows = after.needed && before.filenode != after.filenode;
    Ddl ddl = start(after, after.definition.sql + (value_follows ? " RESTART " + std::to_string(after.start) : ""));
    ddl.optional = !after.needed;
    add_if_present(ddl);
  }

  void add_labels(const Object& before, const Object& after) {
    const std::map<Oid, std::string> earlier{before.labels.begin(), before.labels.end()};
    const auto first_old =
        std::ranges::find_if(after.labels, [&](const auto& label) { return earlier.contains(label.first); });
    std::string place = first_old == after.labels.end() ? "" : " BEFORE " + enclose(first_old->second, '\'');
    for (const auto& [id, label] : after.labels) {
      if (!earlier.contains(id)) add(start(after, "ADD VALUE " + enclose(label, '\'') + place));
      place = " AFTER " + enclose(label, '\'');
    }
  }

  // The source's USING is stored nowhere. A cast through text stands in for it, and never runs on a row: a rewritten
  // table has been emptied, and a partitioned table without partitions has no rows.
  bool needs_using(const Object& table) const {
    const std::vector<Oid> tree = dictionary_.tree_of(table.class_id);
    return std::ranges::any_of(tree, [&](Oid member) { return script_.rewritten.contains(member); }) ||
           std::ranges::none_of(
               tree, [&](Oid member) { return dictionary_.find_class(member).value().kind == relkind::kTable; });
  }

  void retype_columns(const Object& object) {
    for (const Paired<Column>& pair : current_->columns) {
      if (!pair.survives()) continue;
      const Column& column = *pair.after;
      if (!is_retyped(pair)) continue;
      const std::string name = sql_name(column.name);
      SqlText rest = (object.is_type() ? "ALTER ATTRIBUTE " : "ALTER ") + name + " TYPE " + column.type;
      if (object.is_type()) {
        rest += " CASCADE";
      } else if (column.generated == 0 && needs_using(object)) {
        rest += " USING " + name + "::pg_catalog.text::" + column.bare_type;
      }
      Ddl ddl = start(object, rest, {column.number});
      if (!ddl.table.columns.empty()) ddl.effect = DdlEffect::kRetypeColumn;
      for (const ColumnDefinition& earlier : current_->before.value().table.columns) {
        if (earlier.number == column.number) ddl.old_name = earlier.type_name;
      }
      ddl.follows_parent = column.inherited;
      add(ddl);
    }
  }

  void change_expressions(const Object& table) {
    for (const Paired<Column>& pair : current_->columns) {
      if (!changes_expression(pair) || pair.after->generated == 0) continue;
      const Column& column = *pair.after;
      if (loses_expression(pair) || !column.generation.ok()) {
        report(table, "the expression of column " + display_name(column.name), column.generation);
        continue;
      }
      Ddl ddl = start(table, "ALTER " + sql_name(column.name) + " SET EXPRESSION AS (" + column.generation.sql + ")");
      ddl.follows_parent = column.inherited;
      add(ddl);
    }
  }

  // In the source's order, which gives a child its own columns and its parent's in the same places.
  void add_columns() {
    std::multimap<std::size_t, std::pair<const Difference*, const Column*>> added;
    for_each_survivor([&](const Object&, const Object& object) {
      for (const Paired<Column>& column : current_->columns) {
        if (!column.is_added()) continue;
        const std::uint64_t key = row_key(object.class_id, static_cast<std::uint16_t>(column.after->number));
        added.insert({script_.changes.first_change(Catalog::kAttribute, key), {current_, column.after}});
      }
    });
    for (const auto& [order, addition] : added) {
      current_ = addition.first;
      add_column(current_->object(), *addition.second);
    }
  }

  // A partitioned table has no rows, so the value is that of a partition which got the column along with it.
  std::optional<std::string> value_of_older_rows(const Object& table, const Column& column) const {
    if (!table.partitioned) return column.missing_value;
    for (const Oid member : dictionary_.referring_to(Catalog::kInherits, table.class_id)) {
      const Difference* partition = script_.find({Catalog::kClass, member});
      if (partition == nullptr || !partition->before) continue;
      const std::vector<Parent>& parents = partition->before->parents;
      const Column* copy = partition->object().column_named(column.name);
      if (copy == nullptr || parents.empty() || parents.front().name.id != table.class_id) continue;
      if (auto value = value_of_older_rows(partition->object(), *copy)) return value;
    }
    return std::nullopt;
  }

  void add_column(const Object& object, const Column& column) {
    if (object.is_type()) return add(start(object, "ADD ATTRIBUTE " + column_declaration(column) + " CASCADE"));
    if (!column.generation.ok() && !column.inherited)
      report(object, "the expression of column " + display_name(column.name), column.generation);
    if (column.generated == attgenerated::kVirtual && !column.generation.ok()) return;
    Ddl ddl = start(object, "ADD COLUMN " + column_declaration(column), {column.number});
    ddl.follows_parent = !column.local;
    if (!ddl.table.columns.empty()) {
      ddl.effect = DdlEffect::kAddColumn;
      ddl.value = value_of_older_rows(object, column);
    }
    // A temporary default gives the existing rows their value. DEFAULT NULL keeps a domain's default out of them.
    const bool fills = column.generated == 0 && (ddl.value || column.is_domain);
    if (fills)
      ddl.statement +=
          " DEFAULT " + (ddl.value ? enclose(value_text(ddl.table.columns.front().type, *ddl.value), '\'') : "NULL");
    add(ddl);
    if (fills) temporary_defaults_.emplace_back(current_, column.name);
  }

  bool starts_not_null(const Object& table, const Paired<Column>& pair) {
    if (current_->before) return pair.before != nullptr && pair.before->not_null;
    if (!table.of_type.empty()) return false;
    if (!creator_.was_created_below_parent(table) || (pair.after->local && !table.is_partition))
      return pair.after->not_null;
    return creator_.inherits_not_null(table, pair.after->name);
  }

  void set_nullability(const Object& table) {
    if (!table.has_own_columns() || (table.kind == Kind::kView && !current_->before)) return;
    for (const Paired<Column>& pair : current_->columns) {
      if (table.is_type() || pair.is_dropped() || starts_not_null(table, pair) == pair.after->not_null) continue;
      const Column& column = *pair.after;
      Ddl ddl = Script::start(DdlVerb::kAlter, table,
                              alter(table, !table.partitioned && !children_agree(table, column)) + "ALTER " +
                                  sql_name(column.name) + (column.not_null ? " SET NOT NULL" : " DROP NOT NULL"),
                              {column.number});
      if (!column.not_null && !ddl.table.columns.empty()) ddl.effect = DdlEffect::kAllowNull;
      add(ddl);
    }
  }

  bool children_agree(const Object& table, const Column& column) const {
    return std::ranges::all_of(dictionary_.tree_of(table.class_id), [&](Oid member) {
      return std::ranges::none_of(dictionary_.columns_of(member), [&](const AttributeRow& copy) {
        return copy.name == column.name && copy.not_null != column.not_null;
      });
    });
  }

  // Partitions first: their parent's index then adopts theirs, and they keep the source's names.
  void add_indexes() {
    for_each_present([&](const Object&) {
      for (const auto& [before, part] : current_->parts) {
        if (before == nullptr && part->has_index() &&
            (!part->inherited || explicit_indexes_.contains(part->parent_index.id)))
          explicit_indexes_.insert(part->index.id);
      }
    });
    for (auto difference = script_.differences.rbegin(); difference != script_.differences.rend(); ++difference) {
      current_ = &*difference;
      if (!difference->after) continue;
      for (const Part::Kind kind : {Part::Kind::kKey, Part::Kind::kIndex}) add_parts(*difference->after, kind);
    }
  }

  // As ALTER INDEX does it. Where the target's server has done so by itself, the statement changes nothing.
  void attach_indexes(const Object& table) {
    for (const auto& [before, part] : current_->parts) {
      if (part == nullptr || part->parent_index.id == 0) continue;
      const bool was_partition = before != nullptr && current_->before.value().is_partition;
      if (was_partition ? before->parent_index.id == part->parent_index.id : !part->parent_is_incomplete) continue;
      Ddl ddl = start(table, {});
      ddl.statement = "ALTER INDEX " + SqlText{part->parent_index} + " ATTACH PARTITION " + part->index;
      ddl.optional = true;
      ddl.phase = DdlPhase::kAfterAllTables;
      add_if_present(std::move(ddl));
    }
  }

  void add_parts(const Object& object, Part::Kind kind) {
    if (!object.is_type()) add_parts_of(object, kind);
  }

  void add_parts_of(const Object& object, Part::Kind kind) {
    for (const auto& [before, part] : current_->parts) {
      if (part == nullptr || part->kind != kind) continue;
      if (before == nullptr) {
        Part added = *part;
        added.inherited &= !added.definition.ok() || !explicit_indexes_.contains(part->index.id);
        creator_.add_part(object, added, current_->is_mapped());
      } else if (before->id != part->id && script_.owed.find(before->key())) {  // The server has remade what is owed.
        script_.owed.owe(part->key(), script_.owed.find(before->key()).value().lacks, object.class_id);
      } else if (const SqlText rest = alteration_of(*before, *part); !rest.empty()) {
        add_if_present(Script::start(DdlVerb::kAlter, object, *part, alter(object) + rest));
      }
    }
  }

  static SqlText alteration_of(const Part& before, const Part& part) {
    const std::string name = sql_name(part.name);
    if (before.kind != part.kind)
      return "ADD CONSTRAINT " + name + " " + part.key_kind + " USING INDEX " + name + part.options;
    if (part.validated && !before.validated) return "VALIDATE CONSTRAINT " + name;
    if (part.kind == Part::Kind::kIdentity && before.source_form != part.source_form)
      return "ALTER " + name + " SET " + part.source_form;
    return {};
  }

  void guard_rows(const Object& table, bool is_on, const std::string& on, const std::string& off) {
    Ddl ddl = start(table, (is_on ? on : off) + " ROW LEVEL SECURITY");
    ddl.is_essential = is_on;
    add(ddl);
  }

  // What ties an object to others, now that they exist: its owner, replica identity, OF type and parents.
  void add_ties(const Object& object) {
    const std::optional<Object>& before = current_->before;
    if (object.owner && !object.is_identity() && !current_->keeps_owner())
      add_if_present(
          start(object, "OWNED BY " + SqlText{object.owner->table} + "." + sql_name(object.owner->column_name)));
    if (object.replica_identity != (before ? before->replica_identity : "DEFAULT")) {
      Ddl ddl = start(object, "REPLICA IDENTITY " + object.replica_identity);
      if (object.replica_identity_is_index) ddl.phase = DdlPhase::kAfterRows;
      add_if_present(std::move(ddl));
    }
    if (before && before->of_type_id != object.of_type_id && !object.of_type.empty())
      add(start(object, "OF " + object.of_type));
    if (object.row_security != (before && before->row_security))
      guard_rows(object, object.row_security, "ENABLE", "DISABLE");
    if (object.forces_row_security != (before && before->forces_row_security))
      guard_rows(object, object.forces_row_security, "FORCE", "NO FORCE");
    if (creator_.was_created_below_parent(object)) return;
    for (const Parent& parent : object.parents) {
      const auto is_same = [&](const Parent& other) { return parent.is_same(other); };
      if (!parent.mapped || (before && std::ranges::any_of(before->parents, is_same))) continue;
      Ddl ddl = start(object, "INHERIT " + SqlText{parent.name});
      if (object.is_partition)
        ddl.statement =
            "ALTER TABLE " + SqlText{parent.name} + " ATTACH PARTITION " + object.name + " " + parent.bound.sql;
      if (!parent.bound.ok()) {
        ddl.statement = {};
        ddl.omitted = "its attachment as a partition, because of " + parent.bound.obstacle;
        ddl.is_essential = true;
      }
      if (before) ddl.effect = DdlEffect::kAttach;  // A new one brings no rows along.
      ddl.to = parent.name;
      ddl.brings_uncaptured_rows = before && !before->mapped;
      add(ddl);
    }
  }

  Script& script_;
  const Dictionary& dictionary_;
  Creator creator_;
  std::vector<std::pair<const Difference*, std::string>> temporary_defaults_;  // Tables and columns.
  std::set<Oid> explicit_indexes_;       // New indexes that need a statement: no parent's index brings them.
  const Difference* current_ = nullptr;  // The object being worked on.
};

}  // namespace

void create_and_alter(Script& script) { Alterations{script}.run(); }

}  // namespace redogate::extract
