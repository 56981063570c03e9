#include "common/daemon/daemon.h"
#include "extract/run/run_extract.h"
#include "extract/sources/kinds/source_kinds.h"

int main(int count, char** arguments) {
  using namespace redogate;
  return run_daemon(GroupKind::kExtract, {arguments, static_cast<std::size_t>(count)}, extract::run_extract,
                    extract::check_database);
}
