// librdkafka behind RAII. Messages reach each partition in order, and with no gap before one that is acknowledged.
#pragma once

#include "common/base/waiting.h"
#include "replicat/targets/kafka/properties.h"

namespace redogate::replicat::kafka {

struct Message {
  std::string topic;
  std::optional<std::string> key;    // With none it goes to the first partition, and so keeps its order.
  std::optional<std::string> value;  // None is a tombstone.
  std::vector<std::pair<const char*, std::string>> headers{};
};

// Brokers that do not answer throw kConnectionLost. After any Error it is of no further use.
class Producer {
 public:
  Producer(const std::vector<Property>& properties, const Signal* stop);  // It checks them, and connects later.
  ~Producer();

  std::size_t largest_message_bytes() const;
  void reach_brokers();
  void send(const Message& message);  // It waits while the queue is full.
  void await_acknowledgements();
  void serve_events();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace redogate::replicat::kafka
