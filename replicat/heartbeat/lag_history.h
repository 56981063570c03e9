// The tables of ADD HEARTBEATTABLE, in which the replicats of a target record their lag for SQL to read.
#pragma once

#include <functional>

#include "common/change/heartbeat.h"
#include "replicat/targets/interface/target.h"

namespace redogate::replicat {

// The target must take SQL. A failure is an Error, with Code::kLagHistory unless the connection is lost.
class LagHistory {
 public:
  struct Options {
    std::uint64_t frequency_seconds = 60;  // 0 pauses the history.
    std::uint64_t retention_days = 30;
    std::uint64_t purge_frequency_days = 1;
  };
  struct Entry {
    std::string source_database;
    std::optional<Heartbeat> heartbeat;
    Duration lag;
    Duration highest_lag;  // Since the entry before.
  };
  struct Latest {
    std::string replicat;
    std::string path;
    double lag_seconds;
    double age_seconds;  // Of the entry.
  };

  explicit LagHistory(Target& target) : target_{target}, sql_{target.expect_sql()} {}

  bool exists() const;
  std::vector<OwnObject> objects() const;  // In the order in which they can be dropped.
  void create(const Options& options) const;
  void drop() const;

  std::optional<Options> options() const;  // Nothing if there are no tables.
  void set_options(const Options& options) const;

  void add(const Entry& entry) const;  // Of the target's own replicat.
  void purge(const Options& options) const;
  std::vector<Latest> latest() const;
  std::string removal_of_entries(const std::string& group) const;  // The statements.
  void remove_entries(const std::string& group) const;

 private:
  std::string own(std::string_view name) const;
  std::string options_statements(const Options& options) const;
  std::vector<std::vector<std::string>> ask(const std::string& query) const;
  void transact(const std::string& beginning, const std::function<void()>& work) const;
  void change(const std::string& statements) const;  // For an operator's command.

  Target& target_;
  SqlSession& sql_;
};

}  // namespace redogate::replicat
