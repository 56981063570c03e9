#include "common/daemon/home_owner.h"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "common/base/error.h"

namespace redogate {

void become_owner_if_root(const Home& home) {
  struct stat checkpoints{};
  if (::geteuid() != 0) return;
  // NFS usually lets root see no further than the home itself.
  const bool found = ::stat((home.root() / "dirchk").c_str(), &checkpoints) == 0 ||
                     (errno == EACCES && ::stat(home.root().c_str(), &checkpoints) == 0);
  if (!found || checkpoints.st_uid == 0) return;
  const passwd* owner = ::getpwuid(checkpoints.st_uid);
  const gid_t group = owner != nullptr ? owner->pw_gid : checkpoints.st_gid;
  if (owner != nullptr) ::setenv("HOME", owner->pw_dir, 1);  // For libpq's .pgpass.
  const int grouped = owner != nullptr ? ::initgroups(owner->pw_name, group) : ::setgroups(0, nullptr);
  if (grouped != 0 || ::setgid(group) != 0 || ::setuid(checkpoints.st_uid) != 0) {
    throw_system_error(errno, "become the owner of", home.root().string());
  }
}

}  // namespace redogate
