// What it takes to read a stored value of a type: a tree, since types nest.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/change/table_definition.h"
#include "extract/sources/postgres_wal/datum/scalar_text.h"
#include "extract/sources/postgres_wal/datum/transcoder.h"
#include "extract/sources/postgres_wal/datum/tuple.h"
#include "extract/sources/postgres_wal/wal/ids.h"

namespace redogate::extract {

struct StoredType;
using StoredTypePointer = std::shared_ptr<const StoredType>;

using NamePrinter = std::function<std::string(Bytes content)>;

struct StoredColumn {
  Storage storage;
  StoredTypePointer type{};  // Null for one that is dropped or left out: tuples still have a place for it.
  std::optional<std::string> missing_value{};  // What rows older than the column hold, as the trail has it.
  std::string name{};
  std::int32_t modifier = -1;  // Its own, or else its domain's.
};

// A domain has the description of its base type.
struct StoredType {
  enum class Kind : std::uint8_t { kWireScalar, kTextScalar, kNames, kEnum, kArray, kComposite, kRange, kMultirange };

  Kind kind = Kind::kWireScalar;
  Oid oid = 0;
  ValueType carried_as = ValueType::kOutputText;
  Storage storage{};
  char delimiter = ',';  // Between its values in an array's text.
  int depth = 1;
  ScalarPrinter printer = nullptr;
  NamePrinter name_printer{};
  std::shared_ptr<const Transcoder> transcoder{};  // Of a scalar whose text is not UTF-8 as it stands.
  StoredTypePointer element{};                     // Of an array, or the bound of a range or multirange.
  std::vector<StoredColumn> fields{};
  std::map<Oid, std::string> labels{};
  std::map<float, Oid> labels_in_order{};  // By enumsortorder.
  TableName name{};                        // With no schema if it is built in.
  std::int32_t element_modifier = -1;      // That of the element's domain.
};

}  // namespace redogate::extract
