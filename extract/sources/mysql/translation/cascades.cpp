#include "extract/sources/mysql/translation/cascades.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"
#include "extract/sources/mysql/translation/statements.h"

namespace redogate::extract::binlog {
namespace {

constexpr int kDeepestCascade = 15;  // The server's own limit.
constexpr std::size_t kMostCascadeSteps = 300;

bool has_action(const ForeignKey& key) {
  return key.on_delete != ForeignKey::Action::kNone || key.on_update != ForeignKey::Action::kNone;
}

SqlText listed_values(const ForeignKey& key, const std::vector<Cascades::Constants>& rows) {
  Names tuples;
  for (const Cascades::Constants& row : rows) {
    Names values;
    for (const std::string& column : key.parent_columns) {
      const auto value = row.find(to_lower(column));
      if (value == row.end()) throw Malformed{"a foreign key refers to a column that its parent lacks"};
      values.push_back(value->second);
    }
    tuples.push_back('(' + join(values, ", ") + ')');
  }
  return '(' + join(tuples, ", ") + ')';
}

}  // namespace

struct Cascades::Walk {
  std::vector<Ddl> records;
  std::string obstacle;  // On the way to here.
  int depth = 0;
  std::size_t steps = 0;
  std::set<TableName> lost;
};

std::string obstacle_to_cascade(const Reference& reference, const Scope& scope) {
  const auto& [child, key] = reference;
  const std::string title = fmt::format("foreign key {} of {}", display_name(key->name), to_string(child->name));
  if (!scope.is_mirrored(child->name)) return title + " acts on a table that is not captured as it is";
  for (const std::string& name : key->columns) {
    const Column* const column = child->column(name);
    if (column == nullptr || !scope.keeps(child->name, name)) return title + " has a column that is left out";
    if (column->type.is_text()) return title + " compares text by a collation";
  }
  return "";
}

Cascades::Cascades(const Scope& scope) : scope_{scope} {
  std::vector<const Table*> children;
  for (const auto& [name, table] : scope.catalog().tables) {
    for (const ForeignKey& key : table.foreign_keys) {
      if (has_action(key)) references_[key.parent].push_back({&table, &key});
    }
    if (!table.foreign_keys.empty() && scope.captures(name)) children.push_back(&table);
  }
  while (!children.empty()) {
    const Table* const child = children.back();
    children.pop_back();
    for (const ForeignKey& key : child->foreign_keys) {
      const Table* const parent = scope.catalog().find(key.parent);
      if (has_action(key) && reaching_.insert(key.parent).second && parent != nullptr) children.push_back(parent);
    }
  }
}

std::vector<TableName> Cascades::captured_with(const TableName& parent) const {
  std::vector<TableName> tables{parent};
  for (std::size_t next = 0; next < tables.size(); ++next) {
    if (!reaching_.contains(tables[next])) continue;
    for (const Reference& reference : references_.at(tables[next])) {
      if (std::ranges::count(tables, reference.child->name) == 0) tables.push_back(reference.child->name);
    }
  }
  std::erase_if(tables, [&](const TableName& table) { return !scope_.captures(table); });
  return tables;
}

Names Cascades::referred_columns(const TableName& parent) const {
  Names names;
  for (const Reference& reference : references_.at(parent))
    std::ranges::transform(reference.key->parent_columns, std::back_inserter(names), to_lower);
  return names;
}

std::vector<Ddl> Cascades::of_deletes(const TableName& parent, const std::vector<Constants>& rows) const {
  Walk walk;
  follow(parent, [&](const ForeignKey& key) { return listed_values(key, rows); }, nullptr, walk);
  return std::move(walk.records);
}

std::vector<Ddl> Cascades::of_update(const TableName& parent, const Constants& row, const Constants& changed) const {
  Walk walk;
  follow(parent, [&](const ForeignKey& key) { return listed_values(key, {row}); }, &changed, walk);
  return std::move(walk.records);
}

// `changed` has the new values of an update, and is null for a delete.
void Cascades::follow(const TableName& parent, const Choice& choice, const Constants* changed, Walk& walk) const {
  if (!reaching_.contains(parent) || walk.depth == kDeepestCascade) return;
  for (const Reference& reference : references_.at(parent)) {
    const ForeignKey& key = *reference.key;
    const ForeignKey::Action action = changed != nullptr ? key.on_update : key.on_delete;
    Constants assigned;
    bool is_touched = changed == nullptr;
    for (std::size_t place = 0; place < key.columns.size(); ++place) {
      const bool has_changed = changed != nullptr && changed->contains(to_lower(key.parent_columns.at(place)));
      is_touched |= has_changed;
      if (action == ForeignKey::Action::kSetNull) {
        assigned[to_lower(key.columns[place])] = "NULL";
      } else if (has_changed) {
        assigned[to_lower(key.columns[place])] = changed->at(to_lower(key.parent_columns[place]));
      }
    }
    if (action != ForeignKey::Action::kNone && is_touched)
      act_on_child(reference, choice(key), assigned.empty() ? nullptr : &assigned, walk);
  }
}

void Cascades::act_on_child(const Reference& reference, const SqlText& values, const Constants* changed,
                            Walk& walk) const {
  const Table& child = *reference.child;
  const std::string earlier_obstacle = walk.obstacle;
  if (walk.obstacle.empty()) walk.obstacle = obstacle_to_cascade(reference, scope_);
  if (++walk.steps > kMostCascadeSteps) walk.obstacle = "its foreign keys form too many cycles";
  const SqlText where = " WHERE " + sql_list(reference.key->columns) + " IN " + values;
  const auto through_child = [&](const ForeignKey& key) {
    Names columns = key.parent_columns;
    for (std::string& name : columns)
      name = enclose(child.column(name) != nullptr ? child.column(name)->name : name, '"');
    // In two steps, since MySQL does not read a table directly in the statement that changes it.
    return "(SELECT * FROM (SELECT DISTINCT " + join(columns, ", ") + " FROM " + sql_name_of(child.name) + where +
           ") AS parents)";
  };
  const bool is_known_as_lost = !walk.obstacle.empty() && !walk.lost.insert(child.name).second;
  ++walk.depth;
  if (!is_known_as_lost || walk.steps <= kMostCascadeSteps) follow(child.name, through_child, changed, walk);
  --walk.depth;
  const std::string obstacle = std::exchange(walk.obstacle, earlier_obstacle);
  if (!scope_.captures(child.name) || is_known_as_lost) return;
  Ddl& ddl = walk.records.emplace_back(record_of_loss(child.name, obstacle + ", and the log lacks what it has done"));
  if (!obstacle.empty()) return;
  ddl.omitted.clear();
  ddl.effect = DdlEffect::kCascade;
  Names assignments;
  for (const auto& [column, value] : changed != nullptr ? *changed : Constants{})
    assignments.push_back(enclose(child.column(column)->name, '"') + " = " + value);
  ddl.statement = changed == nullptr ? "DELETE FROM " + sql_name_of(child.name) + where
                                     : "UPDATE " + sql_name_of(child.name) + " SET " + join(assignments, ", ") + where;
}

}  // namespace redogate::extract::binlog
