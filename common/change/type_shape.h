// What the values of a type are made of. Domains are not in it: each stands for its base type.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace redogate {

enum class TypeKind : std::uint8_t { kScalar = 0, kEnum = 1, kArray = 2, kComposite = 3, kRange = 4, kMultirange = 5 };

struct TypeNode {
  // A composite's field, an array's element, or the bound of a range or multirange.
  struct Part {
    std::string name{};          // Of a field.
    std::uint32_t type = 0;      // Its place in the shape, which is before that of the whole.
    std::int32_t modifier = -1;  // With none, an element has that of its array.

    friend bool operator==(const Part&, const Part&) = default;
  };

  TypeKind kind = TypeKind::kScalar;
  std::string name{};
  std::string schema{};  // Empty if it is built in.
  char delimiter = ',';  // Between its values in an array's text.
  std::vector<Part> parts{};
  std::vector<std::string> labels{};  // Of an enum that is a column's own type, in its order.

  friend bool operator==(const TypeNode&, const TypeNode&) = default;
};

// Each type once, however often it is used. The last is the whole.
using TypeShape = std::vector<TypeNode>;

inline constexpr std::size_t kDeepestShape = 101;

}  // namespace redogate
