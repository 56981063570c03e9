#include "extract/sources/postgres_logical/protocol/collector.h"

#include <fmt/core.h>

#include "common/base/hold_up.h"
#include "common/change/origin.h"

namespace redogate::extract::logical {
namespace {

Xid take_xid(ByteReader& reader) {
  const Xid xid{reader.read_big_endian<std::uint32_t>("an xid")};
  if (xid == Xid::kNone) throw Malformed{"a message has no xid"};
  return xid;
}

}  // namespace

void for_each_message(FileSystem& files, const ChangeQueue& queue, const std::function<void(QueuedMessage)>& take) {
  std::uint64_t done = 0;
  HoldUp hold_up;
  queue.read(files, [&](Bytes some) {
    if (done > 0) {
      hold_up.say(HoldUp::Kind::kAtWork,
                  fmt::format("going through one large transaction, at {} of {} MB", done / kMiB, queue.size() / kMiB));
    }
    done += some.size();
    for (ByteReader reader{some}; !reader.done();)
      take({MessageKind{reader.read<char>("a message's kind")}, reader.read_string("a queued message")});
  });
}

std::optional<Commit> Collector::take(Bytes message) {
  using enum MessageKind;
  ByteReader reader{message};
  const MessageKind kind{reader.read<char>("a message's kind")};
  const bool stands_alone = kind == kBegin || kind == kStreamStart || kind == kStreamCommit || kind == kStreamAbort;
  if (current_ == nullptr && (kind == kNote || kind == kStreamStop)) return std::nullopt;
  // The server may send an empty piece, and later an abort, for changes of its own that belong to no transaction.
  if ((kind == kStreamStart || kind == kStreamAbort) && read_at<std::uint32_t>(message, 1, "an xid") == 0)
    return std::nullopt;
  if (stands_alone != (current_ == nullptr) || kind == (is_in_piece_ ? kCommit : kStreamStop))
    throw Malformed{"a message is out of its place"};
  switch (kind) {
    case kBegin: {
      const Lsn at{reader.read_big_endian<std::uint64_t>("a commit's LSN")};
      reader.skip(sizeof(Timestamp), "a commit's time");
      begin(take_xid(reader), at, false);
      break;
    }
    case kStreamStart: {
      const Xid xid = take_xid(reader);
      if (reader.read<char>("a flag") == 0 && open_.find(xid) == nullptr)
        throw Malformed{"a transaction lacks its first piece"};
      begin(xid, {}, true);
      break;
    }
    case kStreamStop:
      current_ = nullptr;
      is_in_piece_ = false;
      break;
    case kCommit: return commit(std::exchange(current_, nullptr)->xid, reader.rest());
    case kStreamCommit: {
      const Xid xid = take_xid(reader);
      return commit(xid, reader.rest());
    }
    case kStreamAbort: {
      take_xid(reader);
      const Xid aborted = take_xid(reader);
      open_.abort(aborted);
      noted_.erase(aborted);
      break;
    }
    case kOrigin:
      has_piece_with_origin_ |= is_in_piece_;
      noted_[current_->xid].origin_position = Lsn{reader.read_big_endian<std::uint64_t>("an origin's LSN")};
      break;
    default: queue(kind, reader);
  }
  return std::nullopt;
}

// One may be there already, with the rows of a copy.
void Collector::begin(Xid xid, Lsn at, bool is_piece) {
  current_ = open_.find(xid);
  if (current_ == nullptr) current_ = &open_.begin(xid, at, is_piece ? wall_clock() : Timestamp{});
  if (current_->xid != xid) throw Malformed{"a subtransaction begins as a transaction"};
  is_in_piece_ = is_piece;
}

void Collector::queue(MessageKind kind, ByteReader body) {
  OpenTransaction& transaction = *current_;
  if (const Xid writer = is_in_piece_ ? take_xid(body) : transaction.xid; writer != transaction.xid)
    open_.link(transaction, writer);
  switch (kind) {
    using enum MessageKind;
    case kType: return;
    case kNote: {
      const SentNote note = read_note(body.rest());
      if (note.prefix == kOriginsPrefix) noted_[transaction.xid].origins = note.content;
      if (note.prefix == "redogate" && note.content.empty()) noted_[transaction.xid].asks_for_position = true;
      return;
    }
    case kTable:
      on_table_(read_table(body.rest()));
      transaction.changes_catalogs = true;
      break;
    case kInsert:
    case kUpdate:
    case kDelete: {
      const Oid table = table_of_row(body.rest());
      const auto place = std::ranges::lower_bound(transaction.passed_over, table);
      if (place == transaction.passed_over.end() || *place != table) transaction.passed_over.insert(place, table);
      [[fallthrough]];
    }
    case kTruncate: ++transaction.items; break;
    default: throw Malformed{"a message is of an unknown kind"};
  }
  open_.append(transaction, QueuedMessage{kind, body.rest()});
}

Commit Collector::commit(Xid xid, Bytes body) {
  Commit commit;
  if (const auto noted = noted_.extract(xid)) commit = std::move(noted.mapped());
  static_cast<SentCommit&>(commit) = read_commit(body);
  commit.open = open_.find(xid);
  if (commit.open == nullptr || commit.open->xid != xid) throw Malformed{"a transaction commits that has not begun"};
  return commit;
}

void Collector::forget_all() {
  for (OpenTransaction* open : open_.oldest_first()) open_.remove(*open);
  noted_.clear();
  current_ = nullptr;
  is_in_piece_ = has_piece_with_origin_ = false;
}

}  // namespace redogate::extract::logical
