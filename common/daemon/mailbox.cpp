#include "common/daemon/mailbox.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "common/base/random_id.h"
#include "common/base/sealed.h"
#include "common/daemon/control_socket.h"

namespace redogate {
namespace {

using namespace std::chrono_literals;

constexpr SealedFormat kMailedReplyFormat{.magic = "RGREPLY ", .version = 1, .name = "reply"};
constexpr std::string_view kStopFile = "stop";
constexpr std::string_view kKillFile = "kill";
constexpr Duration kLookForReplyInterval = 20ms;
constexpr Duration kLongestRelay = 48h;  // The sender has its own limit.

// Whole or not at all, and for the owner alone, as the control socket is.
void post_file(FileSystem& files, const Path& file, Bytes content) {
  const Path staged = Path{file} += ".new";
  files.open(staged, OpenMode::kReplaceSecret)->write(0, content);
  files.rename(staged, file);
}

// A listing is never older than the call, while NFS may remember for a minute that a name was missing.
bool is_listed(FileSystem& files, const Path& file) {
  return std::ranges::count(files.list(file.parent_path()), file.filename().string()) != 0;
}

}  // namespace

void Mailbox::collect() {
  relays_.remove_if([](const std::future<void>& relay) { return relay.wait_for(0s) == std::future_status::ready; });
  FileSystem& files = home_.files();
  for (const std::string& name : files.list(folder_)) {
    const Path file = folder_ / name;
    if (name == kKillFile) ::_exit(128 + SIGKILL);  // A container's first process cannot kill itself.
    if (name == kStopFile) {
      files.remove(file);
      ::kill(::getpid(), SIGTERM);
    } else if (file.extension() == ".request") {
      const auto request = files.read_whole(file, kGiB);
      files.remove(file);
      if (request) relays_.push_back(std::async(std::launch::async, &Mailbox::relay, this, file, *request));
    }
  }
}

void Mailbox::relay(Path file, const std::string& request) const {
  Reply reply;
  try {
    reply = send_request(home_, group_, request, kLongestRelay);
  } catch (const Error& refusal) {
    reply = {refusal.code(), refusal.what()};
  }
  ByteBuffer body;
  body.put(reply.failure ? static_cast<std::int32_t>(*reply.failure) : 0);
  body.put_string(reply.text);
  body.put_string(reply.json);
  post_file(home_.files(), file.replace_extension(".reply"), seal(kMailedReplyFormat, body.view()));
}

Reply read_mailed_reply(FileSystem& files, const Path& file) {
  Reply reply{Code::kCommand, "the group has ended before its answer was read"};
  read_sealed_file(files, file, kMailedReplyFormat, "Ask again.", [&](ByteReader& body) {
    const auto code = body.read<std::int32_t>("the outcome");
    reply = {code == 0 ? std::nullopt : std::optional{Code{code}}, std::string{body.read_string("the text")},
             std::string{body.read_string("the JSON")}};
  });
  return reply;
}

std::optional<Reply> send_request_by_mail(const Home& home, const Group& group, std::string_view request,
                                          Duration patience) {
  const auto holder = GroupLock::find_holder(home, group.name);
  if (!holder || holder->is_here) return std::nullopt;
  FileSystem& files = home.files();
  const Path folder = run_folder(home, group.name, holder->run);
  if (!is_listed(files, folder)) return std::nullopt;
  const auto failure = [&](std::string_view what) {
    return Error{Code::kCommand, fmt::format("{}, {}, {}", to_string(group), to_string(*holder), what),
                 fmt::format("See INFO {0} and VIEW REPORT {0}.", group.name)};
  };
  const Path sent = folder / fmt::format("{:016x}.request", random_id());
  const Path answered = Path{sent}.replace_extension(".reply");
  post_file(files, sent, request);
  for (const Instant deadline = steady_clock() + patience; !is_listed(files, answered);) {
    if (GroupLock::find_holder(home, group.name) != holder) throw failure("ended without answering");
    if (steady_clock() > deadline) {
      files.remove(sent);
      throw failure(
          fmt::format("has not answered in {}; it may still carry the request out", format_duration(patience)));
    }
    std::this_thread::sleep_for(kLookForReplyInterval);
  }
  Reply reply = read_mailed_reply(files, answered);
  files.remove(answered);
  if (reply.failure) throw Error{*reply.failure, reply.text, ""};
  return reply;
}

bool send_signal_by_mail(const Home& home, const std::string& group, const LockHolder& holder, int signal) {
  const Path folder = run_folder(home, group, holder.run);
  try {
    home.files().open(folder / (signal == SIGKILL ? kKillFile : kStopFile), OpenMode::kReplaceSecret);
    return true;
  } catch (const Error&) {
    if (is_listed(home.files(), folder)) throw;
    return false;
  }
}

}  // namespace redogate
