// Which table each topic belongs to, for all replicats of a home. Whoever comes first keeps the plain name for good,
// so that no restart can move a table to another topic or give its rows other keys.
#pragma once

#include "common/change/table_definition.h"
#include "common/daemon/home.h"

namespace redogate::replicat::kafka {

class TopicOwners {
 public:
  explicit TopicOwners(const Home& home) : home_{home}, file_{home.root() / "dirchk" / "kafka-topics.db"} {}

  // The topic for the name `wanted`, which is made of the names `parts`. If Kafka could not tell it from one that was
  // made of others, it gets an ending of its own.
  std::string claim_topic(const std::string& wanted, const std::vector<std::string>& parts) const;

  // False if another table was in that topic first, as a template may have it. Equal keys are then different rows.
  bool claim_keys(const std::string& topic, const TableName& table) const;

  // For a topic that is named after the source's database. Throws if another replicat sends the table of another
  // server's database of that name to the same brokers.
  void claim_for_source(const std::string& topic, const std::string& brokers, const std::string& group) const;

 private:
  std::optional<std::uint64_t> source_of(const std::string& group) const;
  bool claim(std::string_view kind, const std::string& name, const std::vector<std::string>& owner) const;

  Home home_;
  Path file_;
};

}  // namespace redogate::replicat::kafka
