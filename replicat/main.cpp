#include "common/daemon/daemon.h"
#include "replicat/run/replicat.h"

int main(int count, char** arguments) {
  using namespace redogate;
  return run_daemon(GroupKind::kReplicat, {arguments, static_cast<std::size_t>(count)}, replicat::run_replicat);
}
