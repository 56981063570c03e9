// What the open target transaction has done, which counts only once it commits.
#pragma once

#include "replicat/apply/router.h"

namespace redogate::replicat {

class Tally {
 public:
  Counts& of(Route& route) {
    if (!route.has_uncommitted) routes_.push_back(&route);
    route.has_uncommitted = true;
    return route.uncommitted;
  }
  const std::vector<Route*>& routes() const { return routes_; }

  void set_aside() {  // Before routes are forgotten.
    for (Route* route : std::exchange(routes_, {})) {
      aside_.emplace_back(route->committed, std::exchange(route->uncommitted, {}));
      route->has_uncommitted = false;
    }
  }
  void commit() {
    set_aside();
    for (const auto& [committed, counts] : std::exchange(aside_, {})) *committed += counts;
  }
  void forget() {
    set_aside();
    aside_.clear();
  }

 private:
  std::vector<Route*> routes_;
  std::vector<std::pair<Counts*, Counts>> aside_;
};

}  // namespace redogate::replicat
