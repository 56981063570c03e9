// Finds the primary among the hosts of a connection string.
//
// libpq takes the first host that claims to be one, and so does an old primary that has come back. But each promotion
// begins a higher timeline. So all hosts are asked, and the primary with the highest is taken, unless a standby is on
// a higher one still. A primary that is set to read-only, or is on a lower timeline than was seen before, may have been
// replaced: it is taken only if every host answers. Timelines begin anew with pg_upgrade, so a later version comes
// first.
#pragma once

#include <future>
#include <optional>

#include "common/base/clock.h"
#include "common/postgres/connection.h"

namespace redogate::postgres {

// A login for each host, which takes a server of any kind. None if there is only one host.
std::vector<Login> each_host_of(const Login& login);
// For more connections to the very server that `connection`, made with `login`, is to.
Login login_for_same_server(const Login& login, const Connection& connection);

// With one host, or a target_session_attrs that asks for a standby, libpq chooses. While there is no primary, the Error
// has Code::kConnectionLost. `known_timeline` is one that the cluster has reached.
Connection connect_to_primary(const Login& login, std::string_view application, const Signal* stop = nullptr,
                              std::uint32_t known_timeline = 0);

struct Generation {
  int major_version = 0;
  std::uint32_t timeline = 0;

  friend auto operator<=>(const Generation&, const Generation&) = default;
};
// Of the host that this process has last chosen for `login`. Before the first choice, `otherwise` counts as that.
Generation generation_seen(const Login& login, Generation otherwise);

struct ServerRole {
  bool is_standby = false;
  bool is_read_only = false;   // By the server's own configuration.
  std::uint32_t timeline = 0;  // A standby may be further.
  std::string started{};
  int major_version = 0;
};
ServerRole ask_role(Connection& connection);

// An old primary may stay up, so that no connection to it is lost. This asks the hosts now and then, in the background.
class PrimaryWatch {
 public:
  PrimaryWatch(Login login, std::string_view application, const Connection& watched);

  void check();  // Throws an Error with Code::kConnectionLost once another host has taken over.

 private:
  Login login_;
  std::string application_;
  std::string watched_;
  bool is_needed_;
  Instant next_look_;
  std::future<std::optional<std::string>> successor_;
};

}  // namespace redogate::postgres
