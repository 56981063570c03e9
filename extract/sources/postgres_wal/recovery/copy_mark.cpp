#include "extract/sources/postgres_wal/recovery/copy_mark.h"

#include <fmt/core.h>

#include "common/base/sealed.h"

namespace redogate::extract {
namespace {

constexpr SealedFormat kCopyMarkFormat{.magic = "RGCOPIED", .version = 1, .name = "file"};

Path copy_mark_of(const Home& home, const std::string& group) {
  return home.checkpoint_file({GroupKind::kExtract, group}).replace_extension(".copied");
}

}  // namespace

void write_copy_mark(const Home& home, const std::string& group, LogPoint snapshot) {
  ByteBuffer body;
  put_csn(body, snapshot);
  home.files().replace_durably(copy_mark_of(home, group), seal(kCopyMarkFormat, body.view()));
}

void check_copy_is_part_of(const TimelineHistory& history, const Home& home, const std::string& group) {
  LogPoint copied;
  if (!read_sealed_file(home.files(), copy_mark_of(home, group), kCopyMarkFormat,
                        "Remove it, and run VERIFY if the source has failed over since the last INSTANTIATE.",
                        [&](ByteReader& body) { copied = read_csn(body); }))
    return;
  const auto end = history.end_of(copied.timeline);
  if (end ? *end >= copied.lsn : copied.timeline > history.current()) return;
  throw Error{Code::kTimeline,
              fmt::format("an initial load or INSTANTIATE copied the tables as of LSN {} on timeline {}, which the new "
                          "primary never reached",
                          to_string(copied.lsn), copied.timeline),
              "Copy them again, as INSTANTIATE does with REPLACE, and start the extract."};
}

void remove_copy_mark(const Home& home, const std::string& group) { home.files().remove(copy_mark_of(home, group)); }

}  // namespace redogate::extract
