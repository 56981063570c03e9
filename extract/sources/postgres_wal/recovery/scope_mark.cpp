#include "extract/sources/postgres_wal/recovery/scope_mark.h"

#include <fmt/core.h>

#include "common/base/sealed.h"
#include "common/base/stored_time.h"

namespace redogate::extract {
namespace {

constexpr SealedFormat kScopeMarkFormat{.magic = "RGSCOPED", .version = 1, .name = "file"};

Path scope_mark_of(const Home& home, const std::string& group) {
  return home.checkpoint_file({GroupKind::kExtract, group}).replace_extension(".scope");
}

std::string describe_scope(const Settings& settings) {
  const ExtractSettings& extract = settings.extract;
  std::string text = fmt::format("{} {} {} {}", extract.tables.trails, extract.excluded_tags.size(),
                                 extract.filter_tables.size(), settings.large_objects != false);
  for (const TableRule& rule : extract.tables.included)
    text += fmt::format("\n{} {}", passes_all_as_it_is(rule), rule.pattern.text());
  for (const TablePattern& pattern : extract.tables.excluded) text += "\nnot " + pattern.text();
  return text;
}

}  // namespace

bool passes_all_as_it_is(const TableRule& rule) {
  const Toggles& toggles = rule.toggles;
  return rule.rows.empty() && rule.columns.names.empty() && toggles.inserts && toggles.updates && toggles.deletes &&
         toggles.truncates && toggles.replicates && toggles.untagged;
}

std::optional<ScopeMark> read_scope_mark(const Home& home, const Settings& settings) {
  std::optional<ScopeMark> mark;
  try {
    read_sealed_file(home.files(), scope_mark_of(home, settings.group), kScopeMarkFormat, "", [&](ByteReader& body) {
      const ScopeMark stored{read_lsn(body), read_time(body, "a time")};
      if (body.read_string("the choice of tables") == describe_scope(settings)) mark = stored;
    });
  } catch (const Error& error) {
    if (error.code() == Code::kNewerFormat || error.code() == Code::kFileAccess) throw;
    return std::nullopt;  // A new one only makes UNDO more careful.
  }
  return mark;
}

void keep_scope_mark(FileSystem& files, const Home& home, const Settings& settings, ScopeMark now, bool skips) {
  if (!skips && read_scope_mark(home, settings)) return;
  ByteBuffer body;
  put_lsn(body, now.since);
  put_time(body, now.since_time);
  body.put_string(describe_scope(settings));
  files.replace_durably(scope_mark_of(home, settings.group), seal(kScopeMarkFormat, body.view()));
}

void remove_scope_mark(const Home& home, const std::string& group) { home.files().remove(scope_mark_of(home, group)); }

}  // namespace redogate::extract
