// The transactions that a server has logged, or that the extract has read.
//
// Their number is the LSN of the latest. It rises by itself, needs no state to be worked out, and is the same on every
// server that has them, so a snapshot can be placed and a failover followed. For MariaDB it is the sum of the domains'
// sequence numbers.
#pragma once

#include <map>

#include "common/base/byte_reader.h"

namespace redogate::extract::binlog {

struct Gtid {
  std::string source;  // MySQL's UUID as 16 bytes, and then any tag. MariaDB's domain, in digits.
  std::uint64_t number = 0;
  std::uint32_t server = 0;  // Only MariaDB's has one.
};

class GtidSet {
 public:
  GtidSet() = default;
  explicit GtidSet(bool is_mariadb) : is_mariadb_{is_mariadb} {}
  // These three throw Malformed.
  static GtidSet parse(std::string_view text, bool is_mariadb);
  static GtidSet of_mysql_event(Bytes body);  // What was logged before its file.
  static GtidSet of_mariadb_event(Bytes body);

  bool is_mariadb() const { return is_mariadb_; }
  std::uint64_t count() const { return count_; }
  bool contains(const Gtid& gtid) const;
  bool contains(const GtidSet& other) const;
  void add(const Gtid& gtid);

  std::string text() const;  // As its server writes it.
  std::string text_of(const Gtid& gtid) const;
  std::string for_mysql_dump() const;

 private:
  struct Source {
    std::map<std::uint64_t, std::uint64_t> ranges;  // From the first number to the last.
    std::uint32_t server = 0;
  };

  void add(Source& source, std::uint64_t first, std::uint64_t last);
  bool contains(const std::string& source, std::uint64_t first, std::uint64_t last) const;

  bool is_mariadb_ = false;
  std::map<std::string, Source> sources_;
  std::uint64_t count_ = 0;
};

inline constexpr std::size_t kUuidBytes = 16;

// MySQL's newer integers. The low one bits of the first byte say how many more bytes follow.
std::uint64_t read_serialized(ByteReader& reader);

}  // namespace redogate::extract::binlog
