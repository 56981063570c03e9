// Finds where a new extract begins, on a server that may be under load.
//
// Reading begins at a redo point. Once every transaction that was open at that time has ended, a snapshot gives the
// dictionary. Whatever the snapshot does not show began to write after the redo point, and is captured whole.
#pragma once

#include <functional>

#include "common/postgres/connection.h"
#include "extract/run/checkpoint.h"

namespace redogate::extract {

// The first checkpoint of an extract. `tell` hears whom it is waiting for.
Checkpoint take_start_point(postgres::Connection& connection, const std::function<void(const std::string&)>& tell);

}  // namespace redogate::extract
