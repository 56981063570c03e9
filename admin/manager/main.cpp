#include "admin/manager/manager.h"

int main(int count, char** arguments) {
  using namespace redogate;
  return run_daemon(GroupKind::kManager, {arguments, static_cast<std::size_t>(count)}, admin::run_manager);
}
