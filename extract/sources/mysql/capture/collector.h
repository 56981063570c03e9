// Gathers events into transactions, and has the committed ones played.
//
// A server logs a transaction whole, at its commit. Only XA logs its rows when it prepares, and its outcome later under
// another GTID. Until then a restart has to begin before those rows, or from a BR checkpoint that has them.
#pragma once

#include "common/change/start_filter.h"
#include "extract/sources/mysql/capture/player.h"
#include "extract/sources/mysql/capture/writers.h"
#include "extract/transactions/open_transactions.h"

namespace redogate::extract::binlog {

// A place between two transactions, with all that it takes to read on from there.
struct Bookmark {
  GtidSet read;
  Blob catalog;

  Lsn position() const { return {read.count() + 1}; }
};

struct Prepared {
  Xid queue;
  Bookmark before;
};

class Collector {
 public:
  struct Context {
    FileSystem& files;
    OpenTransactions& open;
    Player& player;
    CharacterSets& sets;
    Writers& writers;
    Lsn first_new;  // All before it is in the trails.
    StartFilter filter;
  };

  Collector(const Context& context, Bookmark from);

  const GtidSet& read() const { return mark_.read; }
  Timestamp time() const { return time_; }
  const StartFilter& filter() const { return context_.filter; }
  const std::map<std::string, Prepared>& prepared() const { return prepared_; }
  Bookmark here();
  Bookmark for_restart();

  void restore(const std::string& name, RestoredTransaction transaction, const Bookmark& before);
  // The transaction at that place must have this number. Else the server has another order than the trail.
  void expect(Lsn lsn, std::uint64_t number) { expected_ = {lsn, number}; }
  // A file that is younger than `newest_file_made` must begin where reading has ended, or else the log was made anew.
  void begin_log(bool is_from_files, std::optional<Timestamp> newest_file_made);
  bool has_checked_file() const { return !newest_file_made_; }
  Timestamp file_made() const { return file_made_; }
  void take(Bytes whole_event);              // Throws Malformed.
  std::string describe_transaction() const;  // The one in hand.

 private:
  struct Group {
    GroupStart start;
    bool is_read = false;  // Already.
    bool has_begun = false;
    OpenTransaction* open = nullptr;
    Writers::Writer writer{};
    std::string xa_name{};
    std::vector<std::pair<std::string, Xid>> savepoints{};
    std::vector<std::uint64_t> unwanted{};  // The numbers of such tables.
  };

  void take(const Event& event);
  void take_format(Bytes whole_event);
  void begin_group(const Event& event);
  void check_earlier(const GtidSet& earlier);
  Group& group();
  void take_query(const Event& event);
  void take_savepoint(Words words);
  void take_xa(std::string_view text);
  void take_rows(const Event& event);
  void ensure_queue(Group& in_hand);
  void queue(const Event& event);
  void prepare(const Event& event);
  void end_group(OpenTransaction* committed);
  void play(const OpenTransaction& open);
  void drop_group();
  Xid next_xid();
  bool is_due() const;

  Context context_;
  Bookmark mark_;
  std::uint64_t marked_version_ = 0;
  Timestamp time_{};
  std::optional<Group> group_;
  std::map<std::string, Prepared> prepared_;
  std::pair<Lsn, std::uint64_t> expected_{};
  GtidSet seen_;  // In the log that is being read. It is kept only for MariaDB, whose numbers may go back.
  Dialect dialect_;
  Timestamp file_made_{};
  std::optional<Timestamp> newest_file_made_;  // Until the first file has been checked.
  bool has_checksums_ = false;
  bool is_from_files_ = false;
  std::uint32_t last_xid_ = 0;
};

void check_queued_events(Bytes entries);  // Throws Malformed.

}  // namespace redogate::extract::binlog
