// What rgsci does to a replicat that is not running, without knowing what its files hold.
#pragma once

#include <functional>

#include "common/change/position.h"
#include "common/daemon/home.h"

namespace redogate::replicat {

void add_replicat(const Home& home, const std::string& group, const std::string& trail);
// Also removes its checkpoint row from the target, or else says why not. It works on a damaged group too.
void delete_replicat(const Home& home, const std::string& group, const std::function<void(const std::string&)>& warn);

struct ReplicatFacts {
  std::string trail;
  Csn csn;  // These three are of the last transaction that is durable on the target.
  Timestamp commit_time;
  TrailPosition position;
  Timestamp written;
};

ReplicatFacts inspect_replicat(const Home& home, const std::string& group);

}  // namespace redogate::replicat
