#include "admin/migration/definition_differences.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <set>

#include "admin/migration/sides.h"
#include "common/base/text.h"

namespace redogate::admin {
namespace {

using enum Finding::Weight;
using replicat::Aspects;

constexpr int kFirstVersionWithClosedPublic = 15;
constexpr int kFirstVersionWithMaintain = 17;

TableName as_it_is(const ObjectName& object) { return object.name; }

// Some of the text around `place`, on one line.
std::string excerpt_of(std::string_view text, std::size_t place) {
  constexpr std::size_t kBefore = 30;
  constexpr std::size_t kLength = 100;
  std::size_t start = text.size() <= kLength || place < kBefore ? 0 : place - kBefore;
  std::size_t end = std::min(text.size(), start + kLength);
  while (start > 0 && continues_utf8_character(text[start])) --start;
  while (end < text.size() && continues_utf8_character(text[end])) ++end;
  std::string line;
  for (const char c : trim(text.substr(start, end - start))) {
    if (!is_blank(c) || !line.ends_with(' ')) line += is_blank(c) ? ' ' : c;
  }
  return (start > 0 ? "..." : "") + line + (end < text.size() ? "..." : "");
}

std::string contrast(std::string_view wanted, std::string_view found) {
  const auto place = static_cast<std::size_t>(std::ranges::mismatch(wanted, found).in1 - wanted.begin());
  const auto show = [&](std::string_view text) { return text.empty() ? "none" : "[" + excerpt_of(text, place) + "]"; };
  return fmt::format("the target has {}, and the source {}", show(found), show(wanted));
}

// "numeric(10,2)" is numeric, 10 and 2.
struct PrintedType {
  explicit PrintedType(std::string_view text) : name{text} {
    const std::size_t open = text.find('(');
    const std::size_t close = text.find(')');
    if (open == std::string_view::npos || close == std::string_view::npos || close < open) return;
    name.erase(open, close + 1 - open);
    const char* const end = text.data() + close;
    const char* const next = std::from_chars(text.data() + open + 1, end, size.emplace()).ptr;
    if (next != end) std::from_chars(next + 1, end, scale);
  }

