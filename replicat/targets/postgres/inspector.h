#pragma once

#include "common/postgres/connection.h"
#include "replicat/targets/interface/inspector.h"

namespace redogate::replicat {

// `open` sends the beginning of a transaction that is still waiting for its first statement.
std::unique_ptr<RowInspector> make_inspector(postgres::Connection& connection, const TableName& checkpoints,
                                             std::function<void()> open);

// The statement that writes a transaction's origins into the log. `parameter` stands for their text as a bytea.
std::string origins_statement(std::string_view parameter);

}  // namespace redogate::replicat
