#include "tests/fuzz/recording.h"

#include <fmt/core.h>

#include <sstream>

#include "extract/run/checkpoint.h"
#include "extract/sources/postgres_wal/recovery/wal_state.h"
#include "tests/fuzz/scenes.h"

namespace redogate::fuzz {
namespace {

using namespace extract;

// The product's reader gives a record's parts, and a seed needs its bytes.
class RawLog {
 public:
  RawLog(const test::Database& server, SourceIdentity identity, Lsn start)
      : server_{server}, identity_{std::move(identity)}, at_{start} {}

  Records read_new() {
    const Lsn end = parse_lsn(server_.sql("SELECT pg_current_wal_insert_lsn()")).value();
    server_.cluster->flush();
    Records records;
    for (skip_page_header(); at_ < end; skip_page_header()) {
      const std::string length = take(4);
      records.push_back(length + take(load<std::uint32_t>(length.data()) - 4));
      at_ = Lsn{align_up(at_.value, 8)};
    }
    return records;
  }

 private:
  void skip_page_header() {
    if (at_.value % kPageBytes == 0) at_ = at_ + (identity_.segment_start(at_) == at_ ? 40 : 24);
  }

  std::string take(std::size_t size) {
    std::string bytes;
    while (bytes.size() < size) {
      skip_page_header();
      std::string piece(std::min(size - bytes.size(), kPageBytes - at_.value % kPageBytes), '\0');
      local_file_system()
          .open(server_.cluster->wal_folder() / identity_.segment_name(1, at_), OpenMode::kRead)
          ->read(at_ - identity_.segment_start(at_), piece);
      bytes += piece;
      at_ = at_ + piece.size();
    }
    return bytes;
  }

  const test::Database& server_;
  SourceIdentity identity_;
  Lsn at_;
};

Records of_interest(Records records, const WalVersion& version) {
  std::erase_if(records, [&](const std::string& bytes) {
    Record record;
    parse_record(bytes, version, record);
    if (record.manager == ResourceManager::kHeap) return false;
    if (record.manager == ResourceManager::kHeap2) return !parse_heap_event(record);
    return record.top_xid == Xid::kNone && parse_control_event(record, version).index() == 0;
  });
  return records;
}

bool is_needed(const Dictionary& all, Catalog catalog, Bytes row) {
  const Oid first = first_of_key(row_key(catalog, row));
  const auto is_ours = [&](Oid table) {
    const auto found = all.find_class(all.owner_of_toast_table(table).value_or(table));
    return found && all.schema_name(found->schema) == "public";
  };
  const auto is_one_of = [&](std::string_view names) {
    return test::has(names, fmt::format(" {} ", NamedRow{row}.name));
  };
  switch (catalog) {
    using enum Catalog;
    case kClass:
    case kAttribute: return is_ours(first) || catalog_with_oid(first);
    case kIndex:
    case kConstraint:
    case kDependency:
    case kRule: return is_ours(first);
    case kType: {
      const TypeRow type{row};
      const Oid table = type.is_array ? all.type(type.element).table : type.table;
      return table == 0 || is_ours(table);
    }
    case kFunction: return is_one_of(" lower nextval ");
    case kOperator: return OperatorRow{row}.left == static_cast<Oid>(ValueType::kInt4) && is_one_of(" + = < > ");
    case kOperatorClass: return is_one_of(" int4_ops text_ops ");
    case kCollation:
    case kTextSearchConfiguration:
    case kTextSearchDictionary: return is_one_of(" default C simple ");
    default: return true;
  }
}

// Every input begins with a copy of it.
Dictionary trimmed(const Dictionary& all) {
  Dictionary few{all.server(), "UTF8"};
  for (const Catalog catalog : kCatalogs) {
    for (const auto& [key, row] : all.rows(catalog)) {
      if (is_needed(all, catalog, row)) few.put(catalog, row);
    }
  }
  return few;
}

PageCache pages_of_scenes(const Recording& recording) {
  std::set<PageId> changed;
  for (const auto& [name, records] : recording.scenes) {
    for (const std::string& bytes : records) {
      Record record;
      parse_record(bytes, recording.source.dictionary.server(), record);
      for (const BlockReference& block : record.blocks())
        changed.insert({recording.source.identity.database.id_of(block.file), block.number});
    }
  }
  PageCache few;
  for (const Blob& page : recording.source.pages.save()) {
    if (changed.contains({FileId{load<std::uint64_t>(page->data())}, load<std::uint32_t>(page->data() + 8)}))
      few.restore(page);
  }
  return few;
}

}  // namespace

void capture_records(const Records& records, Capture& capture) {
  Record record;
  for (const std::string& bytes : records) {
    parse_record(bytes, capture.dictionary().server(), record);
    record.lsn = capture.position().end;
    capture.take(record, 1, record.lsn + bytes.size());
  }
  capture.write_all();
}

Recording record(const test::TestHome& home) {
  test::Cluster cluster{{{"wal_compression", "pglz"}, {"autovacuum", "off"}, {"max_prepared_transactions", "1"}}};
  const test::Database server = cluster.create(extensions_sql());
  server.sql("CHECKPOINT");
  home.add_extract(server, "", "TABLE public.keyed;");
  const WalState added = decode_wal_state(read_checkpoint(local_file_system(), home / "dirchk/ext.cpe").source);
  const WalVersion& version = added.source.wal_version();

  Progress progress = added.progress;
  progress.read = {.timeline = 1, .end = kFirstRecord};
  progress.redo_points = {progress.read.point()};
  progress.source_time = {};
  progress.follows_large_objects = true;
  MemoryFiles files;
  CaptureBench bench{files, added.source, {progress, dictionary_of(added), {}}};
  RawLog log{server, added.source, added.restart.lsn};
  postgres::Connection session = server.connect();
  const auto play = [&](const std::string& sql) {
    session.execute(sql);
    const Records records = log.read_new();
    capture_records(records, bench.capture());
    return of_interest(records, version);
  };

  // While it is open no slot of a page is used again.
  postgres::Connection old_snapshot = server.connect();
  old_snapshot.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
  play(tables_sql());
  Recording recording{{added.source, progress, trimmed(bench.capture().dictionary()), {}}, {}, {}};
  for (const Sample& sample : samples()) {
    recording.samples[sample.name] =
        play(fmt::format(R"(INSERT INTO sample ("{}") VALUES ({}))", sample.name, sample.expression));
  }
  for (const Scene& scene : scenes()) {
    recording.source.pages = bench.capture().pages();  // The last scene, a checkpoint, has capture forget them.
    std::istringstream lines{scene.sql};
    for (std::string line; std::getline(lines, line);)
      std::ranges::copy(play(line), std::back_inserter(recording.scenes[scene.name]));
  }
  recording.source.pages = pages_of_scenes(recording);
  home.once("ext");
  return recording;
}

}  // namespace redogate::fuzz
