// What rgsci and the manager do to a replicat from outside, without knowing what its files hold.
#pragma once

#include <functional>

#include "common/change/start_filter.h"
#include "common/daemon/home.h"

namespace redogate::replicat {

void add_replicat(const Home& home, const std::string& group, const std::string& trail,
                  const TableName& checkpoint_table, const StartFilter& filter);
// Also removes its checkpoint row from the target, or else says why not. It works on a damaged group too.
void delete_replicat(const Home& home, const std::string& group, const std::function<void(const std::string&)>& warn);
void set_start_filter(const Home& home, const std::string& group, const StartFilter& filter);

struct ReplicatFacts {
  std::string trail;
  TableName checkpoint_table;
  Csn csn;  // These three are of the last transaction that is durable on the target.
  Timestamp commit_time;
  TrailPosition position;
  Timestamp written;
  StartFilter filter;
  std::uint32_t first_file_needed;
};

ReplicatFacts inspect_replicat(const Home& home, const std::string& group);

}  // namespace redogate::replicat
