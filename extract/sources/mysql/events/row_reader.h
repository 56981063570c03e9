// Turns the rows of an event into row images, by their table map alone.
#pragma once

#include "extract/sources/mysql/events/table_map.h"
#include "extract/sources/mysql/values/shared_names.h"

namespace redogate::extract::binlog {

class RowReader {
 public:
  explicit RowReader(const ValueWriter& writer) : writer_{writer} {}

  // Reads one change into the two images. Throws Malformed.
  void read(const TableMap& map, const RowsEvent& event, ByteReader& rows);
  Bytes old_image() const { return old_image_.view(); }
  ByteBuffer& new_image() { return new_image_; }

 private:
  void read_image(const TableMap& map, Bytes edited, ByteReader& rows, ByteBuffer& image);
  void read_value(const MappedColumn& column, ByteReader& rows, ByteBuffer& image);
  void read_string(const MappedColumn& column, ByteReader& rows, ByteBuffer& image);
  void read_labels(const MappedColumn& column, ByteReader& rows, ByteBuffer& image);

  const ValueWriter& writer_;
  ByteBuffer old_image_;
  ByteBuffer new_image_;
  std::vector<Bytes> old_json_;
  std::string room_;
};

}  // namespace redogate::extract::binlog
