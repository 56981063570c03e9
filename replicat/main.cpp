#include "common/daemon/daemon.h"
#include "replicat/run/replicat.h"
#include "replicat/targets/kinds.h"

int main(int count, char** arguments) {
  using namespace redogate;
  return run_daemon(GroupKind::kReplicat, {arguments, static_cast<std::size_t>(count)}, replicat::run_replicat,
                    replicat::check_database, replicat::check_target_for_spare);
}
