#include "admin/groups/log_check.h"

#include <fmt/core.h>
#include <unistd.h>

#include "common/base/sealed.h"
#include "common/base/stored_time.h"
#include "common/daemon/ready_settings.h"
#include "extract/run/extract_group.h"

namespace redogate::admin {
namespace {

constexpr SealedFormat kLogCheckFormat{.magic = "RGLOGHLD", .version = 1, .name = "log check"};
constexpr unsigned kLongestCheckSeconds = 30;
constexpr Duration kLongestLagOfKeepingUp = std::chrono::minutes{1};

void put_size(ByteBuffer& out, std::optional<std::uint64_t> bytes) { out.put(bytes.value_or(UINT64_MAX)); }

std::optional<std::uint64_t> read_size(ByteReader& reader) {
  const auto bytes = reader.read<std::uint64_t>("a size");
  return bytes == UINT64_MAX ? std::nullopt : std::optional{bytes};
}

void write_log_check(const Home& home, const std::string& extract, const LogCheck& check) {
  ByteBuffer body;
  put_time(body, check.time);
  body.put_string(check.failure);
  if (check.hold) {
    body.put(check.hold->needed_bytes);
    put_size(body, check.hold->slot_bytes);
    put_size(body, check.hold->margin_bytes);
    body.put(check.hold->is_overdue);
    body.put(check.hold->is_lost);
  }
  home.files().replace(log_check_file(home, extract), seal(kLogCheckFormat, body.view()));
}

std::uint64_t whole_megabytes(std::uint64_t bytes) { return bytes / kMiB; }

}  // namespace

Path log_check_file(const Home& home, const std::string& extract) {
  return home.status_file(extract).replace_extension("hold");
}

std::optional<LogCheck> read_log_check(const Home& home, const std::string& extract) {
  LogCheck check;
  try {
    const bool found =
        read_sealed_file(home.files(), log_check_file(home, extract), kLogCheckFormat, "", [&](ByteReader& body) {
          check = {.time = read_time(body, "a time"), .failure = std::string{body.read_string("a failure")}};
          if (body.done()) return;
          check.hold = extract::LogHold{body.read<std::uint64_t>("a size"), read_size(body), read_size(body),
                                        body.read<std::uint8_t>("a flag") != 0, body.read<std::uint8_t>("a flag") != 0};
        });
    return found ? std::optional{check} : std::nullopt;
  } catch (const Error& error) {
    if (error.code() != Code::kCheckpointDamaged) throw;
    return std::nullopt;  // It is never synced, and is soon written again.
  }
}

void check_log_of(const Home& home, const std::string& extract) {
  ::alarm(kLongestCheckSeconds);
  std::optional<LogCheck> earlier = read_log_check(home, extract);
  LogCheck check = earlier.value_or(LogCheck{wall_clock()});
  if (!earlier) write_log_check(home, extract, check);  // So that its age tells of a source that never answers.
  try {
    check = {wall_clock(), extract::ask_log_hold(home, ReadySettings{home, {GroupKind::kExtract, extract}})};
    if (!check.hold) return home.files().remove(log_check_file(home, extract));
  } catch (const Error& error) {
    check.failure = error.what();
  }
  write_log_check(home, extract, check);
}

// Once half of the room is used. With no slot, an extract that keeps up has left a segment before the server does.
bool is_at_risk(const extract::LogHold& hold, const GroupView& extract) {
  if (hold.is_lost) return true;
  return hold.margin_bytes && *hold.margin_bytes < hold.needed_bytes &&
         (hold.slot_bytes || hold.is_overdue || extract.lag > kLongestLagOfKeepingUp);
}

std::string describe_hold(const extract::LogHold& hold) {
  std::string text = fmt::format("{} MB needed", whole_megabytes(hold.needed_bytes));
  if (hold.slot_bytes) text += fmt::format(", {} MB held by the slot", whole_megabytes(*hold.slot_bytes));
  if (hold.is_lost) return text + ", and some of it is gone from the source";
  if (hold.margin_bytes) text += fmt::format(", safe for {} MB more", whole_megabytes(*hold.margin_bytes));
  return text;
}

}  // namespace redogate::admin
