#include <cstdio>

#include "admin/commands/change_choice.h"
#include "admin/commands/commands.h"
#include "admin/commands/selection.h"
#include "extract/run/extract_group.h"

namespace redogate::admin {

void undo_changes(Call& call) {
  static constexpr auto kOptions = std::to_array<std::string_view>({"XID", "CSN", "FROM", "TO", "TABLE", "PARTIAL"});
  const Group group = take_group(call, GroupKind::kExtract);
  extract::UndoRequest request;
  for (params::Scanner& in = call.in; !in.at_end();) {
    if (in.accept("TABLE")) {
      request.tables.push_back(in.source_table());
    } else if (in.accept("PARTIAL")) {
      request.may_be_partial = true;
    } else if (!take_range_option(in, request.range)) {
      throw in.unknown("option", kOptions);
    }
  }
  if (!request.range.xid && !request.range.from.is_set()) throw mistake("UNDO needs XID, CSN or FROM");
  const Settings settings = call.home().read_settings(group.name, GroupKind::kExtract);
  if (!settings.extract.hosts.empty())
    throw mistake("UNDO needs the extract that reads the source, and this is a pump");
  const auto print = [&](std::string_view sql) {
    call.printed_itself = true;
    if (std::fwrite(sql.data(), 1, sql.size(), stdout) != sql.size())
      throw_system_error(errno, "write to", "standard output");
  };
  extract::write_undo_script(call.home(), settings, request, print, Call::warn_beside_output);
}

}  // namespace redogate::admin
