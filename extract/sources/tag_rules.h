// Whether the parameters take a transaction, by who wrote it.
#pragma once

#include <algorithm>

#include "common/change/tag.h"
#include "common/params/settings.h"

namespace redogate::extract {

class TagRules {
 public:
  explicit TagRules(const ExtractSettings& settings)
      : settings_{settings},
        takes_untagged_{any_table(&Toggles::untagged, true)},
        takes_tagged_{any_table(&Toggles::replicates, true)},
        lets_sequences_pass_{settings.excluded_tags.empty() && settings.filter_tables.empty() &&
                             !any_table(&Toggles::replicates, false)} {}

  bool admit(const std::string& tag) const {
    if (tag.empty()) return takes_untagged_;
    const auto is_it = [&](const std::string& excluded) { return excluded == tag || excluded == kAnyTag; };
    return takes_tagged_ && std::ranges::none_of(settings_.excluded_tags, is_it);
  }
  // A sequence's record does not say who moved it, so its values would go back and forth.
  bool let_sequences_pass() const { return lets_sequences_pass_; }

 private:
  bool any_table(bool Toggles::* toggle, bool value) const {
    return std::ranges::any_of(settings_.tables.included,
                               [&](const TableRule& rule) { return rule.toggles.*toggle == value; });
  }

  const ExtractSettings& settings_;
  bool takes_untagged_;
  bool takes_tagged_;
  bool lets_sequences_pass_;
};

}  // namespace redogate::extract
