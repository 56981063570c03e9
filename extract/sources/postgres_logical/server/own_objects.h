// dirchk/GROUP.logical: the names of what the group has on the source. It is written before any of that is made.
#pragma once

#include "common/daemon/home.h"

namespace redogate::extract::logical {

struct OwnObjects {
  std::string stem;  // With a random part, since groups of one name in several homes may share a source.
  std::string given_slot{};
  std::string given_publication{};
  bool has_trigger = false;

  std::string slot() const { return given_slot.empty() ? "redogate_" + stem : given_slot; }
  bool owns_publications() const { return given_publication.empty(); }
  std::string publication() const { return owns_publications() ? "redogate_" + stem : given_publication; }
  // The server refuses no update of a table that is only in this one.
  std::string inserts_publication() const { return owns_publications() ? publication() + "_inserts" : publication(); }
  std::vector<std::string> publications() const;
  std::string trigger_schema() const;
};

OwnObjects new_own_objects(const Settings& settings);
std::optional<OwnObjects> read_own_objects(const Home& home, const std::string& group);
OwnObjects expect_own_objects(const Home& home, const Settings& settings);  // Throws unless they fit the parameters.
void write_own_objects(const Home& home, const std::string& group, const OwnObjects& objects);
void forget_own_objects(const Home& home, const std::string& group);

std::string how_to_begin_afresh(const std::string& group);

}  // namespace redogate::extract::logical
