// The binary form of some types that the trail carries as text, so that their rows can go by COPY.
#pragma once

#include "common/change/table_definition.h"

namespace redogate::replicat {

class BinaryForm {
 public:
  BinaryForm() = default;
  // For a target column of the source's own type, whose values need no fitting. Some types get none.
  explicit BinaryForm(const ColumnDefinition& source);

  explicit operator bool() const { return kind_ != Kind::kNone; }
  // False for a value that is left to the server's parser, such as an array of two dimensions.
  bool append(std::string_view text, ByteBuffer& out) const;

 private:
  enum class Kind : std::uint8_t { kNone, kEnum, kAddress, kArray };

  bool append_array(std::string_view text, ByteBuffer& out) const;
  bool append_element(std::string_view& rest, ByteBuffer& out) const;

  Kind kind_ = Kind::kNone;
  ValueType element_ = ValueType::kText;
};

}  // namespace redogate::replicat
