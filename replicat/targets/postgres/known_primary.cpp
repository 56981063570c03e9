#include "replicat/targets/postgres/known_primary.h"

#include <mutex>

#include "common/base/crc32c.h"
#include "common/base/sealed.h"
#include "common/postgres/primary.h"

namespace redogate::replicat {
namespace {

constexpr SealedFormat kKnownPrimaryFormat{.magic = "RGPRIMRY", .version = 1, .name = "file"};

}  // namespace

void share_known_primary(const Home& home, const std::string& group, const postgres::Login& login, bool may_write) {
  if (postgres::each_host_of(login).empty()) return;
  static std::mutex mutex;
  const std::scoped_lock lock{mutex};
  const Path file = home.checkpoint_file({GroupKind::kReplicat, group}).replace_extension(kKnownPrimaryExtension);
  const std::uint32_t hosts = crc32c(login.database);  // With another list, the operator has had a say.
  postgres::Generation stored;
  read_sealed_file(home.files(), file, kKnownPrimaryFormat,
                   "Remove it, once no host of TARGETDB is a replaced primary.", [&](ByteReader& body) {
                     const bool is_same_list = body.read<std::uint32_t>("the hosts") == hosts;
                     const postgres::Generation found{body.read<int>("a version"),
                                                      body.read<std::uint32_t>("a timeline")};
                     if (is_same_list) stored = found;
                   });
  const postgres::Generation seen = postgres::generation_seen(login, stored);
  if (seen == stored || !may_write) return;
  ByteBuffer body;
  body.put(hosts);
  body.put(seen.major_version);
  body.put(seen.timeline);
  home.files().replace_durably(file, seal(kKnownPrimaryFormat, body.view()));
}

}  // namespace redogate::replicat
