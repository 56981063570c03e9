// Gathers pgoutput's messages into whole transactions.
//
// The server sends a small transaction at its commit. A large one comes in pieces while it runs, between others. All of
// them wait in queues, which spill. So nothing is written before its commit has come, and a lost connection only has
// to forget them.
#pragma once

#include <functional>
#include <map>

#include "extract/sources/postgres_logical/protocol/messages.h"
#include "extract/transactions/open_transactions.h"

namespace redogate::extract::logical {

struct QueuedMessage {
  MessageKind kind;
  Bytes body;

  std::size_t encoded_size() const { return 1 + string_size(body); }
};

inline void store_entry(char* to, const QueuedMessage& message) {
  *to = static_cast<char>(message.kind);
  store_string(to + 1, message.body);
}

void for_each_message(FileSystem& files, const ChangeQueue& queue, const std::function<void(QueuedMessage)>& take);

// In `open`, `passed_over` has every table with a row, and `changes_catalogs` says that a table was described.
struct Commit : SentCommit {
  OpenTransaction* open = nullptr;
  std::optional<Lsn> origin_position{};
  std::string origins{};
  bool asks_for_position = false;  // It is the empty one by which a command waits for the extract.
};

class Collector {
 public:
  // `on_table` hears of each at once, before its transaction has ended.
  Collector(OpenTransactions& open, std::function<void(const SentTable&)> on_table)
      : open_{open}, on_table_{std::move(on_table)} {}

  // Gives a transaction once it has committed. The caller removes it from the open ones. Throws Malformed.
  std::optional<Commit> take(Bytes message);
  // A piece does not tell its transaction's tag, so one that has a tag has to be fetched again as a whole.
  bool has_piece_with_origin() const { return has_piece_with_origin_; }
  void forget_all();

 private:
  void begin(Xid xid, Lsn at, bool is_piece);
  void queue(MessageKind kind, ByteReader body);
  Commit commit(Xid xid, Bytes body);

  OpenTransactions& open_;
  std::function<void(const SentTable&)> on_table_;
  OpenTransaction* current_ = nullptr;
  bool is_in_piece_ = false;
  bool has_piece_with_origin_ = false;
  std::map<Xid, Commit> noted_;  // Of the few that have more than rows.
};

}  // namespace redogate::extract::logical
