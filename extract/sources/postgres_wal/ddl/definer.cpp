#include "extract/sources/postgres_wal/ddl/definer.h"

#include "common/base/text.h"
#include "extract/sources/postgres_wal/ddl/privileges.h"

namespace redogate::extract {
namespace {

constexpr unsigned kLacksCode = OwedRow::kObject | OwedRow::kCode;

// It has the view's columns, and reading it fails with these words.
SqlText unreadable_view(const Object& view, bool is_new) {
  std::vector<SqlText> columns;
  columns.reserve(view.columns.size());
  for (const Column& column : view.columns) columns.push_back("NULL::" + column.type + " AS " + sql_name(column.name));
  return (is_new ? "CREATE VIEW " : "CREATE OR REPLACE VIEW ") + SqlText{view.name} + " AS SELECT " +
         join_sql(columns) +
         " WHERE 'the definition of this view has not arrived yet'::pg_catalog.text::pg_catalog.bool";
}

}  // namespace

const Object* Definer::object_with(ObjectKey key) {
  const auto [entry, is_new] = objects_.try_emplace(key);
  std::optional<Object>& object = entry->second;
  if (is_new) object = script_.reader.read(key);
  return object && !object->of_extension ? &*object : nullptr;
}

std::optional<Definer::Subject> Definer::subject_of(ObjectKey key) {
  const auto [catalog, id] = key;
  std::optional<ObjectKey> whole;
  if (catalog == Catalog::kDefault) {
    whole = {Catalog::kClass, owed_.find(key).value_or(OwedRow{catalog}).table};
  } else if (describe(catalog).two_key_fields) {
    for (const Oid table : dictionary_.referring_to(catalog, id)) {
      whole = table != 0 ? ObjectKey{Catalog::kClass, table}
                         : ObjectKey{Catalog::kType,
                                     ConstraintRow{dictionary_.find_row(catalog, row_key(0, id)).value()}.domain};
    }
  } else if (const auto row = catalog == Catalog::kClass ? dictionary_.find_class(id) : std::nullopt) {
    if (row->kind == relkind::kComposite) return subject_of({Catalog::kType, row->row_type});
    if (const auto table = dictionary_.owner_of_toast_table(id)) return subject_of({Catalog::kClass, *table});
    for (const Oid table : dictionary_.referring_to(Catalog::kIndex, id)) whole = {Catalog::kClass, table};
  }
  const Object* object = object_with(whole.value_or(key));
  if (object == nullptr) return std::nullopt;
  if (!whole) return Subject{key, *object};
  for (const Part& part : object->parts) {
    if (part.key() == key || (part.has_index() && ObjectKey{Catalog::kClass, part.index.id} == key))
      return Subject{part.key(), *object, &part};
  }
  return std::nullopt;
}

Ddl Definer::start(DdlVerb verb, const Subject& subject, SqlText statement) {
  if (subject.part == nullptr) return Script::start(verb, subject.object, std::move(statement));
  Ddl ddl = Script::start(verb, subject.object, *subject.part, std::move(statement));
  ddl.follows_parent = false;
  ddl.is_essential = subject.part->kind == Part::Kind::kPolicy;
  return ddl;
}

bool Definer::is_wanted(const Subject& subject) const {
  const unsigned lacks = owed_.find(subject.key).value_or(OwedRow{subject.key.first}).lacks;
  const bool is_left_out = subject.part != nullptr && subject.part->definition.is_left_out;
  return !subject.object.unused && !is_left_out &&
         script_.filter.admits(start((lacks & OwedRow::kObject) != 0 ? DdlVerb::kCreate : DdlVerb::kAlter, subject),
                               subject.object.mapped);
}

// A function of a schema that is not captured follows its changes, unless only tables that are not captured call it.
bool Definer::may_be_used_by_captured_table(const Subject& subject) {
  const auto answer = owed_.answer_for(subject.key);
  if (!answer) return true;
  if (!answer->objects.contains(subject.key)) return false;
  return std::ranges::any_of(answer->objects.at(subject.key).used_by, [&](Oid user) {
    const auto row = dictionary_.find_class(user);
    return !row || script_.reader.relations().rule_for(*row) != nullptr;
  });
}

bool Definer::reaches_beyond_capture(const Definition& definition) const {
  const auto is_left_out = [&](const ObjectAddress& need) {
    const auto row = need.catalog == describe(Catalog::kClass).oid ? dictionary_.find_class(need.id) : std::nullopt;
    if (!row || (row->kind != relkind::kTable && row->kind != relkind::kPartitionedTable)) return false;
    const TableRule* rule = script_.reader.relations().rule_for(*row);
    const auto column =
        dictionary_.find_row(Catalog::kAttribute, row_key(need.id, static_cast<std::uint16_t>(need.column)));
    return rule == nullptr || (column && !rule->columns.keeps(AttributeRow{*column}.name));
  };
  return std::ranges::any_of(definition.needs, is_left_out) ||
         std::ranges::any_of(definition.needed_columns, is_left_out);
}

void Definer::write_all() {
  std::vector<Subject> subjects;
  std::vector<ObjectKey> keys;
  for (const OwedRow& owed : owed_.all()) {
    const ObjectKey key{owed.catalog, owed.id};
    if (owed.id == 0 && !owed_.is_in_trail()) {
      script_.add({.object_type = "SCHEMA",
                   .object = {"pg_catalog", ""},
                   .omitted = "a change to " + std::string{describe(owed.catalog).name} +
                              ", which the log does not show in full",
                   .needed = true,
                   .is_essential = true},
                  true);
      owed_.settle(key);
    }
    if (owed.id == 0) continue;
    const auto subject = subject_of(key);
    if (subject && subject->key != key) owed_.owe(subject->key, OwedRow::kProperties);
    const bool may_be_used =
        subject && subject->object.kind == Object::Kind::kFunction && (owed.lacks & OwedRow::kObject) == 0;
    const bool is_kept = subject && (may_be_used || is_wanted(*subject));
    if (!is_kept || subject->key != key) owed_.settle(key);
    if (!is_kept) continue;
    subjects.push_back(*subject);
    keys.push_back(subject->key);
  }
  if (owed_.is_in_trail()) return;

  owed_.ask(keys);
  for (const Subject& subject : subjects) {
    if (is_wanted(subject)) {
      write_owed(subject, false);
    } else if (may_be_used_by_captured_table(subject)) {
      write_owed(subject, true);
    } else {
      owed_.settle(subject.key);
    }
  }
  // Last, since a refresh reads other views.
  for (const Subject& subject : subjects) write_refresh(subject);
}

bool Definer::provide(ObjectKey key) {
  const auto owed = owed_.find(key);
  if (owed_.is_in_trail() || (!(owed && (owed->lacks & OwedRow::kObject) != 0) && require_(key))) return true;
  const auto subject = subject_of(key);
  if (!subject) return script_.reader.extension_of(key) == 0 || require_(key);
  const bool is_needed = !subject->object.mapped;
  if (owed && (owed->lacks & kLacksCode) != 0) {
    if (begun_.contains(key)) write_stand_in(*subject, is_needed);  // The two need each other.
    write_owed(*subject, is_needed);
    return (owed_.find(key).value_or(OwedRow{key.first}).lacks & OwedRow::kObject) == 0;
  }
  // It is older. A target may lack it even so: it is in another schema, or was made before such DDL was replicated.
  if (subject->part != nullptr || !begun_.insert(key).second) return true;
  return write(*subject, 0, is_needed) || !is_needed || !owed_.answer_for(key);
}

void Definer::write_owed(const Subject& subject, bool is_needed) {
  const auto owed = owed_.find(subject.key);
  if (!owed || !begun_.insert(subject.key).second) return;
  const auto answer = owed_.answer_for(subject.key);
  const bool is_there = answer && answer->objects.contains(subject.key);
  if (!answer && owed_.no_answer().is_final) {
    const std::string& reason = owed_.no_answer().reason;
    return give_up(subject, is_needed,
                   "only the source can tell" + (reason.empty() ? "" : ", and that failed: " + reason));
  }
  // The server makes some objects along with others, and has no definition for them.
  if (is_there && !answer->definitions.contains(subject.key)) return owed_.settle(subject.key);
  if (write(subject, owed->lacks, is_needed)) {
    const bool refreshes = (owed->lacks & (OwedRow::kContents | OwedRow::kObject)) == OwedRow::kContents;
    return owed_.settle(subject.key, refreshes ? ~unsigned{OwedRow::kContents} : ~0U);
  }
  write_stand_in(subject, is_needed);
}

// With no `lacks`, only for a target that does not have the object.
bool Definer::write(const Subject& subject, unsigned lacks, bool is_needed) {
  const auto answer = owed_.answer_for(subject.key);
  if (!answer || !owed_.fits(*answer, subject.key)) return false;
  Definition definition = owed_.definition_in(*answer, subject.key);
  const bool may_create = lacks == 0 || (lacks & kLacksCode) != 0;
  for (const ObjectAddress& need : definition.needs) {
    const auto key = key_of(need);
    if (may_create && key && *key != subject.key && !provide(*key)) return false;
  }
  // A target may have such a table from elsewhere. If not, what stands in for the object stays.
  const bool replaces_function =
      subject.object.kind == Object::Kind::kFunction && (lacks & kLacksCode) == OwedRow::kCode;
  const bool may_fail =
      !replaces_function && (reaches_beyond_capture(definition) || (!subject.object.mapped && !is_needed));
  if (may_fail && (subject.part != nullptr || (lacks & OwedRow::kObject) == 0)) write_stand_in(subject, is_needed);

  const bool is_new = lacks == 0 || (lacks & OwedRow::kObject) != 0;
  const auto logged = subject.part == nullptr ? access_of(dictionary_, subject.object) : std::nullopt;
  if (is_new && logged) definition.access = logged;
  if (!is_new && (lacks & OwedRow::kAccess) == 0 && subject.object.privileges.is_followed()) definition.access.reset();
  if (is_new && subject.part == nullptr)
    script_.ensure_schema(subject.object.schema, subject.object.mapped || is_needed);

  Ddl ddl = start(is_new ? DdlVerb::kCreate : DdlVerb::kAlter, subject, definition.create);
  ddl.effect = DdlEffect::kDefine;
  ddl.needed |= is_needed;
  ddl.optional = may_fail;
  ddl.condition = DdlCondition::kIfPresent;
  if (is_new || (may_create && (subject.part != nullptr || subject.object.is_type())))
    ddl.condition = lacks == 0 ? DdlCondition::kIfMissing : DdlCondition::kAlways;
  const std::string omitted = definition.omitted;
  ddl.definition = std::make_shared<const Definition>(std::move(definition));
  script_.add(ddl, subject.object.mapped || is_needed);
  if (omitted.empty() || lacks == 0) return true;
  ddl = start(DdlVerb::kAlter, subject);
  ddl.omitted = omitted;
  script_.add(ddl, subject.object.mapped || is_needed);
  return true;
}

void Definer::write_stand_in(const Subject& subject, bool is_needed) {
  const auto owed = owed_.find(subject.key);
  if (!owed || (owed->lacks & kLacksCode) == 0 || (owed->lacks & OwedRow::kStoodIn) != 0) return;
  const Object& object = subject.object;
  const bool mapped = object.mapped || is_needed;
  const bool is_new = (owed->lacks & OwedRow::kObject) != 0;
  const auto add = [&](const SqlText& statement) {
    Ddl ddl = start(is_new ? DdlVerb::kCreate : DdlVerb::kAlter, subject, statement);
    ddl.needed |= is_needed;
    ddl.optional = !mapped;
    ddl.condition = object.kind == Object::Kind::kView && subject.part != nullptr ? DdlCondition::kIfPresent
                                                                                  : DdlCondition::kAlways;
    if (object.kind == Object::Kind::kOpaque) ddl.condition = DdlCondition::kIfMissing;
    script_.add(ddl, mapped);
  };

  if (subject.part != nullptr) {
    if (!subject.part->is_attachment()) return;
    const SqlText which = sql_name(subject.part->name) + " ON " + object.name;
    const SqlText drop = "DROP " + start(DdlVerb::kDrop, subject).object_type + " IF EXISTS " + which;
    if (subject.part->kind == Part::Kind::kPolicy) {
      add(drop + "; CREATE POLICY " + which + (subject.part->is_permissive ? "" : " AS RESTRICTIVE") +
          " USING (false)");
    } else if (!owed_.is_still_missing(subject.key)) {
      add(drop);
    }
    return owed_.owe(subject.key, OwedRow::kStoodIn);
  }
  const bool is_view = object.type == "VIEW";
  if (!is_view && !(object.kind == Object::Kind::kOpaque && is_new && begun_.contains(subject.key))) return;
  for (const ObjectKey& used : object.uses) {
    if (!provide(used)) return;
  }
  script_.ensure_schema(object.schema, mapped);
  add(is_view ? unreadable_view(object, owed_.is_still_missing(subject.key)) : "CREATE TYPE " + SqlText{object.name});
  if (is_new && is_view) give_access(script_, object, mapped);
  owed_.owe(subject.key, OwedRow::kCode | OwedRow::kStoodIn | (is_view ? 0U : unsigned{OwedRow::kAccess}));
  owed_.settle(subject.key, OwedRow::kObject);
}

// At this place in the trail a target's tables have the rows that the source's had.
void Definer::write_refresh(const Subject& subject) {
  const auto owed = owed_.find(subject.key);
  if (!owed || (owed->lacks & (OwedRow::kContents | OwedRow::kObject)) != OwedRow::kContents) return;
  const Bytes row = dictionary_.row_in(Catalog::kClass, subject.key.second);
  const bool is_populated = number_in_field(Catalog::kClass, row, "relispopulated") != 0;
  Ddl ddl = start(DdlVerb::kAlter, subject,
                  "REFRESH MATERIALIZED VIEW " + SqlText{subject.object.name} + (is_populated ? "" : " WITH NO DATA"));
  ddl.optional = true;  // It may read a view that is stood in for. CUTOVER refreshes all again.
  script_.add(ddl, subject.object.mapped);
  owed_.settle(subject.key, OwedRow::kContents);
}

void Definer::give_up(const Subject& subject, bool is_needed, const std::string& why) {
  const unsigned lacks = owed_.find(subject.key).value().lacks;
  if ((lacks & ~unsigned{OwedRow::kUnsure}) == OwedRow::kContents) return;
  owed_.settle(subject.key);
  if (subject.object.kind == Object::Kind::kExtension) return;  // CREATE EXTENSION gives it its comment.
  Ddl ddl = start((lacks & OwedRow::kObject) != 0 ? DdlVerb::kCreate : DdlVerb::kAlter, subject);
  const std::string what = (lacks & kLacksCode) != 0 ? "definition" : "comment, options or privileges";
  ddl.omitted =
      (subject.part != nullptr ? "the " + what + " of " + describe(*subject.part) : "its " + what) + ": " + why;
  ddl.is_essential = true;
  ddl.optional = false;
  ddl.needed |= is_needed;
  script_.add(ddl, subject.object.mapped || is_needed);
}

}  // namespace redogate::extract
