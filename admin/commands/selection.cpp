#include "admin/commands/selection.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"

namespace redogate::admin {
namespace {

Error no_such_group(const Home& home, const std::string& name, std::optional<GroupKind> kind) {
  const std::vector<Group> groups = home.groups();
  std::vector<std::string_view> names;
  for (const Group& group : groups) {
    if (kind.value_or(group.kind) == group.kind) names.push_back(group.name);
  }
  const auto nearest = nearest_word(name, names);
  return {Code::kUnknownGroup,
          fmt::format("{} {} does not exist in {}", kind ? to_string(*kind) : "group", to_upper(name),
                      home.root().string()),
          nearest ? fmt::format("Did you mean {}?", *nearest) : "INFO ALL lists the groups."};
}

// A group may itself be called ext or rep. Then the word is a type only if a group or a wildcard follows it.
std::optional<GroupKind> take_type_word(const Home& home, params::Scanner& in) {
  const std::string word = to_lower(in.peek_keyword());
  const bool extract = word == "extract" || word == "ext";
  if (!extract && word != "replicat" && word != "rep" && word != "er") return std::nullopt;
  if (home.find_group(word)) {
    params::Scanner ahead{in};
    ahead.accept(word);
    if (ahead.at_end()) return std::nullopt;
    const std::string next = to_lower(ahead.word("a group"));
    if (!NamePattern{next}.has_wildcard() && !home.find_group(next)) return std::nullopt;
  }
  in.accept(word);
  if (word == "er") return std::nullopt;
  return extract ? GroupKind::kExtract : GroupKind::kReplicat;
}

}  // namespace

Selection take_groups(Call& call, bool takes_loads) {
  if (call.in.accept("MANAGER") || call.in.accept("MGR")) return {{{GroupKind::kManager, std::string{kManagerName}}}};
  const auto kind = take_type_word(call.home(), call.in);
  const std::string name = to_lower(call.in.word("a group's name, which may have wildcards"));
  const GroupPattern pattern{kind, NamePattern{name}};
  Selection selection{call.home().groups(), pattern.name.has_wildcard()};
  std::erase_if(selection.groups, [&](const Group& group) { return !pattern.matches(group.kind, group.name); });
  if (!selection.groups.empty()) return selection;
  if (selection.by_wildcard)
    throw Error{Code::kUnknownGroup, fmt::format("no group matches {}", name), "INFO ALL lists the groups."};
  if (const auto load = params::normal_group_name(name) && takes_loads ? call.home().find_load(name) : std::nullopt)
    return {{*load}};
  throw no_such_group(call.home(), name, kind);
}

Group take_group(Call& call, GroupKind kind) {
  const std::string name = call.in.group_name();
  const auto group = call.home().find_group(name);
  if (!group || group->kind != kind) throw no_such_group(call.home(), name, kind);
  return *group;
}

TableName take_checkpoint_table(params::Scanner& in, const Globals& globals) {
  const TablePattern named = in.target_table();
  if (named.has_wildcard()) throw mistake("CHECKPOINTTABLE takes no wildcard");
  return named.fill_in({globals.schema, ""});
}

void for_each_group(Call& call, const Selection& selection, const std::function<void(const Group&, Answer&)>& act) {
  call.answer.begin_list("groups");
  for (const Group& group : selection.groups) {
    Answer answer;
    answer.set("program", to_string(group.kind)).set("group", group.name).set("ok", true);
    try {
      act(group, answer);
    } catch (const Error& error) {
      answer.set("ok", false);
      const std::string which = selection.by_wildcard ? to_string(group) + ": " : "";
      call.failures.emplace_back(error.code(), which + std::string{error.cause()}, error.next_step());
    }
    call.answer.add("groups", answer);
  }
}

void refuse_manager(const Selection& selection) {
  if (selection.groups.front().kind == GroupKind::kManager)
    throw mistake("this command is for extracts and replicats, not the manager");
}

Error unknown_option(Call& call, std::initializer_list<std::string_view> known) {
  return call.in.unknown("group or option", known);
}

}  // namespace redogate::admin
