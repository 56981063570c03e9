// INSTANTIATE and WAIT: their words and their answers. The work is in admin/migration.
#include "admin/commands/migration_commands.h"

#include <fmt/core.h>

#include "admin/commands/commands.h"
#include "admin/commands/progress_bar.h"
#include "admin/commands/selection.h"
#include "admin/migration/cutover.h"
#include "admin/migration/first_copy.h"
#include "common/base/text.h"
#include "replicat/targets/kinds.h"

namespace redogate::admin {
namespace {

CopyOptions take_copy_options(params::Scanner& in) {
  CopyOptions options;
  while (!in.at_end()) {
    if (in.accept("TABLE")) {
      options.tables.push_back(in.source_table());
    } else if (in.accept("REPLACE")) {
      options.replaces = true;
    } else if (in.accept("PARALLEL")) {
      options.threads = in.number("PARALLEL", 1, 64);
    } else {
      throw in.unexpected("TABLE, REPLACE or PARALLEL");
    }
  }
  return options;
}

CopyResult copy_with_progress_bar(const Call& call, const Pairing& pair, const CopyOptions& options) {
  ProgressBar bar;
  const auto show = [&](const CopyProgress& progress) { bar.show(progress.share_done, progress.rows, progress.taken); };
  return make_first_copy(pair, options, {.on_warning = call.warner(), .on_progress = show});
}

void list_omissions(Call& call, const std::vector<std::string>& omissions) {
  call.answer.begin_list("omitted");
  for (const std::string& omission : omissions) {
    call.answer.add_value("omitted", omission);
    call.session.user.warn("not created as on the source: " + omission);
  }
}

}  // namespace

Pairing take_pairing(Call& call) {
  if (!call.in.accept("REP")) call.in.expect("REPLICAT");
  const Group reader = take_group(call, GroupKind::kReplicat);
  call.in.expect("FROM");
  if (!call.in.accept("EXT")) call.in.expect("EXTRACT");
  return {call.home(), reader, take_group(call, GroupKind::kExtract)};
}

void instantiate(Call& call) {
  const Pairing pair = take_pairing(call);
  const CopyResult result = copy_with_progress_bar(call, pair, take_copy_options(call.in));
  list_omissions(call, result.omissions);
  if (result.rows_set_aside > 0)
    call.session.user.warn(fmt::format("{} row(s) were set aside; see {} and VIEW GGSEVT", result.rows_set_aside,
                                       load_discard_file(pair).string()));
  call.answer.say(to_string(result) + (result.replicat_runs ? "" : " Start the groups, and the changes since follow."));
  call.answer.set("tables", result.tables)
      .set("rows", result.rows)
      .set("set_aside", result.rows_set_aside)
      .set("seconds", result.taken);
}

void wait_for_target(Call& call) {
  const Pairing pair = take_pairing(call);
  Duration timeout = std::chrono::minutes{10};
  if (call.in.accept("TIMEOUT")) timeout = call.in.duration("TIMEOUT", "1S", "7D");
  call.in.expect_end();
  const Instant began = steady_clock();
  const Lsn position = wait_until_target_is_current(pair, began + timeout);
  call.answer.say(fmt::format("The target has all that the source committed before LSN {}.", to_string(position)));
  call.answer.set("lsn", to_string(position))
      .set("seconds", std::chrono::duration_cast<Duration>(steady_clock() - began));
}

}  // namespace redogate::admin
