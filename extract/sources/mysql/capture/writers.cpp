#include "extract/sources/mysql/capture/writers.h"

#include "common/change/row_image.h"

namespace redogate::extract::binlog {

void Writers::take_rows(const Event& event, Writer& writer) {
  if (event.type == EventType::kTableMap) {
    writer.is_filtered |=
        !settings_.filter_tables.empty() && any_matches(settings_.filter_tables, name_in_table_map(event.body));
    writer.marking_table.reset();
    if (event.body.find(mysql::kOriginsColumn) == Bytes::npos) return;
    map_ = read_table_map(event.body, is_mariadb_, sets_);
    if (map_.obstacle.empty() && map_.columns.size() > 1 && map_.columns.back().name == mysql::kOriginsColumn)
      writer.marking_table = table_of_event(event.body);
    return;
  }
  if (writer.marking_table != table_of_event(event.body)) return;
  const RowsEvent rows = read_rows_event(event.type, event.body);
  if (rows.operation == Operation::kDelete) return;
  if (!rows.has_all_columns) throw Malformed{"a replicat has written while binlog_row_image was not FULL"};
  const std::string inflated = rows.is_compressed ? inflate_mariadb(rows.rows) : "";
  ByteReader reader{rows.is_compressed ? inflated : rows.rows};
  rows_.read(map_, rows, reader);
  std::vector<Value> values;
  split_image(rows_.new_image().view(), map_.columns.size(), values);
  writer.mark = {normal_tag(values[values.size() - 2].bytes).value_or(std::string{kUsualTag}),
                 std::string{values.back().bytes}};
}

bool Writers::admit(const Writer& writer) const {
  return !writer.is_filtered && rules_.admit(writer.mark ? writer.mark->tag : "");
}

bool Writers::sign(const Writer& writer, Transaction& transaction) {
  if (!writer.mark) return false;
  transaction.tag = writer.mark->tag;
  try {
    const bool is_news = known_.learn(decode_origins(writer.mark->origins));
    transaction.origins = writer.mark->origins;
    return is_news;
  } catch (const Malformed&) {
    return false;  // Any user can write such a comment.
  }
}

}  // namespace redogate::extract::binlog
