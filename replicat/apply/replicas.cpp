#include "replicat/apply/replicas.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include "common/base/text.h"
#include "common/change/definition.h"
#include "replicat/targets/interface/object_notes.h"

namespace redogate::replicat {
namespace {

const std::string kOwn = "own";
const std::string kTwin =
    "twin";  // A view that the target had, just as the source then made it. It follows all but a drop.

bool is_attachment(const Ddl& ddl) {
  return ddl.object_type == "TRIGGER" || ddl.object_type == "POLICY" || ddl.object_type == "RULE";
}

bool is_function(const Ddl& ddl) {
  return ddl.object_type == "FUNCTION" || ddl.object_type == "PROCEDURE" || ddl.object_type == "AGGREGATE";
}

bool is_view(const Ddl& ddl) { return ddl.object_type == "VIEW" || ddl.object_type == "MATERIALIZED VIEW"; }

// Logged tables are left to Feeders. A respelling names a type, but changes the values of a table.
bool is_on_record(const Ddl& ddl) {
  return ddl.effect != DdlEffect::kRespell && (ddl.object_type != "TABLE" || ddl.was_unlogged);
}

const TableName& earlier_name(const MappedDdl& ddl) {
  return ddl.source.verb == DdlVerb::kRename ? ddl.from : ddl.object;
}

}  // namespace

std::string Replicas::name_of(const MappedDdl& ddl, const TableName& object) const {
  const Inspector& inspector = target_.inspector();
  if (is_function(ddl.source))
    return "FUNCTION " + to_string(object) + (ddl.source.old_name.empty() ? "" : ' ' + ddl.source.old_name);
  return object_note(ddl.source.object_type, inspector.normal(object),
                     is_attachment(ddl.source) ? ddl.table : TableName{});
}

// A first copy notes all functions of one name together.
std::optional<std::string> Replicas::note_of(const MappedDdl& ddl) const {
  const auto note = notebook_.find(kObjectsScope, name_of(ddl, earlier_name(ddl)));
  return note || !is_function(ddl.source) ? note
                                          : notebook_.find(kObjectsScope, "FUNCTION " + to_string(earlier_name(ddl)));
}

bool Replicas::has_object(const MappedDdl& ddl) const {
  Inspector& inspector = target_.inspector();
  if (is_attachment(ddl.source)) return inspector.has_object(ddl.source.object_type, ddl.object, ddl.table);
  if (is_function(ddl.source)) return !inspector.bodies_of_functions(ddl.object).empty();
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
  // Of a schema that is not captured. Only new code is sure to be wanted, since the extract sends that only if it is
  // used.
  if (is_function(source) && source.needed) return source.effect != DdlEffect::kDefine || source.statement.empty();
  if (!drops) return false;
  if (is_view(source)) {
    const auto view = target_.inspector().relation(ddl.object);
    return view &&
           (view->definition.empty() || !std::ranges::equal(target_.tables().shape_of(ddl.object).columns,
                                                            source.table.columns, {}, {}, &ColumnDefinition::name));
  }
  if (is_function(source)) {
    const std::vector<std::string> bodies = target_.inspector().bodies_of_functions(ddl.object);
    return std::ranges::count(bodies, source.new_name, digest_of_body) == 0;
  }
  // Any other object, such as an index or an empty schema, holds no data or belongs to a replicated table.
  return source.object_type == "FOREIGN TABLE" ||
         (source.object_type == "SEQUENCE" && !source.needed && !source.is_of_table());
}

bool Replicas::is_targets_own(const MappedDdl& ddl, bool was_fed) {
  if (ddl.source.verb == DdlVerb::kCreate || !is_on_record(ddl.source) || was_fed) return false;
  const auto note = note_of(ddl);
  return note ? note == kOwn || (note == kTwin && ddl.source.verb == DdlVerb::kDrop) : looks_like_own(ddl);
}

// What guards or completes a replicated table has to be as the source's.
bool Replicas::may_replace(const MappedDdl& ddl) {
  const Ddl& source = ddl.source;
  if (source.verb != DdlVerb::kCreate || (!is_view(source) && !is_function(source)) || note_of(ddl) == kReplica)
    return true;
  if (is_view(source) && source.condition == DdlCondition::kAlways && has_object(ddl))
    notebook_.write(kObjectsScope, name_of(ddl, ddl.object), kTwin);
  return false;
}

// The notes of what is in a schema, or belongs to a table, have its name in theirs.
void Replicas::follow_contents(const MappedDdl& ddl) {
  const bool is_schema = ddl.source.object_type == "SCHEMA";
  if (ddl.source.effect != DdlEffect::kMove || (!is_schema && ddl.source.from.kind != ObjectName::Kind::kTable)) return;
  const auto mark_of = [&](const TableName& name) {
    return is_schema ? ' ' + display_name(name.schema) + '.' : " on " + to_string(name);
  };
  const std::string from = mark_of(ddl.from);
  for (const auto& [name, note] : notebook_.read(kObjectsScope)) {
    if (is_schema ? name.find(from) == std::string::npos : !name.ends_with(from)) continue;
    notebook_.erase(kObjectsScope, name);
    notebook_.write(kObjectsScope, boost::algorithm::replace_all_copy(name, from, mark_of(ddl.to)), note);
  }
}

void Replicas::follow(const MappedDdl& ddl) {
  if (ddl.source.verb != DdlVerb::kDrop && ddl.source.verb != DdlVerb::kRename) return;
  const auto note = note_of(ddl);
  if (!note) return;
  notebook_.erase(kObjectsScope, name_of(ddl, earlier_name(ddl)));
  if (ddl.source.verb == DdlVerb::kRename) notebook_.write(kObjectsScope, name_of(ddl, ddl.to), *note);
}

void Replicas::note_applied(const MappedDdl& ddl) {
  follow_contents(ddl);
  if (!is_on_record(ddl.source)) return;
  if (ddl.source.verb == DdlVerb::kCreate && !(is_view(ddl.source) && note_of(ddl) == kTwin))
    notebook_.write(kObjectsScope, name_of(ddl, ddl.object), kReplica);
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
  if (type == "TABLE" && ddl.source.effect != DdlEffect::kCreateTable) return;  // Only a part of it.
  // Of other kinds it cannot be told whether the target has one; and one that is only needed was not made just now.
  const bool can_tell = ddl.source.is_of_table() || is_function(ddl.source) || type == "SEQUENCE";
  if (!can_tell || type == "INDEX" || type == "POLICY" || ddl.source.condition == DdlCondition::kIfMissing) return;
  if (has_object(ddl) && note_of(ddl) != kReplica) notebook_.write(kObjectsScope, name_of(ddl, ddl.object), kOwn);
}

}  // namespace redogate::replicat
