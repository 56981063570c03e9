#include "tests/fuzz/source.h"

#include <zstd.h>

#include "common/params/parser.h"
#include "common/trail/reader.h"
#include "tests/fuzz/targets.h"

namespace redogate::fuzz {
namespace {

using namespace extract;

Source decode(Bytes compressed) {
  std::string plain(ZSTD_getFrameContentSize(compressed.data(), compressed.size()), '\0');
  expect(ZSTD_decompress(plain.data(), plain.size(), compressed.data(), compressed.size()) == plain.size(),
         "the recorded source is whole");
  ByteReader reader{plain};
  const DatabaseId database{reader.read<Oid>("the database"), reader.read<Oid>("its tablespace")};
  Source source{{1, 0, kMiB, database, "fuzz"}, read_progress(reader), Dictionary::load(reader), {}};
  source.identity.major_version = source.dictionary.server().major;
  while (!reader.done()) source.pages.restore(to_blob(reader.read_string("a page")));
  return source;
}

const Settings& capture_settings() {
  static MemoryFiles none;
  static const Settings settings = params::parse_settings(
      {none, "/"}, "ext.prm",
      "EXTRACT ext\nSOURCEDB fuzz\nEXTTRAIL aa\nDDL INCLUDE ALL\nGETLARGEOBJECTS\nSEQUENCE *.*;\nTABLE *.*;", "ext",
      GroupKind::kExtract);
  return settings;
}

}  // namespace

const Source& Source::recorded() {
  static const Source source = decode(local_file_system().read_whole(file(), kMiB).value());
  return source;
}

Path Source::file() { return FUZZ_DIR "/source.zst"; }

std::string Source::encode() const {
  ByteBuffer out;
  out.put(identity.database.oid);
  out.put(identity.database.default_tablespace);
  put(out, progress);
  dictionary.save(out);
  for (const Blob& page : pages.save()) out.put_string(*page);
  std::string compressed(ZSTD_compressBound(out.size()), '\0');
  compressed.resize(ZSTD_compress(compressed.data(), compressed.size(), out.data(), out.size(), 19));
  return compressed;
}

std::vector<AttributeRow> Source::sample_columns() const {
  const std::vector<ClassRow> classes = dictionary.classes();
  return dictionary.columns_of(std::ranges::find(classes, "sample", &ClassRow::name)->oid);
}

CaptureBench::CaptureBench(MemoryFiles& files, SourceIdentity identity, CaptureStart start)
    : files_{files},
      identity_{std::move(identity)},
      spill_{files, "/dirtmp", "ext.", ".spill", ChunkStore::Lifetime::kWhileReferenced},
      writer_{files, kTrail, trail::create(files, kTrail, {1, 1, "fuzz", 15}), {.file_bytes = 256, .block_bytes = 100}},
      capture_{{files, identity_, capture_settings(), spill_, {.memory_bytes = 8 * kKiB}, writer_, statistics_},
               std::move(start)} {}

void CaptureBench::finish() {
  capture_.write_all();
  capture_.advance_restart_point();
  if (writer_.flush().last_commit == Csn{}) return;
  trail::Reader reader{files_, kTrail, Csn{}};
  try {
    while (reader.next() != trail::Reader::Event::kDry) continue;
  } catch (const Error& error) {
    expect(false, std::string{"what was captured can be read: "} + error.what());
  }
}

}  // namespace redogate::fuzz
