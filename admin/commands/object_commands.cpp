// What Redogate has made in a group's database.
#include <fmt/core.h>

#include "admin/commands/commands.h"
#include "admin/commands/replicat_target.h"
#include "admin/commands/selection.h"
#include "common/base/text.h"
#include "common/daemon/group_lock.h"
#include "common/daemon/statistics.h"
#include "extract/run/extract_group.h"
#include "replicat/feeds/inventory.h"

namespace redogate::admin {
namespace {

using replicat::OwnObject;

// It may have been deleted already.
Group take_group_with_parameters(Call& call) {
  const std::string name = call.in.group_name();
  return call.home().find_group(name).value_or(Group{call.home().read_settings(name, std::nullopt).kind, name});
}

void show(const std::vector<OwnObject>& objects, std::string_view prefix, Answer& answer) {
  answer.begin_list("objects");
  for (const OwnObject& object : objects) {
    Answer line;
    line.say(printable(fmt::format("{}{} {}: {}{}", prefix, object.kind, object.name, object.purpose,
                                   object.group.empty() ? "" : " (" + object.group + ')')));
    line.set("kind", object.kind).set("name", object.name).set("purpose", object.purpose);
    answer.add("objects", line.set("group", object.group.empty() ? Datum{nullptr} : Datum{object.group}));
  }
  if (objects.empty()) answer.say("Redogate has nothing of its own in that database.");
}

std::vector<OwnObject> objects_on_source(const Home& home, const Group& group) {
  std::vector<OwnObject> objects;
  for (const extract::SourceObject& object : extract::objects_on_source(home, group.name))
    objects.push_back({object.kind, object.name, object.purpose, group.name});
  return objects;
}

}  // namespace

void list_objects(Call& call) {
  const Group group = take_group_with_parameters(call);
  call.in.expect_end();
  if (group.kind == GroupKind::kExtract) return show(objects_on_source(call.home(), group), "", call.answer);
  const ReplicatTarget target{call.home(), group.name};
  const std::vector<OwnObject> own = replicat::list_own_objects(*target);
  show(own, "", call.answer);
  call.answer.begin_list("replicas");
  const Statistics statistics = Statistics::load(call.home(), group.name);
  for (const auto& [pair, counts] : statistics.during(Period::kTotal)) {
    const std::string name = to_string(pair.target);
    if (std::ranges::count(own, name, &OwnObject::name) != 0 || !(*target).tables().has_table(pair.target)) continue;
    call.answer
        .say(printable(
            fmt::format("table {}: a replica of {}. It is yours, whoever created it", name, to_string(pair.source))))
        .add_value("replicas", name);
  }
}

void delete_objects(Call& call) {
  const Group group = take_group_with_parameters(call);
  call.in.expect_end();
  const GroupLock stopped{call.home(), group};
  if (group.kind == GroupKind::kExtract) {
    const auto objects = objects_on_source(call.home(), group);
    if (!objects.empty()) call.confirm("Drop them, so that the source may remove WAL that the extract needs?");
    if (extract::registered_slot(call.home(), group.name))
      extract::unregister_retention(call.home(), ReadySettings{call.home(), group});
    return show(objects, "Removed ", call.answer);
  }
  const ReplicatTarget target{call.home(), group.name};
  call.confirm(fmt::format(
      "Remove the position, change tables, logs and views of {} from its target? It cannot go on afterwards.",
      to_string(group)));
  show(replicat::remove_own_objects(*target, call.warner()), "Removed ", call.answer);
  call.record(fmt::format("The target has nothing of {} left but its replicas.", to_string(group)));
}

void change_ddl_trigger(Call& call, bool is_wanted) {
  const Group group = take_group(call, GroupKind::kExtract);
  call.in.expect_end();
  const ReadySettings ready{call.home(), group};
  const Settings& settings = ready;
  call.record(
      extract::set_ddl_trigger(call.home(), settings, call.session.login.value_or(settings.database.login), is_wanted));
}

}  // namespace redogate::admin
