#include "common/daemon/published_tables.h"

#include <fmt/core.h>

#include "common/base/error.h"
#include "common/base/sealed.h"
#include "common/daemon/reporter.h"
#include "common/trail/format.h"

namespace redogate {
namespace {

constexpr SealedFormat kDefinitionsFormat{.magic = "RGTABLES", .version = 1, .name = "definitions file"};

Path file_of(const Home& home, std::uint64_t trail_id) {
  return home.root() / "dirpcs" / fmt::format("{:016x}.def", trail_id);
}

}  // namespace

void publish_tables(const Home& home, std::uint64_t trail_id, const std::vector<TablePointer>& tables, bool with_ddl) {
  ByteBuffer body;
  body.put(static_cast<std::uint8_t>(with_ddl));
  for (const TablePointer& table : tables) trail::put_definition(body, *table);
  for_display([&] { home.files().replace(file_of(home, trail_id), seal(kDefinitionsFormat, body.view())); });
}

std::optional<PublishedTables> read_published_tables(const Home& home, std::uint64_t trail_id) {
  PublishedTables published;
  try {
    const bool found =
        read_sealed_file(home.files(), file_of(home, trail_id), kDefinitionsFormat, "", [&](ByteReader& body) {
          published.with_ddl = body.read<std::uint8_t>("whether DDL is captured") != 0;
          while (!body.done()) published.tables.push_back(trail::read_definition(body));
        });
    return found ? std::optional{std::move(published)} : std::nullopt;
  } catch (const Error& error) {
    if (error.code() != Code::kCheckpointDamaged) throw;
    return std::nullopt;
  }
}

}  // namespace redogate
