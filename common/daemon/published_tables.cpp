#include "common/daemon/published_tables.h"

#include <fmt/core.h>

#include "common/base/error.h"
#include "common/base/sealed.h"
#include "common/daemon/reporter.h"
#include "common/trail/format.h"

namespace redogate {
namespace {

constexpr SealedFormat kFormat{.magic = "RGTABLES", .version = 1, .name = "definitions file"};

Path file_of(const Home& home, std::uint64_t trail_id) {
  return home.root() / "dirpcs" / fmt::format("{:016x}.def", trail_id);
}

}  // namespace

void publish_tables(const Home& home, std::uint64_t trail_id, const std::vector<TablePointer>& tables) {
  ByteBuffer body;
  for (const TablePointer& table : tables) trail::put_definition(body, *table);
  for_display([&] { home.files().replace(file_of(home, trail_id), seal(kFormat, body.view())); });
}

std::optional<std::vector<TableDefinition>> read_published_tables(const Home& home, std::uint64_t trail_id) {
  std::vector<TableDefinition> tables;
  try {
    const bool found = read_sealed_file(home.files(), file_of(home, trail_id), kFormat, "", [&](ByteReader& body) {
      while (!body.done()) tables.push_back(trail::read_definition(body));
    });
    return found ? std::optional{std::move(tables)} : std::nullopt;
  } catch (const Error& error) {
    if (error.code() != Code::kCheckpointDamaged) throw;
    return std::nullopt;
  }
}

}  // namespace redogate
