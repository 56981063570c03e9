#include "extract/sources/postgres_wal/recovery/page_file.h"

#include <fmt/core.h>

#include <set>

#include "common/base/sealed.h"
#include "common/base/secrecy.h"
#include "common/daemon/log.h"

namespace redogate::extract {
namespace {

constexpr SealedFormat kPageFileFormat{.magic = "RGCATPGS", .version = 1, .name = "file of catalog pages"};

}  // namespace

Path page_file_of(const Home& home, const std::string& group) {
  return home.checkpoint_file({GroupKind::kExtract, group}).replace_extension(".pages");
}

void write_page_file(FileSystem& files, const Path& file, const WalState& durable, const WalState& next,
                     const std::vector<Blob>& pages) {
  std::set<LogPoint> served{next.progress.redo_points.begin(), next.progress.redo_points.end()};
  served.insert(durable.progress.redo_points.begin(), durable.progress.redo_points.end());
  served.erase(served.upper_bound(next.restart), served.end());
  ByteBuffer all;
  all.reserve(pages.size() * kPageBytes);
  all.put_varint(pages.size());
  for (const Blob& page : pages) all.put_string(*page);

  ByteBuffer body;
  body.put(next.instance);
  body.put(next.source.system_id);
  body.put_varint(served.size());
  for (const LogPoint point : served) put_csn(body, point);
  body.put(secrecy::is_on());
  body.put_string(secrecy::is_on() ? Bytes{secrecy::conceal(all.view())} : all.view());
  files.replace_durably(file, seal(kPageFileFormat, body.view()));
}

PageCache read_page_file(FileSystem& files, const Path& file, const WalState& state) {
  PageCache pages;
  try {
    read_sealed_file(files, file, kPageFileFormat, "", [&](ByteReader& body) {
      const auto instance = body.read<std::uint64_t>("the extract's id");
      const auto system_id = body.read<std::uint64_t>("the source's id");
      bool serves = false;
      for (std::size_t left = body.read_count("the redo points"); left > 0; --left)
        serves |= read_csn(body) == state.restart;
      const bool is_concealed = body.read<std::uint8_t>("a flag") != 0;
      const Bytes stored = body.read_string("the pages");
      if (!serves || instance != state.instance || system_id != state.source.system_id) return;
      const std::string all = is_concealed ? secrecy::reveal_whole(stored, file.string()) : std::string{stored};
      ByteReader reader{all};
      for (std::size_t left = reader.read_count("the pages"); left > 0; --left)
        pages.restore(to_blob(reader.read_string("a page")));
    });
  } catch (const Error& error) {
    // A file that cannot be read just now may be whole, and the next checkpoint would replace it.
    if (error.code() == Code::kNewerFormat || error.code() == Code::kFileAccess) throw;
    log_warning(Code::kCatalogPages, fmt::format("going on without the saved catalog pages: {}", error.cause()));
    return {};
  }
  pages.go_back_to(state.restart.lsn);
  return pages;
}

}  // namespace redogate::extract
