// Reads the parts of CREATE TABLE and ALTER TABLE into a Table. All throw Malformed at what they do not understand.
#pragma once

#include "common/mysql/schema/table.h"
#include "common/mysql/schema/tokens.h"

namespace redogate::mysql {

// The session in which a statement ran.
struct Session {
  Dialect dialect;
  std::string database{};
  bool ignores_case = false;

  TableName table_name(Words& words) const;
};

class TableEditor {
 public:
  TableEditor(Table& table, const Session& session) : table_{table}, session_{session} {}

  void create(Words words);  // From its parenthesis on.
  void alter(Words words);   // What follows its name.
  void create_index(Words words, Index index);
  void drop_index(const std::string& name);

  const std::optional<TableName>& new_name() const { return new_name_; }
  const std::string& harm() const { return harm_; }  // How it has changed rows in a way that no diff shows.

 private:
  void alter_one(Words words);
  void add(Words words);
  void drop(Words words);
  void change_column(Words words, bool has_new_name);
  void alter_column(Words words);
  void rename(Words words);
  void read_options(Words words);
  bool read_constraint(Words words);
  Column read_column(Words& words);
  static bool read_kind(Words& words, Column& column);
  void read_attribute(Words& words, Column& column);
  void place(Column column, Words words, std::optional<std::size_t> at);
  void read_reference(Words& words, ForeignKey key, const std::string& index_name);
  void add_index(Index index);
  std::size_t place_of(const std::string& origin) const;
  void finish();

  Table& table_;
  const Session& session_;
  std::vector<Index> added_indexes_;  // They go by the columns' new names.
  std::vector<std::pair<ForeignKey, std::string>> added_keys_;
  std::optional<TableName> new_name_;
  std::string harm_;
  std::uint64_t key_number_ = 0;  // The server numbers keys with no name on from those before the statement.
};

Table parse_table(const TableName& name, std::string_view create_table, const Session& session);

}  // namespace redogate::mysql
