// Asks the server why it does not answer a connection, and makes that known as a HoldUp for as long as it lives.
#pragma once

#include <optional>

#include "common/base/hold_up.h"
#include "common/postgres/side_connection.h"

namespace redogate::postgres {

inline constexpr std::string_view kLockNotAvailable = "55P03";

class WaitWatch {
 public:
  struct Lock {
    std::string text;                    // What it is on, and who holds it.
    std::vector<std::string> holders{};  // Their transactions. None if they are not known.
    bool is_held_by_vacuum = false;
  };

  explicit WaitWatch(const Connection& watched);

  // About once a second. Returns a reason if no answer will ever come, which TCP cannot show behind a proxy.
  std::optional<std::string> look();
  void note_lock_timeout();  // The wait for the lock is not over, though the statement is.
  const Lock& last_lock() const { return lock_; }

 private:
  void connect();
  Result ask(const char* question);
  void look_at_lock();

  const Connection& watched_;
  std::optional<SideConnection> side_;
  Instant next_connection_{};
  HoldUp hold_up_;
  Lock lock_;
  bool was_gone_ = false;
  std::string idle_mark_;  // It changes whenever the session gets something from us.
  Instant idle_since_{};
};

// Who keeps even readers from tables of this database, those in `likeliest` first. Empty if that cannot be told.
std::string describe_exclusive_locks(Connection& connection, const std::vector<std::uint32_t>& likeliest);

}  // namespace redogate::postgres
