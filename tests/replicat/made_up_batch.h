// Tables and changes for the tests that need no target.
#pragma once

#include <string>
#include <string_view>

#include "common/change/row_image.h"
#include "replicat/apply/batch.h"

namespace redogate::replicat {

// A row image from one character for each value: "1ab". A - is NULL, a ? a large value that an update left unchanged.
inline std::string spelled_image(std::string_view letters) {
  ByteBuffer image;
  for (const char& letter : letters) {
    Value value = Value::of({&letter, 1});
    if (letter == '-') value = {ValueState::kNull};
    if (letter == '?') value = {ValueState::kUnchanged};
    put_value(image, value);
  }
  return std::string{image.view()};
}

inline std::string spelling_of(Bytes image) {
  std::string letters;
  ImageReader values{image};
  for (Value value = values.next(); value.state != ValueState::kNotCaptured; value = values.next()) {
    if (value.present()) {
      letters += value.bytes;
    } else {
      letters += value.state == ValueState::kNull ? '-' : '?';
    }
  }
  return letters;
}

// Three columns of text, of which the first is the key. The target lets its changes be folded.
class MadeUpTable {
 public:
  MadeUpTable(const std::string& name, std::uint64_t storage) {
    definition.name = {"public", name};
    definition.columns = {{.name = "id", .key = true}, {.name = "a"}, {.name = "b"}};
    route_.source = &definition;
    route_.table = std::make_unique<TargetTable>();
    TargetTable& table = target();
    table.source = &definition;
    table.name = definition.name;
    table.storage = storage;
    table.key = {0};
    table.written = {0, 1, 2};
    table.key_is_unique = true;
    table.unique = {{.id = 1, .columns = {0}}};
    table.reorder_policy = ReorderPolicy::kFold;
  }

  TargetTable& target() { return *route_.table; }

  void insert(Batch& batch, std::string_view row) { add(batch, Operation::kInsert, "", row); }
  void update(Batch& batch, std::string_view row, std::string_view old_key = "") {
    add(batch, Operation::kUpdate, old_key, row);
  }
  void remove(Batch& batch, std::string_view key) { add(batch, Operation::kDelete, key, ""); }

  TableDefinition definition;

 private:
  void add(Batch& batch, Operation operation, std::string_view old_row, std::string_view new_row) {
    batch.add(route_, {operation, &definition, spelled_image(old_row), spelled_image(new_row)}, {});
  }

  Route route_{};
};

}  // namespace redogate::replicat
