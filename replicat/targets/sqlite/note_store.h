#pragma once

#include "replicat/targets/interface/note_store.h"
#include "replicat/targets/sqlite/database.h"

namespace redogate::replicat::sqlite {

std::unique_ptr<NoteStore> make_note_store(const Database& database);

}  // namespace redogate::replicat::sqlite
