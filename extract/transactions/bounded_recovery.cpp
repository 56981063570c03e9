#include "extract/transactions/bounded_recovery.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/sealed.h"
#include "common/base/stored_time.h"

namespace redogate::extract {
namespace {

constexpr SealedFormat kFormat{.magic = "RGBOUNDR", .version = 1, .name = "BR checkpoint"};

// A manifest names each file once, where it is first used, and by number after that.
class PlaceWriter {
 public:
  void put(ByteBuffer& out, const ChunkPlace& place) {
    const auto [entry, is_new] = numbers_.try_emplace(place.file.get(), numbers_.size());
    out.put_varint(entry->second);
    if (is_new) out.put_string(place.file->path.filename().native());
    out.put_varint(place.offset);
    out.put(place.size);
    out.put(place.crc);
    out.put(place.is_encrypted);
  }

 private:
  std::unordered_map<const ChunkFile*, std::size_t> numbers_;
};

class PlaceReader {
 public:
  explicit PlaceReader(Path folder) : folder_{std::move(folder)} {}

  ChunkPlace read(ByteReader& reader) {
    const std::uint64_t number = reader.read_varint("a file's number");
    if (number > files_.size()) throw Malformed{"a chunk is in a file that is not named"};
    if (number == files_.size()) {
      files_.push_back(std::make_shared<ChunkFile>(folder_ / Path{reader.read_string("a file's name")}.filename()));
    }
    return {files_[number], reader.read_varint("a chunk's offset"), reader.read<std::uint32_t>("a chunk's size"),
            reader.read<std::uint32_t>("a chunk's checksum"), reader.read<std::uint8_t>("a chunk's flag") != 0};
  }

