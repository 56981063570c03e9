// Tells ADVISE who holds a running replicat up, through a connection of its own.
#pragma once

#include <optional>
#include <string>

namespace redogate::replicat {

class LockWatch {
 public:
  virtual ~LockWatch() = default;

  virtual std::optional<std::string> blocker() = 0;  // Whose lock the replicat waits for at this moment, in words.
};

}  // namespace redogate::replicat
