// Rows of a query, kept in a file while the connection is needed for what is to be done with them.
#pragma once

#include <cstdio>
#include <functional>
#include <memory>

#include "common/base/bytes.h"

namespace redogate::replicat::mysql {

class Spool {
 public:
  Spool();

  void add(Bytes item);
  void for_each(const std::function<bool(Bytes)>& visit);  // Until that is false.

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

}  // namespace redogate::replicat::mysql
