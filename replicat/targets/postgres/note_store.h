#pragma once

#include <memory>

#include "replicat/targets/interface/note_store.h"
#include "replicat/targets/postgres/own_tables.h"

namespace redogate::replicat {

std::unique_ptr<NoteStore> make_note_store(postgres::Connection& connection, const TableName& checkpoints);

}  // namespace redogate::replicat