 private:
  Path folder_;
  std::vector<std::shared_ptr<ChunkFile>> files_;
};

void put_facts(ByteBuffer& out, const TransactionFacts& facts) {
  out.put(static_cast<std::uint32_t>(facts.xid));
  put_lsn(out, facts.first_lsn);
  put_time(out, facts.began);
  out.put_varint(facts.items);
  out.put_varint(facts.forced_bytes);
  put_lsn(out, facts.prepared_at);
  for (const bool flag : {facts.changes_catalogs, facts.skipped}) out.put(flag);
  out.put_varint(facts.subtransactions.size());
  for (const Subtransaction& subtransaction : facts.subtransactions) {
    out.put(static_cast<std::uint32_t>(subtransaction.xid));
    out.put_varint(subtransaction.queue_size);
    out.put_varint(subtransaction.items);
  }
  out.put_varint(facts.passed_over.size());
  for (const std::uint32_t table : facts.passed_over) out.put(table);
}

TransactionFacts read_facts(ByteReader& reader) {
  TransactionFacts facts{.xid = Xid{reader.read<std::uint32_t>("an xid")},
                         .first_lsn = read_lsn(reader, "a transaction's first LSN"),
                         .began = read_time(reader, "a transaction's start"),
                         .items = reader.read_varint("a transaction's items"),
                         .forced_bytes = reader.read_varint("a transaction's forced part"),
                         .prepared_at = read_lsn(reader, "where it was prepared")};
  for (bool* flag : {&facts.changes_catalogs, &facts.skipped}) {
    *flag = reader.read<std::uint8_t>("a transaction's flags") != 0;
  }
  facts.subtransactions.resize(reader.read_count("the subtransactions"));
  for (Subtransaction& subtransaction : facts.subtransactions) {
    subtransaction = {Xid{reader.read<std::uint32_t>("an xid")}, reader.read_varint("a size"),
                      reader.read_varint("a count")};
  }
  facts.passed_over.resize(reader.read_count("the tables passed over"));
  for (std::uint32_t& table : facts.passed_over) table = reader.read<std::uint32_t>("a table");
  return facts;
}

void check_distinct(const std::vector<RestoredTransaction>& transactions) {
  std::set<Xid> seen;
  for (const RestoredTransaction& open : transactions) {
    bool is_new = seen.insert(open.facts.xid).second;
    for (const Subtransaction& inner : open.facts.subtransactions) is_new &= seen.insert(inner.xid).second;
    if (!is_new) throw Malformed{"it has a transaction twice"};
  }
}

}  // namespace

bool may_be_whole_despite(const Error& error) {
  return error.code() == Code::kFileAccess || error.code() == Code::kMasterKey;
}

BoundedRecovery::BoundedRecovery(FileSystem& files, const Path& folder, std::uint64_t instance, BrFormat format,
                                 std::string master_key)
    : files_{files},
      format_{format},
      manifest_{folder / fmt::format("{:016x}.manifest", instance)},
      store_{files,
             folder,
             fmt::format("{:016x}.", instance),
             ".br",
             ChunkStore::Lifetime::kUntilRemoved,
             std::move(master_key)} {}

bool BoundedRecovery::read_manifest(const std::function<void(const BrSummary&, ByteReader&)>& parse) const {
  return read_sealed_file(files_, manifest_, kFormat, "", [&](ByteReader& body) {
    BrSummary summary{.position = {},
                      .progress = {},
                      .taken = read_time(body, "the time"),
                      .transactions = body.read_varint("the number of transactions"),
                      .bytes = body.read_varint("their size")};
    const Bytes rest = body.rest();
    summary.position = format_.take_progress(body);
    summary.progress = to_blob(rest.substr(0, rest.size() - body.rest().size()));
    parse(summary, body);
  });
}

std::optional<BrSummary> BoundedRecovery::read_summary() const {
  std::optional<BrSummary> found;
  read_manifest([&](const BrSummary& summary, ByteReader& body) {
    found = summary;
    body = {};
  });
  return found;
}

bool BoundedRecovery::load(const std::function<void(const BrSourceState&, std::vector<RestoredTransaction>)>& restore) {
  Saved loaded;
  const bool found = read_manifest([&](const BrSummary& summary, ByteReader& body) {
    PlaceReader places{folder()};
    ChunkReader chunks{files_};
    const auto read_blob = [&] {
      ChunkPlace place = places.read(body);
      Blob content = to_blob(chunks.read(place));
      loaded.blobs[content] = std::move(place);
      return content;
    };
    loaded.dictionary = read_blob();
    BrSourceState source{summary.progress, loaded.dictionary, {}};
    for (std::size_t left = body.read_count("the pages"); left > 0; --left) source.pages.push_back(read_blob());
    std::vector<RestoredTransaction> transactions;
    for (std::uint64_t left = summary.transactions; left > 0; --left) {
      RestoredTransaction& open = transactions.emplace_back(RestoredTransaction{read_facts(body), {}});
      for (std::size_t chunks_left = body.read_count("a transaction's chunks"); chunks_left > 0; --chunks_left) {
        const ChunkPlace place = places.read(body);
        const auto used = body.read<std::uint32_t>("a chunk's used size");
        format_.check_entries(ByteReader{chunks.read(place)}.take(used, "a chunk's entries"));
        loaded.chunks[open.queue.adopt(place, used).id] = place;
      }
    }
    for (std::vector<Chunk>* list : {&source.spilled_pages, &source.table_pages}) {
      ChangeQueue pages;
      for (std::size_t left = body.done() ? 0 : body.read_count("the chunks of pages"); left > 0; --left) {
        const ChunkPlace place = places.read(body);
        const auto size = static_cast<std::uint32_t>(chunks.read(place).size());
        loaded.chunks[list->emplace_back(pages.adopt(place, size)).id] = place;
      }
    }
    check_distinct(transactions);
    restore(source, std::move(transactions));
  });
  saved_ = std::move(loaded);
  return found;
}

BrSummary BoundedRecovery::save(BrSnapshot snapshot) {
  // A checkpoint that was not loaded may be whole all the same, and may need any of the files.
  const bool is_unknown =
      !saved_.dictionary && std::ranges::count(files_.list(folder()), manifest_.filename().native()) > 0;
  const std::vector<Path> maybe_needed = is_unknown ? store_.list_files() : std::vector<Path>{};
  const auto tidy_up = [&](std::span<const Path> spared) {
    next_ = {};
    unsynced_.clear();
    store_.close();
    remove_unreferenced_files(spared);
  };
  try {
    const BrSummary summary = write(std::move(snapshot));
    saved_ = std::move(next_);
    tidy_up({});
    return summary;
  } catch (const Error& error) {
    if (error.code() != Code::kDiskFull) throw;
    tidy_up(maybe_needed);  // Otherwise each failed try would leave its files on the full disk.
    if (saved_.is_useless) remove_all();
    throw;
  }
}

BrSummary BoundedRecovery::write(BrSnapshot snapshot) {
  files_.create_directories(folder());
  const BrSourceState& source = snapshot.source;
  ByteReader progress{*source.progress};
  BrSummary summary{format_.take_progress(progress), source.progress, wall_clock(), snapshot.transactions.size()};
  ByteBuffer contents;
  PlaceWriter places;
  ChunkReader spill{files_};
  contents.append(*source.progress);
  OwnFile dictionary_file;
  next_.dictionary =
      saved_.dictionary && *saved_.dictionary == *source.dictionary ? saved_.dictionary : source.dictionary;
  places.put(contents, save_blob(next_.dictionary, &dictionary_file));
  contents.put_varint(source.pages.size());
  for (const Blob& page : source.pages) places.put(contents, save_blob(page, nullptr));
  for (BrSnapshot::Open& open : snapshot.transactions) {
    OwnFile* own = nullptr;
    if (deserves_own_file(open.chunks)) {
      own = &next_.own_files[open.facts.xid];
      *own = saved_.own_files[open.facts.xid];
    }
    put_facts(contents, open.facts);
    contents.put_varint(open.chunks.size());
    for (Chunk& chunk : open.chunks) {
      const std::uint32_t used = chunk.used;
      places.put(contents, save_chunk(std::move(chunk), own, spill));  // Moved, so that its memory can go at once.
      contents.put(used);
      summary.bytes += used;
    }
  }
  for (std::vector<Chunk>* list : {&snapshot.source.spilled_pages, &snapshot.source.table_pages}) {
    contents.put_varint(list->size());
    for (Chunk& chunk : *list) places.put(contents, save_chunk(std::move(chunk), nullptr, spill));
  }
  sync_new_places();

  ByteBuffer body;
  put_time(body, summary.taken);
  body.put_varint(summary.transactions);
  body.put_varint(summary.bytes);
  body.append(contents.view());
  files_.replace_durably(manifest_, seal(kFormat, body.view()));
  return summary;
}

ChunkPlace BoundedRecovery::save_blob(const Blob& blob, OwnFile* own) {
  if (const auto before = saved_.blobs.find(blob); before != saved_.blobs.end())
    return next_.blobs[blob] = before->second;
  const ChunkPlace& place = next_.blobs[blob] = store_.append(own, *blob);
  unsynced_.push_back(place);
  return place;
}

ChunkPlace BoundedRecovery::save_chunk(Chunk chunk, OwnFile* own, ChunkReader& spill) {
  ChunkPlace& place = next_.chunks[chunk.id];
  const auto before = saved_.chunks.find(chunk.id);
  if (before != saved_.chunks.end()) {
    place = before->second;
    const auto link = chunk.memory ? saved_.linked_spills.end() : saved_.linked_spills.find(chunk.place.file->path);
    if (link != saved_.linked_spills.end() && link->second == place.file) next_.linked_spills.insert(*link);
    return place;
  }
  if (const auto link = chunk.memory ? nullptr : link_spill_file(chunk.place.file->path)) {
    place = std::move(chunk.place);
    place.file = link;
  } else {
    place = store_.append(own, (chunk.memory ? chunk.memory->view() : spill.read(chunk.place)).substr(0, chunk.used));
  }
  unsynced_.push_back(place);
  return place;
}

// Null where the two folders are on different file systems.
std::shared_ptr<ChunkFile> BoundedRecovery::link_spill_file(const Path& spill) {
  const auto [link, is_new] = next_.linked_spills.try_emplace(spill);
  if (!is_new) return link->second;
  if (const auto before = saved_.linked_spills.find(spill); before != saved_.linked_spills.end()) {
    link->second = before->second;
  } else if (Path path = store_.new_path(); files_.link(spill, path)) {
    link->second = std::make_shared<ChunkFile>(std::move(path));
  }
  return link->second;
}

void BoundedRecovery::sync_new_places() {
  std::set<Path> synced;
  ChunkReader chunks{files_};
  for (const ChunkPlace& place : unsynced_) {
    if (synced.insert(place.file->path).second) files_.sync_file(place.file->path);
    // Linux forgets that a write to the disk failed when it drops a closed file from its cache. Reading shows it.
    chunks.read(place);
  }
  if (!synced.empty()) files_.sync_directory(folder());
}

void BoundedRecovery::remove_unreferenced_files(std::span<const Path> spared) {
  std::set<Path> referenced{spared.begin(), spared.end()};
  for (const auto& [id, place] : saved_.chunks) referenced.insert(place.file->path);
  for (const auto& [blob, place] : saved_.blobs) referenced.insert(place.file->path);
  for (const Path& path : store_.list_files()) {
    if (!referenced.contains(path)) files_.remove(path);
  }
}

void BoundedRecovery::remove_all() {
  files_.remove(manifest_);
  if (!store_.list_files().empty())
    files_.sync_directory(folder());  // Or a power loss could bring the manifest back without its files.
  saved_ = {};
  remove_unreferenced_files();
}

}  // namespace redogate::extract
