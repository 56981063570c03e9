#include "replicat/targets/mysql/channel.h"

#include "common/change/tag.h"
#include "replicat/targets/mysql/row_writer.h"

namespace redogate::replicat::mysql {
namespace {

std::uint64_t status_of(Client& client, const std::string& name) {
  return std::strtoull(client.query("SHOW GLOBAL STATUS LIKE " + literal(name)).at(0).at(1).c_str(), nullptr, 10);
}

class MysqlChannel final : public Channel {
 public:
  MysqlChannel(const postgres::Login& login, const TargetOptions& options, const CheckpointRow& checkpoint,
               const Signal& stop)
      : client_{login, options, &stop}, checkpoint_{checkpoint} {}

  bool apply_steps(std::span<const Step> steps) override {
    return succeeds([&] { return rows_.apply_steps(steps); });
  }
  bool commit(Csn from, const Transaction& last, Bytes origins) override {
    return commit_with(checkpoint_.move(from, last, mark_of(client_.options(), origins)));
  }
  bool commit_ahead(AppliedAhead range, Bytes origins) override {
    return commit_with(checkpoint_.note_ahead(range, mark_of(client_.options(), origins)));
  }

  void roll_back() override {
    is_open_ = false;
    client_.execute("ROLLBACK");
  }

  // It takes a privilege to see whose lock is waited for. To give way needlessly does no harm.
  bool holds_up_others() override { return status_of(client_, "Innodb_row_lock_current_waits") > 0; }
  void close() override { client_.connection().interrupt(); }

 private:
  bool commit_with(const std::string& progress) {
    return succeeds([&] {
      if (client_.execute(progress) != 1) return false;
      client_.execute("COMMIT");
      is_open_ = false;
      return true;
    });
  }

  // Whatever went wrong will do so again on the replicat's own connection, which explains it. A deadlock will not.
  bool succeeds(const std::function<bool()>& work) {
    try {
      if (!std::exchange(is_open_, true)) client_.execute(checkpoint_.beginning());
      return work();
    } catch (const Refusal&) {
      return false;
    } catch (const Error& error) {
      if (error.code() != Code::kTargetBusy) throw;
      return false;
    }
  }

  Client client_;
  const CheckpointRow& checkpoint_;
  RowWriter rows_{client_};
  bool is_open_ = false;
};

}  // namespace

std::unique_ptr<Channel> open_mysql_channel(const postgres::Login& login, const TargetOptions& options,
                                            const CheckpointRow& checkpoint, const Signal& stop) {
  return std::make_unique<MysqlChannel>(login, options, checkpoint, stop);
}

// The server does not tell its cores. Its threads for reading are usually set by them.
Capacity capacity_of(Client& client) {
  const std::vector<std::string> found = client
                                             .query(
                                                 "SELECT substring_index(user(), '@', -1) IN ('localhost', "
                                                 "'127.0.0.1', '::1'), @@innodb_read_io_threads, @@max_connections")
                                             .at(0);
  const std::uint64_t most = std::stoull(found[2]);
  return {found[0] == "1", 2 * std::stoull(found[1]), most - std::min(most, status_of(client, "Threads_connected"))};
}

WriterMark mark_of(const TargetOptions& options, Bytes origins) {
  return {options.tag.empty() ? std::string{kUsualTag} : options.tag, std::string{origins}};
}

}  // namespace redogate::replicat::mysql
