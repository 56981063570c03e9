#pragma once

#include <string>

namespace redogate::replicat::sqlite {

// "process 123 (sqlite3)", for another process that has the database's write lock. Empty if none is known.
std::string describe_writer_of(const std::string& file);

}  // namespace redogate::replicat::sqlite
