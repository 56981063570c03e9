// How rgsci reaches a daemon on another machine, where signals and the control socket cannot: by files in the folder of
// that daemon's run. So no later holder of the lock can get what was meant for an earlier one.
#pragma once

#include <future>
#include <list>

#include "common/daemon/group_lock.h"
#include "common/daemon/requests.h"

namespace redogate {

// The daemon's end. It hands each request on to its own control socket, which must be closed before this object goes.
class Mailbox {
 public:
  Mailbox(Home home, Group group, Path folder)
      : home_{std::move(home)}, group_{std::move(group)}, folder_{std::move(folder)} {}

  void collect();

 private:
  void relay(Path file, const std::string& request) const;

  Home home_;
  Group group_;
  Path folder_;
  std::list<std::future<void>> relays_;
};

// Nothing if no daemon of the group runs elsewhere. Otherwise as send_request().
std::optional<Reply> send_request_by_mail(const Home& home, const Group& group, std::string_view request,
                                          Duration patience);

// Has the holder act as on SIGTERM or SIGKILL. False if it has no mailbox, not yet or no longer.
bool send_signal_by_mail(const Home& home, const std::string& group, const LockHolder& holder, int signal);

Reply read_mailed_reply(FileSystem& files, const Path& file);

}  // namespace redogate
