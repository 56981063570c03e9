// What the checkpoint keeps for a MySQL source.
#pragma once

#include "extract/sources/mysql/capture/collector.h"
#include "extract/sources/source.h"

namespace redogate::extract::binlog {

struct MysqlState {
  SourceLabel label;
  Lsn began{};
  Collations collations{};

  Bookmark restart{};
  Lsn position{};
  Timestamp time{};
  std::string server{};          // The one that it was last read from.
  Timestamp newest_file_made{};  // By that server's clock. No file that was read is younger.
  std::string file{};

  LogPlace place_of(Lsn lsn) const;
};

SourceState encode_state(const MysqlState& state);
MysqlState decode_state(const SourceState& stored);
// These and the rest throw Malformed.
void read_fixed_part(ByteReader& reader, MysqlState& state);
void read_changing_part(ByteReader& reader, MysqlState& state);

// What a BR checkpoint has beside the catalog and the prepared transactions' rows.
struct Progress {
  GtidSet read;
  std::map<Xid, std::string> names;
};

Blob encode_progress(const Progress& progress);
Progress read_progress(ByteReader& reader);

}  // namespace redogate::extract::binlog
