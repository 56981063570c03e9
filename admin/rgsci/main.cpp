#include "admin/rgsci/shell.h"

int main(int count, char** arguments) {
  return redogate::admin::run_shell({arguments, static_cast<std::size_t>(count)});
}
