#include "admin/remote/row_stream.h"

namespace redogate::admin {
namespace {

enum class RowRecord : std::uint8_t { kRow, kLargeObject, kEnd };

constexpr std::size_t kBytesInRowMessage = 200 * kKiB;

}  // namespace

void RowSender::append(const Change& change, const TablePointer& /*owner*/) {
  records_.put(RowRecord::kRow);
  records_.out.put_string(change.new_image);
  records_.out.put_string(change.tokens);
  send_if_above(kBytesInRowMessage);
}

void RowSender::append(const ObjectChange& change) {
  records_.put(RowRecord::kLargeObject);
  records_.put(change);
  send_if_above(kBytesInRowMessage);
}

void RowSender::finish(const std::optional<Failure>& failure) {
  records_.put(RowRecord::kEnd);
  records_.put(failure);
  send_if_above(0);
}

void RowSender::send_if_above(std::size_t bytes) {
  if (records_.out.size() <= bytes) return;
  channel_.send(records_.out.view());
  records_.out.reset(4 * kMiB);
}

void receive_rows(Bytes message, const TablePointer& table, ChangeSink& sink, bool& is_reading) {
  for (WireReader reader{message}; !reader.in.done();) {
    const auto kind = reader.take<RowRecord>();
    if (kind == RowRecord::kEnd) {
      is_reading = false;
      if (const auto failure = reader.take_last<std::optional<Failure>>()) throw failure->error();
      return;
    }
    if (kind != (table ? RowRecord::kRow : RowRecord::kLargeObject)) throw Malformed{"a record was not asked for"};
    if (table) {
      Change row{.table = table.get(), .new_image = reader.in.read_string("a row")};
      row.tokens = reader.in.read_string("a row's tokens");
      sink.append(row, table);
      continue;
    }
    const auto change = reader.take<ObjectChange>();
    if (!std::holds_alternative<LargeObjectChange>(change)) throw Malformed{"a record was not asked for"};
    sink.append(change);
  }
}

}  // namespace redogate::admin
