#include <fmt/core.h>

#include <algorithm>

#include "replicat/targets/postgres/feed_dialects.h"

namespace redogate::replicat {
namespace {

// It calls the functions of feed_functions.cpp, as a subscriber's own job does.
class PostgresSubscriptions final : public SubscriptionDialect {
 public:
  explicit PostgresSubscriptions(Target& target) : sql_{target} {}

  void create(const std::string& name, const std::string& owner,
              const std::vector<SubscribedTable>& parts) const override {
    sql_.run(fmt::format("SELECT redogate.create_subscription({}, {})", literal(name),
                         owner.empty() ? "NULL" : literal(enclose(owner, '"'))));
    for (const SubscribedTable& part : parts) {
      std::vector<std::string> columns = part.columns;
      std::ranges::transform(columns, columns.begin(), literal);
      sql_.run(fmt::format("SELECT redogate.subscribe({}, {}, {}, {})", literal(name),
                           literal(sql_.quoted(sql_.normal(part.change_table))),
                           columns.empty() ? "NULL" : "ARRAY[" + join(columns, ", ") + ']',
                           part.view.empty() ? "NULL" : literal(part.view)));
    }
  }
  void activate(const std::string& name) const override { call("activate_subscription", name); }
  // The function reads the checkpoint itself.
  void extend_window(const std::string& name, Mark /*applied*/) const override { call("extend_window", name); }
  void purge_window(const std::string& name) const override { call("purge_window", name); }
  void drop(const std::string& name) const override { call("drop_subscription", name); }

  bool try_lock(const TableName& change_table) const override {
    return !sql_.ask("SELECT 1 FROM redogate.feed_tables WHERE " + sql_.is(change_table) + " FOR UPDATE SKIP LOCKED")
                .empty();
  }
  std::string microseconds(std::string_view time) const override {
    return fmt::format("(extract(epoch FROM {}) * 1000000)::bigint", time);
  }

 private:
  void call(const char* function, const std::string& name) const {
    sql_.run(fmt::format("SELECT redogate.{}({})", function, literal(name)));
  }

  FeedSql sql_;
};

}  // namespace

std::unique_ptr<SubscriptionDialect> make_subscription_dialect(Target& target) {
  return std::make_unique<PostgresSubscriptions>(target);
}

}  // namespace redogate::replicat
