// The rows of one table, or the large objects, on their way to another home: messages of many records, each of which
// begins with its kind. The last record tells how the reading ended.
#pragma once

#include "admin/remote/channels.h"
#include "admin/remote/wire.h"

namespace redogate::admin {

struct ReadRequest {
  std::uint32_t table = 0;  // Or kLargeObjectsId.
  std::string condition{};
};

inline auto fields(ReadRequest& all) { return std::tie(all.table, all.condition); }

class RowSender final : public ChangeSink {
 public:
  explicit RowSender(Channel& channel) : channel_{channel} {}

  void begin(const Transaction& /*transaction*/) override {}
  void append(const Change& change, const TablePointer& owner) override;
  void append(const ObjectChange& change) override;
  void commit() override {}
  void finish(const std::optional<Failure>& failure);

 private:
  void send_if_above(std::size_t bytes);

  Channel& channel_;
  WireWriter records_;
};

// Appends one message's records to `sink`. `table` is null for large objects. The last clears `is_reading`.
// Throws Malformed, or the Error that ended the reading.
void receive_rows(Bytes message, const TablePointer& table, ChangeSink& sink, bool& is_reading);

}  // namespace redogate::admin
