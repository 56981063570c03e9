#include "admin/migration/differences.h"

#include <fmt/core.h>

#include "common/base/text.h"

namespace redogate::admin {
namespace {

constexpr std::size_t kLongestValue = 60;

// Conditions on the counts of one key.
constexpr std::string_view kOnlyOnTarget = "max(n) < 0";
constexpr std::string_view kOnlyOnSource = "min(n) > 0";
constexpr std::string_view kOnBothSides = "min(n) < 0 AND max(n) > 0";

std::string shortened(const std::string& value) {
  std::size_t cut = std::min(value.size(), kLongestValue);
  while (cut > 0 && continues_utf8_character(value[cut])) --cut;
  return printable(cut == value.size() ? value : value.substr(0, cut) + "...");
}

std::vector<std::string> qualified(std::vector<std::string> columns, std::string_view table) {
  for (std::string& name : columns) name.insert(0, std::string{table} + '.');
  return columns;
}

std::string bare(const std::string& quoted) {
  const std::string inner = quoted.substr(1, quoted.size() - 2);
  return printable(inner.find('"') == std::string::npos ? display_name(inner) : quoted);
}

}  // namespace

// Each row counts 1 on one side and -1 on the other, so that equal ones cancel out, however many there are.
Differences::Differences(replicat::SqlSession& target, const TablePair& pair, const ScratchTable& expected,
                         std::string condition)
    : target_{target},
      pair_{pair},
      expected_{expected.name()},
      condition_{std::move(condition)},
      dialect_{target.dialect()},
      shapes_{expected.shapes()},
      name_{"redogate_differences"} {
  take_unmapped_values_from_target();
  if (!pair.constant_key.empty())
    condition_ += fmt::format(" AND ({0}) IN (SELECT {0} FROM {1})", join(pair.constant_key, ", "), expected_);
  name_ =
      target_.create_tally(name_, *pair.target,
                           fmt::format("SELECT k, v, sum(n) FROM (SELECT {0} k, {1} v, 1 n FROM {2} UNION ALL "
                                       "SELECT {0}, {1}, -1 FROM {3} WHERE {4}) sides GROUP BY k, v HAVING sum(n) <> 0",
                                       key_text(""), dialect_.row_text(exact(pair.columns, "")), expected_,
                                       pair.target->sql_name, condition_));
}

std::vector<std::string> Differences::exact(std::vector<std::string> columns, const std::string& alias) const {
  const std::string start = alias.empty() ? "" : alias + '.';
  for (std::string& name : columns) name = pair_.target->exact_text(start, name);
  return columns;
}

// Where the rules give a row no value for a column, any will do.
void Differences::take_unmapped_values_from_target() {
  for (std::size_t shape = 0; shape < shapes_.size(); ++shape) {
    std::vector<std::string> gaps;
    for (const std::string& name : pair_.columns) {
      if (std::ranges::count(shapes_[shape], name) != 0) continue;
      if (std::ranges::count(pair_.key, name) != 0)
        throw Error{Code::kVerify, fmt::format("some rows get no value for {}, and have no key without it", name), ""};
      gaps.push_back(name);
    }
    take_from_target(gaps, fmt::format("e.{} = '{}'", ScratchTable::kShapeColumn, shape));
  }
}

void Differences::take_from_target(const std::vector<std::string>& columns, const std::string& condition) {
  if (columns.empty()) return;
  read(fmt::format("{} WHERE {} AND {}", dialect_.update_from({expected_, "e"}, columns, {pair_.target->sql_name, "t"}),
                   same_key(), condition));
}

std::string Differences::same_key() const {
  return dialect_.same_key(qualified(pair_.key, "t"), qualified(pair_.key, "e"));
}

std::uint64_t Differences::count() const {
  return std::stoull(
      target_.query(fmt::format("SELECT count(*) FROM (SELECT DISTINCT k FROM {}) each_key", name_)).front().front());
}

std::uint64_t Differences::excuse(const ScratchTable& keys) {
  const std::uint64_t before = count();
  target_.execute(fmt::format("DELETE FROM {} WHERE k IN (SELECT {} FROM {})", name_, key_text(""), keys.name()));
  return before - count();
}

std::string Differences::describe(const std::vector<std::string>& names, const std::string& text) const {
  std::vector<std::string> parts = dialect_.values_in_row_text(text);
  parts.resize(names.size());
  for (std::size_t index = 0; index < names.size(); ++index)
    parts[index] = bare(names[index]) + " = " + shortened(parts[index]);
  return join(parts, ", ");
}

std::vector<Difference> Differences::first() const {
  std::vector<Difference> all;
  for (const auto& row : target_.query(fmt::format("SELECT k, max(CASE WHEN n > 0 THEN v END), max(CASE WHEN n < 0 "
                                                   "THEN v END), max(abs(n)) FROM {} "
                                                   "GROUP BY k ORDER BY length(k), k LIMIT {}",
                                                   name_, kMostShown))) {
    Difference& difference = all.emplace_back(describe(pair_.key, row[0]), "different");
    if (row[1].empty() || row[2].empty()) {
      difference.kind = row[1].empty() ? "extra" : "missing";
      if (row[3] != "1") difference.details = row[3] + " times";
      continue;
    }
    const std::vector<std::string> wanted = dialect_.values_in_row_text(row[1]);
    const std::vector<std::string> found = dialect_.values_in_row_text(row[2]);
    std::vector<std::string> columns;
    for (std::size_t index = 0; index < std::min({pair_.columns.size(), wanted.size(), found.size()}); ++index) {
      if (wanted[index] != found[index])
        columns.push_back(fmt::format("{} is {}, not {}", bare(pair_.columns[index]), shortened(found[index]),
                                      shortened(wanted[index])));
    }
    difference.details = join(columns, "; ");
  }
  return all;
}

std::string Differences::is_among(const std::string& table, std::string_view having) const {
  return fmt::format("{} IN (SELECT k FROM {} GROUP BY k HAVING {})", key_text(table), name_, having);
}

void Differences::repair() {
  const std::string& table = pair_.target->sql_name;
  write(fmt::format("DELETE FROM {} WHERE {} AND {}", table, condition_,
                    is_among("", pair_.key_is_unique ? kOnlyOnTarget : "true")));
  if (pair_.key_is_unique && !update_in_place()) replace_rows();
  for (std::size_t shape = 0; shape < shapes_.size(); ++shape) {
    std::vector<std::string> names = shapes_[shape];
    std::erase_if(names, [&](const std::string& name) { return std::ranges::count(pair_.written, name) == 0; });
    insert_rows(names, fmt::format("{} = '{}' AND {}", ScratchTable::kShapeColumn, shape,
                                   is_among("", pair_.key_is_unique ? kOnlyOnSource : "true")));
  }
}

// False if rows are left that no UPDATE can mend: by an identity column, or unique values that have changed places.
bool Differences::update_in_place() {
  std::vector<std::string> assigned;
  std::vector<std::string> fixed;
  for (const std::string& name : pair_.written) {
    if (std::ranges::count(pair_.key, name) != 0 || std::ranges::count(pair_.columns, name) == 0) continue;
    (std::ranges::count(pair_.fixed, name) != 0 ? fixed : assigned).push_back(name);
  }
  const std::string& table = pair_.target->sql_name;
  const std::string fits = fmt::format("{} AND {} = {}", same_key(), dialect_.row_text(exact(fixed, "t")),
                                       dialect_.row_text(exact(fixed, "e")));
  if (!assigned.empty()) {
    target_.execute("SAVEPOINT in_place");
    try {
      write(fmt::format("{} WHERE {} AND {}", dialect_.update_from({table, "t"}, assigned, {expected_, "e"}), fits,
                        is_among("e", kOnBothSides)));
      target_.execute("RELEASE SAVEPOINT in_place");
    } catch (const replicat::Refusal& refusal) {
      const bool collides = refusal.sqlstate() == "23505" || refusal.sqlstate() == "23P01";
      // A delete would set off the triggers that fire, and cascades.
      if (!collides || pair_.target->reorder_policy == replicat::ReorderPolicy::kKeepAllOrder) throw;
      target_.execute("ROLLBACK TO in_place; RELEASE SAVEPOINT in_place");
      return false;
    }
  }
  if (fixed.empty()) return true;
  read(fmt::format("DELETE FROM {0} WHERE k IN (SELECT {1} FROM {2} AS t, {3} AS e WHERE {4})", name_, key_text("e"),
                   table, expected_, fits));
  return false;
}

void Differences::replace_rows() {
  take_from_target(pair_.kept, is_among("e", kOnBothSides));
  write(fmt::format("DELETE FROM {} WHERE {} AND {}", pair_.target->sql_name, condition_, is_among("", kOnBothSides)));
  std::vector<std::string> names = pair_.kept;
  std::ranges::copy_if(pair_.written, std::back_inserter(names),
                       [&](const std::string& name) { return std::ranges::count(pair_.kept, name) == 0; });
  insert_rows(names, is_among("", kOnBothSides));
}

void Differences::insert_rows(const std::vector<std::string>& columns, const std::string& condition) {
  write(fmt::format("{} SELECT {} FROM {} WHERE {}", dialect_.insert_into(pair_.target->sql_name, columns),
                    join(columns, ", "), expected_, condition));
}

}  // namespace redogate::admin
