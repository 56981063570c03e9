#include "replicat/apply/replicas.h"

#include <algorithm>

namespace redogate::replicat {
namespace {

const std::string kObjectsScope = "objects";
const std::string kReplica = "replica";
const std::string kOwn = "own";

bool is_attachment(const Ddl& ddl) {
  return ddl.object_type == "TRIGGER" || ddl.object_type == "POLICY" || ddl.object_type == "RULE";
}

bool is_view(const Ddl& ddl) { return ddl.object_type == "VIEW" || ddl.object_type == "MATERIALIZED VIEW"; }

// Logged tables are left to Feeders. A respelling names a type, but changes the values of a table.
bool is_on_record(const Ddl& ddl) {
  return ddl.effect != DdlEffect::kRespell && (ddl.object_type != "TABLE" || ddl.was_unlogged);
}

const TableName& earlier_name(const MappedDdl& ddl) {
  return ddl.source.effect == DdlEffect::kMove ? ddl.from : ddl.object;
}

}  // namespace

std::string Replicas::name_of(const MappedDdl& ddl, const TableName& object) const {
  const Inspector& inspector = target_.inspector();
  return ddl.source.object_type + ' ' + to_string(inspector.normal(object)) +
         (is_attachment(ddl.source) ? " on " + to_string(ddl.table) : "");
}

bool Replicas::has_object(const MappedDdl& ddl) const {
  Inspector& inspector = target_.inspector();
  if (is_attachment(ddl.source)) return inspector.has_object(ddl.source.object_type, ddl.object, ddl.table);
  return !is_view(ddl.source) || inspector.relation(ddl.object).has_value();
}

bool Replicas::looks_like_own(const MappedDdl& ddl) const {
  const Ddl& source = ddl.source;
  const bool drops = source.verb == DdlVerb::kDrop;
  if (source.object_type == "TABLE") {
    const auto table = target_.inspector().relation(earlier_name(ddl));
    const bool loses_values = drops || source.effect == DdlEffect::kDropColumn;
    return table &&
           (!table->is_unlogged || (loses_values && !target_.expect_rows().inspector().is_empty(earlier_name(ddl))));
  }
  if (!drops) return false;
  if (is_view(source)) {
    const auto view = target_.inspector().relation(ddl.object);
    return view &&
           (view->definition.empty() || !std::ranges::equal(target_.tables().shape_of(ddl.object).columns,
                                                            source.table.columns, {}, {}, &ColumnDefinition::name));
  }
  // Any other object, such as an index or an empty schema, holds no data or belongs to a replicated table.
  return source.object_type == "FUNCTION" || source.object_type == "FOREIGN TABLE" ||
         (source.object_type == "SEQUENCE" && !source.needed && !source.is_of_table());
}

bool Replicas::is_targets_own(const MappedDdl& ddl, bool was_fed) {
  if (ddl.source.verb == DdlVerb::kCreate || !is_on_record(ddl.source) || was_fed) return false;
  const auto note = notebook_.find(kObjectsScope, name_of(ddl, earlier_name(ddl)));
  return note ? note == kOwn : looks_like_own(ddl);
}

void Replicas::follow(const MappedDdl& ddl) {
  if (ddl.source.verb != DdlVerb::kDrop && ddl.source.effect != DdlEffect::kMove) return;
  const std::string name = name_of(ddl, earlier_name(ddl));
  const auto note = notebook_.find(kObjectsScope, name);
  if (!note) return;
  notebook_.erase(kObjectsScope, name);
  if (ddl.source.effect == DdlEffect::kMove) notebook_.write(kObjectsScope, name_of(ddl, ddl.to), *note);
}

void Replicas::note_applied(const MappedDdl& ddl) {
  if (!is_on_record(ddl.source)) return;
  if (ddl.source.verb == DdlVerb::kCreate) notebook_.write(kObjectsScope, name_of(ddl, ddl.object), kReplica);
  follow(ddl);
}

void Replicas::note_not_applied(const MappedDdl& ddl) {
  if (!is_on_record(ddl.source)) return;
  follow(ddl);
  if (ddl.source.object_type == "TABLE" && ddl.source.effect == DdlEffect::kMove)
    notebook_.write(kObjectsScope, name_of(ddl, ddl.to), kOwn);
  // The rows of a replica depend on these, so they have to follow the source's.
  const std::string& type = ddl.source.object_type;
  if (ddl.source.verb != DdlVerb::kCreate || ddl.source.needed || type == "SCHEMA" || type == "TYPE" ||
      type == "DOMAIN")
    return;
  if (ddl.source.object_type == "TABLE" && ddl.source.effect == DdlEffect::kNone) return;  // Only a part of it.
  if (has_object(ddl) && !notebook_.find(kObjectsScope, name_of(ddl, ddl.object)))
    notebook_.write(kObjectsScope, name_of(ddl, ddl.object), kOwn);
}

}  // namespace redogate::replicat
