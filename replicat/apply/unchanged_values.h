// An update leaves an unchanged large value out of the log. Where a MAP needs it, it is taken from the target: from any
// table that the replicat keeps in step with the source's, and that has the column as it is.
#pragma once

#include "replicat/apply/notebook.h"
#include "replicat/apply/outdated_values.h"
#include "replicat/apply/router.h"

namespace redogate::replicat {

class UnchangedValues {
 public:
  UnchangedValues(Target& target, Notebook& notebook) : target_{target}, notebook_{notebook}, outdated_{target} {}

  static bool are_needed(const Change& update, std::vector<Route>& routes, const Circumstances& circumstances);
  // The target must have all earlier changes. The images live until the next call.
  Change fill_in(const Change& update, std::vector<Route>& routes);
  bool found_no_row(const Route& route) const { return std::ranges::count(without_row_, &route) != 0; }
  void forget() { without_row_.clear(); }

  void note_skipped_update(Route& route);  // From now on its rows may be out of date.
  OutdatedValues& outdated() { return outdated_; }

 private:
  bool is_in_step(const Route& route) const;

  Target& target_;
  Notebook& notebook_;
  OutdatedValues outdated_;
  std::vector<const Route*> without_row_;
  ByteBuffer image_;
  ByteBuffer old_image_;
};

}  // namespace redogate::replicat