  std::string name;
  std::optional<int> size{};
  int scale = 0;
};

std::string aspect_in(const Aspects& aspects, const replicat::Aspect& aspect) {
  const auto found = aspects.find(aspect);
  return found == aspects.end() ? "" : found->second;
}

void compare_aspects(const Aspects& wanted, const Aspects& found, std::vector<std::string>& own_columns,
                     std::vector<Finding>& findings) {
  Aspects all = wanted;
  all.insert(found.begin(), found.end());
  bool has_same_columns = true;
  for (const auto& [aspect, ignored] : all) {
    const std::string ours = aspect_in(wanted, aspect);
    const std::string theirs = aspect_in(found, aspect);
    if (ours == theirs || aspect.name == "order of columns") continue;
    if (aspect.column.empty()) {
      findings.push_back({"", fmt::format("differs in its {}: {}", aspect.name, contrast(ours, theirs))});
      continue;
    }
    const std::string column = display_name(aspect.column);
    const bool is_type = aspect.name == "type";
    if (!wanted.contains({aspect.column, "type"}) || !found.contains({aspect.column, "type"})) {
      if (!is_type) continue;
      has_same_columns = false;
      if (ours.empty()) own_columns.push_back(aspect.column);
      findings.push_back(ours.empty() ? Finding{"", fmt::format("has a column {} of its own", column), kPasses}
                                      : Finding{"", "lacks column " + column});
    } else if (is_type && is_wider_type(ours, theirs)) {
      findings.push_back(
          {"", fmt::format("has column {} as {}, which is wider than {}", column, theirs, ours), kPasses});
    } else {
      findings.push_back(
          {"", fmt::format("differs in the {} of column {}: {}", aspect.name, column, contrast(ours, theirs))});
    }
  }
  if (has_same_columns && aspect_in(wanted, {"", "order of columns"}) != aspect_in(found, {"", "order of columns"}))
    findings.push_back({"", "has its columns in another order", kPasses});
}

// These change neither results nor who may see them.
bool is_harmless_addition(const Definition& object, std::string_view key) {
  constexpr std::array kOfAny{"comment", "statistics", "storage", "compression", "cluster", "populated"};
  const bool is_stored = object.kind == "TABLE" || object.kind == "INDEX" || object.kind == "CONSTRAINT" ||
                         object.kind == "MATERIALIZED VIEW";
  return std::ranges::any_of(kOfAny, [&](const char* start) { return key.starts_with(start); }) ||
         (is_stored && key.starts_with("option "));
}

void compare_properties(const Definition& wanted, const NameMapper& names, const Definition& found,
                        std::vector<Finding>& findings) {
  std::map<std::string, std::pair<std::string, std::string>> both;
  for (const Property& property : wanted.properties) both[property.key].first = property.set.render(names);
  for (const Property& property : found.properties) both[property.key].second = property.set.render(as_it_is);
  for (const auto& [key, texts] : both) {
    const auto& [ours, theirs] = texts;
    if (ours == theirs) continue;
    // Each side has the replica identity that its own capture needs.
    const bool passes = key == "replica identity" || (ours.empty() && is_harmless_addition(found, key));
    findings.push_back({"", fmt::format("differs in {}: {}", key, contrast(ours, theirs)), passes ? kPasses : kFails});
  }
}

// The owner goes by no name, so that another owner is one difference and not many. Who granted a right changes nothing.
using HeldRights = std::map<std::optional<std::string>, std::set<std::string>>;

HeldRights rights_in(const Access& access) {
  HeldRights held;
  for (const Grant& grant : access.grants) {
    const bool is_owner = grant.grantee == access.owner;
    const std::string right = grant.privilege + (grant.column.empty() ? "" : " (" + display_name(grant.column) + ")");
    std::set<std::string>& rights = held[is_owner ? std::nullopt : std::optional{grant.grantee}];
    rights.insert(right);
    if (grant.is_grantable && !is_owner) rights.insert(right + " WITH GRANT OPTION");
  }
  return held;
}

}  // namespace

bool is_wider_type(std::string_view source, std::string_view target) {
  if (source.ends_with("[]") != target.ends_with("[]")) return false;
  if (source.ends_with("[]"))
    return is_wider_type(source.substr(0, source.size() - 2), target.substr(0, target.size() - 2));
  const PrintedType from{source};
  const PrintedType to{target};
  static const std::map<std::string, int> digits_of_integer{{"smallint", 5}, {"integer", 10}, {"bigint", 19}};
  if (const auto digits = digits_of_integer.find(from.name); digits != digits_of_integer.end()) {
    if (digits_of_integer.contains(to.name)) return digits_of_integer.at(to.name) >= digits->second;
    return to.name == "numeric" && (!to.size || (to.scale >= 0 && *to.size - to.scale >= digits->second));
  }
  if (from.name == "real") return to.name == "double precision";
  const auto is_text = [](const PrintedType& type) { return type.name == "text" || type.name == "character varying"; };
  const bool has_limit = from.name == "numeric" || from.name == "bit varying" || from.name.starts_with("time ") ||
                         from.name.starts_with("timestamp ");
  if (!(is_text(from) && is_text(to)) && !(has_limit && from.name == to.name)) return false;
  return !to.size || (from.size && to.scale >= from.scale && *to.size - to.scale >= *from.size - from.scale);
}

std::vector<Finding> DefinitionDifferences::in_definition(const Definition& wanted, const NameMapper& names,
                                                          const Definition& found, const std::string& owner,
                                                          std::vector<std::string>& own_columns) {
  std::vector<Finding> findings;
  const std::string ours = wanted.create.render(names);
  const std::string theirs = found.create.render(as_it_is);
  if (ours != theirs) {
    std::optional<Aspects> meant;
    std::optional<Aspects> made;
    const auto obstacle = obstacle_to([&] {
      meant = inspector_.try_out(wanted, names, owner);
      if (meant) made = inspector_.try_out(found, as_it_is, owner);
    });
    if (meant && made && wanted.kind == "TABLE") {
      compare_aspects(*meant, *made, own_columns, findings);
    } else if (meant && made) {
      const replicat::Aspect whole{"", "definition"};
      if (*meant != *made)
        findings.push_back({"", "differs: " + contrast(aspect_in(*meant, whole), aspect_in(*made, whole))});
    } else {
      findings.push_back(
          {"", fmt::format("differs: {}{}", contrast(ours, theirs),
                           obstacle ? ". The target could not tell whether they mean the same: " + *obstacle : "")});
    }
  }
  compare_properties(wanted, names, found, findings);
  return findings;
}

std::vector<Finding> DefinitionDifferences::in_access(const Definition& wanted, const Definition& found) const {
  std::vector<Finding> findings;
  if (!wanted.access || !found.access) return findings;
  const auto straddles = [&](int version) { return (source_.version < version) != (target_.version < version); };
  // Version 15 gave schema public to the database's owner, and no longer lets everybody create in it.
  const bool is_public_of_another_age =
      wanted.kind == "SCHEMA" && wanted.name.name.schema == "public" && straddles(kFirstVersionWithClosedPublic);
  const std::string& owner = wanted.access->owner;
  const std::string& newer_owner = source_.version > target_.version ? owner : found.access->owner;
  if (owner != found.access->owner && !(is_public_of_another_age && newer_owner == "pg_database_owner"))
    findings.push_back(
        {"", fmt::format("belongs to {}, and not to {}", display_name(found.access->owner), display_name(owner))});

  HeldRights ours = rights_in(*wanted.access);
  HeldRights theirs = rights_in(*found.access);
  for (const auto& [grantee, rights] : theirs) ours[grantee];
  for (auto& [grantee, rights] : ours) {
    std::set<std::string>& held = theirs[grantee];
    if (straddles(kFirstVersionWithMaintain)) {  // It is part of ALL from then on.
      const auto is_maintain = [](const std::string& right) { return right.starts_with("MAINTAIN"); };
      std::erase_if(rights, is_maintain);
      if (!grantee || rights.contains("TRUNCATE")) std::erase_if(held, is_maintain);
    }
    if (is_public_of_another_age && grantee == "" && !held.contains("CREATE") && target_.version > source_.version)
      rights.erase("CREATE");
    std::vector<std::string> lacking;
    std::vector<std::string> more;
    if (grantee != source_.role) std::ranges::set_difference(rights, held, std::back_inserter(lacking));
    if (grantee != target_.role) std::ranges::set_difference(held, rights, std::back_inserter(more));
    const std::string who = !grantee ? "its owner" : grantee->empty() ? "PUBLIC" : display_name(*grantee);
    if (!lacking.empty())
      findings.push_back({"", fmt::format("does not grant {} to {}, as the source's does", join(lacking, ", "), who)});
    if (!more.empty())
      findings.push_back({"", fmt::format("grants {} to {}, which the source's does not", join(more, ", "), who)});
  }
  return findings;
}

}  // namespace redogate::admin
