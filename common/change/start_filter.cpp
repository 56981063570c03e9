#include "common/change/start_filter.h"

#include "common/base/stored_time.h"

namespace redogate {

std::string to_string(const StartFilter& filter) {
  return filter.first_time != Timestamp{} ? "all that commits before " + format_local_time(filter.first_time)
                                          : "all with a CSN below " + to_string(filter.first_lsn);
}

void put(ByteBuffer& out, const StartFilter& filter) {
  put_lsn(out, filter.first_lsn);
  put_time(out, filter.first_time);
}

StartFilter read_start_filter(ByteReader& reader) {
  return {read_lsn(reader, "the first LSN"), read_time(reader, "the first time")};
}

}  // namespace redogate
