// How a statement gets at a table. Even to plan a SELECT the server evaluates parts of a table's indexes and checks. So
// if a role that lacks the session's rights wrote such code, or can replace it, every statement on the table goes
// through the gate of the table's owner. Any other table is reached directly.
#pragma once

#include <optional>

#include "replicat/targets/postgres/silence.h"

namespace redogate::replicat {

struct TableAccess {
  enum class Use : std::uint8_t { kRead, kWrite, kWriteWithDefaults };

  std::string owner{};
  bool has_code = false;
  bool has_code_in_defaults = false;
  std::optional<postgres::SqlError> refusal{};  // If the session may not act as the owner.
  Bracket loans{};                              // What the owner needs to see and write all rows.
  Bracket silence{};
  Bracket event_silence{};  // For the statements of those two.

  bool is_gated(Use use) const { return has_code || (has_code_in_defaults && use == Use::kWriteWithDefaults); }
  std::string parameter(Use use, std::size_t number) const;  // As a statement has to write it, from 1.
  Bracket bracket(Use use) const;
  void prepare(postgres::Connection& connection, Use use) const;  // Opens the gate, if one is needed.

  // These throw SqlError. The first is for a statement that returns rows.
  postgres::Result query(postgres::Connection& connection, Use use, const std::string& statement,
                         const std::vector<std::string>& parameters = {},
                         postgres::ResultFormat format = postgres::ResultFormat::kText) const;
  void execute(postgres::Connection& connection, Use use, const std::string& statements) const;
};

// `table` is its quoted name. If there is no such table, access is direct.
TableAccess access_to(postgres::Connection& connection, const std::string& table, Silence silence = {});

}  // namespace redogate::replicat
