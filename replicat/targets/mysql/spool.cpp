#include "replicat/targets/mysql/spool.h"

#include <cerrno>
#include <string>

#include "common/base/error.h"

namespace redogate::replicat::mysql {
namespace {

void require_of_file(bool has_worked) {
  if (!has_worked) throw_system_error(errno, "use", "a temporary file");
}

}  // namespace

Spool::Spool() : file_{std::tmpfile(), std::fclose} { require_of_file(file_ != nullptr); }

void Spool::add(Bytes item) {
  const std::size_t size = item.size();
  require_of_file(std::fwrite(&size, sizeof size, 1, file_.get()) == 1 &&
                  std::fwrite(item.data(), 1, size, file_.get()) == size);
}

void Spool::for_each(const std::function<bool(Bytes)>& visit) {
  require_of_file(std::fseek(file_.get(), 0, SEEK_SET) == 0);
  std::string item;
  for (std::size_t size = 0; std::fread(&size, sizeof size, 1, file_.get()) == 1;) {
    item.resize(size);
    require_of_file(std::fread(item.data(), 1, size, file_.get()) == size);
    if (!visit(item)) return;
  }
  require_of_file(std::feof(file_.get()) != 0);
}

}  // namespace redogate::replicat::mysql
