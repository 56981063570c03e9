// The server's text of an array, a composite, a range or a multirange, taken apart by one level.
#pragma once

#include <optional>

#include "common/base/bytes.h"
#include "common/change/type_shape.h"

namespace redogate {

class NestedText {
 public:
  using Part = std::optional<std::string>;  // Nothing for NULL, or for no bound.

  // `delimiter` is that of an array's elements. Throws Malformed.
  NestedText(TypeKind kind, std::string_view text, char delimiter = ',');
  NestedText(const TypeShape& shape, const TypeNode& type, std::string_view text);

  std::string text() const;  // As the server would print it.

  std::vector<Part> parts;  // Elements, fields or bounds, without quotes. Only a composite's may change in number.

 private:
  void read_array(std::string_view rest);
  void read_ranges(std::string_view rest);
  void read_fields(std::string_view rest);
  Part read_part(std::string_view& rest, std::string_view ends) const;
  void append_part(const Part& part, std::string& out) const;

  TypeKind kind_;
  char delimiter_;
  std::vector<std::string> marks_{""};  // What stands before each part, and after the last.
};

inline bool has_parts(const TypeNode& type) { return type.kind != TypeKind::kScalar && type.kind != TypeKind::kEnum; }

// The type of a value's part. Throws Malformed for a field that the type does not have.
const TypeNode& type_of_part(const TypeShape& shape, const TypeNode& whole, std::size_t part);

}  // namespace redogate
