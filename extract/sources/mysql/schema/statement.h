// Finds out what a statement in a binlog has done to tables, and does it to the catalog.
#pragma once

#include "extract/sources/mysql/schema/catalog.h"

namespace redogate::extract::binlog {

struct TableEvent {
  enum class What : std::uint8_t { kCreate, kDrop, kAlter, kRename, kTruncate };

  What what;
  Table before{};
  Table after{};                  // Its columns have their origins.
  std::string harm{};             // It has changed rows in this way, which the two do not show.
  bool is_strict = false;         // The server would have failed before it altered a value.
  std::vector<Table> children{};  // Of one that is created or dropped: those that refer to it.
};

struct Effects {
  std::vector<TableEvent> events;
  std::vector<Table> tools_copies{};  // They have turned out to be that. The catalog does not say so yet.
  bool changes_rows = false;          // As a statement. Nothing tells which.
};

// A table whose DDL it cannot read gets an event with a harm. It throws Malformed if it cannot even tell the table.
Effects apply_statement(std::string_view text, const Session& session, Catalog& catalog);

// The table that gh-ost or pt-online-schema-change has made this one for; empty for any other.
std::string original_of(const std::string& table);

}  // namespace redogate::extract::binlog
