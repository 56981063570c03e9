// Finds out who wrote a transaction, from what it writes.
#pragma once

#include "common/change/origin.h"
#include "common/mysql/writer_mark.h"
#include "extract/sources/mysql/events/row_reader.h"
#include "extract/sources/tag_rules.h"

namespace redogate::extract::binlog {

class Writers {
 public:
  struct Writer {
    std::optional<mysql::WriterMark> mark{};
    std::optional<std::uint64_t> marking_table{};  // Its number.
    bool is_filtered = false;
  };

  Writers(const ExtractSettings& settings, CharacterSets& sets, bool is_mariadb)
      : settings_{settings}, sets_{sets}, is_mariadb_{is_mariadb} {}

  void take_rows(const Event& event, Writer& writer);  // Or their table map. Throws Malformed.
  bool admit(const Writer& writer) const;
  bool sign(const Writer& writer, Transaction& transaction);  // True if its origins are news.

 private:
  const ExtractSettings& settings_;
  CharacterSets& sets_;
  bool is_mariadb_;
  TagRules rules_{settings_};
  ValueWriter values_{settings_.odd_values};
  RowReader rows_{values_};
  TableMap map_;
  KnownOrigins known_;
};

}  // namespace redogate::extract::binlog
