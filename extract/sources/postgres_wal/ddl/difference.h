// An object before and after a run of catalog changes, with its columns and parts paired up.
#pragma once

#include "extract/sources/postgres_wal/ddl/model.h"

namespace redogate::extract {

// Either side may be null. It borrows from the Difference.
template <typename T>
struct Paired {
  const T* before;
  const T* after;

  bool is_added() const { return before == nullptr; }
  bool is_dropped() const { return after == nullptr; }
  bool survives() const { return before != nullptr && after != nullptr; }
};

struct Difference {
  Difference(std::optional<Object> earlier, std::optional<Object> later);
  Difference(const Difference&) = delete;

  const Object& object() const { return after ? *after : before.value(); }
  bool survives() const { return before && after; }
  bool is_mapped() const { return (before && before->mapped) || (after && after->mapped); }
  bool keeps_owner() const;  // Of a sequence.

  const std::optional<Object> before;
  const std::optional<Object> after;
  std::vector<Paired<Column>> columns;
  std::vector<Paired<Part>> parts;
};

inline bool is_retyped(const Paired<Column>& column) {
  return column.survives() && column.before->type_identity != column.after->type_identity;
}

inline bool changes_expression(const Paired<Column>& column) {
  return column.survives() && column.before->generation_form != column.after->generation_form;
}

bool loses_expression(const Paired<Column>& column);

}  // namespace redogate::extract
