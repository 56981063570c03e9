// How changes become messages.
#pragma once

#include "common/base/json.h"
#include "common/change/row_image.h"
#include "replicat/targets/interface/target.h"
#include "replicat/targets/kafka/options.h"
#include "replicat/targets/kafka/producer.h"

namespace redogate::replicat::kafka {

// A table's messages, and what a format has worked out for them.
struct Topic : TargetTable {
  Columns key_in_order;  // As the index has it.
  std::string database;
  bool is_of_mysql = false;
  std::string prefix;
  std::string topic;
  std::string boundary_topic;  // For BEGIN and END, if transactions are told.
  bool shares_topic = false;   // With a table that was there first, so its keys must name it.

  std::string name_for(NameTemplate::Word word, const Options& options) const;  // Of a word that is not of a row.
};

struct Event {
  const Topic& table;
  Operation operation;
  const Transaction& transaction;
  TrailPosition position;
  const std::vector<Value>& before;  // Empty if there is no old image.
  const std::vector<Value>& after;   // What the old image knows of unchanged values is filled in.
  bool changes_key;
  Bytes tokens;
  std::uint64_t number = 1;  // Among the changes of its transaction.

  bool is_snapshot() const { return transaction.xid == 0; }
};

// The messages of one change. They are sent only if none was refused.
class Outbox {
 public:
  explicit Outbox(std::size_t largest_bytes) : largest_bytes_{largest_bytes} {}

  void check_size(std::size_t bytes) const;  // Throws Refusal, as add() does.
  void add(Message message);
  std::vector<Message>& messages() { return messages_; }

 private:
  std::size_t largest_bytes_;
  std::vector<Message> messages_;
};

class Format {
 public:
  virtual ~Format() = default;

  virtual std::unique_ptr<Topic> prepare(Topic plain) const = 0;
  virtual void encode(const Event& event, Outbox& out) = 0;  // After a Refusal it is as before.
  virtual void end_transaction(Outbox& out) = 0;
};

std::unique_ptr<Format> debezium_format(const Options& options);
std::unique_ptr<Format> goldengate_format(const Options& options);

std::string legal_topic(std::string name);
std::string base64(Bytes bytes);

}  // namespace redogate::replicat::kafka
