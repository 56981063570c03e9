// The rows that a change table or a materialized view log gets for a change: control columns, and then chosen ones.
#pragma once

#include <array>

#include "common/mapping/column_layout.h"

namespace redogate {

class FeedRows {
 public:
  // `mapped` is what the other rules make of the source's table. Throws an Error with the rule's place.
  FeedRows(const MappingRule& rule, const TableDefinition& source, const TableDefinition& mapped);

  const TableDefinition& table() const { return table_; }
  std::size_t control_columns() const { return control_columns_; }
  const std::vector<std::string>& logged_key() const { return logged_key_; }

  // The images are of the mapped table. The inserts live until the next call. Nothing if an old value is not there.
  std::optional<std::span<const Bytes>> rows_for(Operation operation, const Subject& subject, Bytes old_image,
                                                 Bytes new_image);

  // A column of a change table that an update left unchanged, and that the log lacks. NULL would be untrue there.
  std::optional<std::string> lacking_column(Bytes new_image);
  std::optional<std::string> lacking_old_column(Bytes old_image);

 private:
  std::optional<std::string> unchanged_column(Bytes image);
  void choose_columns(const MappingRule& rule);
  bool changes_key(const Subject& subject) const;
  void set_mask(Operation operation, const Subject& subject);
  void add(std::string_view code, std::string_view side, const Subject& subject, const std::vector<Value>& values);

  FeedRule::Kind kind_;
  bool needs_old_values_;
  const TableDefinition mapped_;
  TableDefinition table_;
  std::size_t control_columns_ = 0;
  std::vector<std::size_t> chosen_;  // Places in the mapped table.
  std::vector<std::string> logged_key_;
  std::vector<Value> old_;
  std::vector<Value> new_;
  std::string mask_;  // A bit for each of the source's column numbers.
  std::array<ByteBuffer, 2> buffers_;
  std::vector<Bytes> rows_;
};

}  // namespace redogate
