// Writes source.zst and the binary seeds anew. Findings of wal and values may mean something else afterwards.
#include <fmt/core.h>

#include "common/net/pump_protocol.h"
#include "extract/pump/pump_checkpoint.h"
#include "extract/run/checkpoint.h"
#include "extract/sources/mysql/events/events.h"
#include "extract/sources/postgres_wal/datum/row_decoder.h"
#include "extract/sources/postgres_wal/dictionary/type_resolver.h"
#include "extract/sources/postgres_wal/recovery/wal_state.h"
#include "replicat/run/checkpoint.h"
#include "replicat/run/error_queue.h"
#include "tests/fuzz/recording.h"
#include "tests/support/hosted.h"
#include "tests/support/mysql_server.h"

namespace redogate::fuzz {
namespace {

using namespace extract;

void write_seed(std::string_view target, std::string_view name, Bytes content) {
  const Path folder = Path{FUZZ_DIR} / "seeds" / target;
  local_file_system().create_directories(folder);
  test::write_file(folder / name, content);
}

// The files of the trail that the records give.
std::vector<std::string> trail_of(const Source& source, const Records& records) {
  MemoryFiles files;
  CaptureBench bench{files, source.identity, source.start()};
  capture_records(records, bench.capture());
  bench.finish();
  std::vector<std::string> contents;
  for (const std::uint32_t sequence : trail::list_files(files, CaptureBench::kTrail))
    contents.push_back(files.content(trail::file_path(CaptureBench::kTrail, sequence)));
  return contents;
}

std::string joined(const std::vector<std::string>& parts) {
  std::string all;
  for (const std::string& part : parts) all += part;
  return all;
}

// Between transactions, and over a file's end.
std::string trail_with_heartbeats() {
  MemoryFiles files;
  const Path path = CaptureBench::kTrail;
  trail::Writer writer{files, path, trail::create(files, path, {1, 1, "fuzz", 15}), {.file_bytes = 256}};
  for (std::uint64_t number = 1; number <= 3; ++number) {
    const Timestamp time = kPostgresEpoch + std::chrono::seconds(number);
    writer.begin({{1, {number}}, number, time});
    writer.commit();
    writer.write_heartbeat({time, Duration{5}, {{"ext", time}, {"pump", time}}});
  }
  std::string all;
  for (const std::uint32_t sequence : trail::list_files(files, path))
    all += files.content(trail::file_path(path, sequence));
  return all;
}

void write_scenes(const Recording& recording) {
  const std::string start{static_cast<char>(recording.source.identity.major_version), 0, 0};
  for (const auto& [name, records] : recording.scenes) write_seed("wal", name, start + joined(records));
  for (const char* name : {"rows", "savepoints", "sequence", "large-objects", "truncate", "add-column", "partition"})
    write_seed("trails", name, joined(trail_of(recording.source, recording.scenes.at(name))));
  write_seed("trails", "heartbeats", trail_with_heartbeats());
}

void write_samples(const Recording& recording) {
  constexpr std::string_view kAlsoAsCarried =
      " numeric scaled money date timetz timestamptz interval varbit box path int4s texts hstore geometry sparsevec ";
  TypeResolver types{recording.source.dictionary};
  char number = 0;
  for (const AttributeRow& column : recording.source.sample_columns()) {
    const std::string name{column.name};
    Record insert;
    for (const std::string& bytes : recording.samples.at(name)) {
      parse_record(bytes, recording.source.dictionary.server(), insert);
      if (insert.manager == ResourceManager::kHeap) break;
    }
    const Bytes tuple = insert.heap_block().data;
    const std::string stored{tuple.substr(tuple_header_bytes(tuple))};
    write_seed("values", name, std::string{number, 's'} + stored);
    if (test::has(kAlsoAsCarried, ' ' + name + ' ')) {
      const StoredColumn described = types.stored_column(column).value();
      RowDecoder decoder;
      const Bytes image = decoder.inserted_image({&described, 1}, std::string{1, 0, 0, 0, 24, 0} + stored);
      write_seed("values", name + "-carried", std::string{number, 'c'}.append(ImageReader{image}.next().bytes));
    }
    ++number;
  }
}

// Without the version, the size and the checksum. `between` goes in their place.
void write_unsealed(std::string_view name, const std::string& file, Bytes between = "") {
  write_seed("checkpoints", name, file.substr(0, 8).append(between) + file.substr(16, file.size() - 20));
}

Blob small_dictionary(const Dictionary& whole) {
  Dictionary few{whole.server(), "LATIN1"};
  few.begin_commit(kFirstRecord);
  for (const Catalog catalog : {Catalog::kClass, Catalog::kIndex, Catalog::kEnum})
    few.put(catalog, whole.rows(catalog).rbegin()->second);
  return to_blob(few);
}

void write_small_files(const Source& source, const test::TestHome& real) {
  MemoryFiles files;
  const Home home{files, "/home"};
  Checkpoint checkpoint = read_checkpoint(local_file_system(), real / "dirchk/ext.cpe");
  WalState state = decode_wal_state(checkpoint.source);
  state.dictionary = small_dictionary(source.dictionary);
  state.progress.catalog_files.resize(2);
  state.overrides.push_back({.xid = Xid{700}, .subtransactions = {Xid{701}}});
  checkpoint.source = encode_wal_state(state);
  write_checkpoint(files, "/extract", checkpoint);
  write_unsealed("extract", files.content("/extract"));

  const Transaction transaction{{1, kFirstRecord}, 700, kPostgresEpoch, "01"};
  const PumpPoint point{transaction.csn, {1, 100}, transaction.commit_time};
  write_pump_checkpoint(home, "pump", {"dirdat/aa", 1, point, {{"ra", kMiB}}, {{"far:7809/ra", {point, point.csn}}}});
  write_unsealed("pump", files.content("/home/dirchk/pump.cpe"));
  replicat::write_checkpoint(home, "rep",
                             {.trail = "dirdat/aa",
                              .table = {"redogate", "checkpoint"},
                              .filter = {.first_time = kPostgresEpoch},
                              .written = kPostgresEpoch,
                              .first_file_held = 1,
                              .first_file_for_failover = 1,
                              .standby_wait = replicat::StandbyWait{2, kPostgresEpoch}});
  write_unsealed("replicat", files.content("/home/dirchk/rep.cpr"));
  const replicat::ErrorQueue queue{home, "rep"};
  queue.finish(*queue.begin(transaction, {}), {transaction, 1, "23505", "a duplicate key"});
  write_unsealed("parked", files.content(queue.trail_of(transaction.csn) += "reason"));

  write_unsealed("status", test::read_file(real / "dirpcs/ext.status"));
  write_unsealed("statistics", test::read_file(real / "dirchk/ext.stats"));
  for (const std::string& name : real.files_in("dirpcs")) {
    if (name.ends_with(".def")) write_unsealed("definitions", test::read_file(real / "dirpcs" / name));
  }
}

// With the scene's transaction still open.
void write_bounded_recovery(const Source& source, const std::string& name, Records records) {
  MemoryFiles files;
  CaptureBench bench{files, source.identity, source.start()};
  records.pop_back();
  capture_records(records, bench.capture());
  OpenTransaction& open = *bench.capture().open_transactions().oldest_first().at(0);

  ByteBuffer chunks;
  chunks.append("BRCHUNKS");
  chunks.put_string(source.pages.save().front()->substr(0, 28) + "\1\5tuple");  // Its header, and a single tuple.
  open.queue.read(files, [&](Bytes entries) { chunks.append(entries); });
  write_seed("checkpoints", "br-entries-" + name, chunks.view());
  if (name != "rows") return;

  const Path folder = "/BR";
  BoundedRecovery{files, folder, 1, wal_br_format()}.save(
      {{to_blob(bench.capture().progress()), small_dictionary(source.dictionary), {}}, {{open, open.queue.share()}}});
  ByteBuffer named;
  named.put_varint(files.list(folder).size() - 1);
  for (const std::string& file : files.list(folder)) {
    if (!file.ends_with(".br")) continue;
    named.put_string(file);
    named.put_string(files.content(folder / file));
  }
  write_unsealed("br-manifest", files.content(folder / "0000000000000001.manifest"), named.view());
}

struct Transcript final : net::Link {
  void send(std::uint8_t kind, Bytes payload) override {
    bytes.put(static_cast<std::uint32_t>(payload.size()));
    bytes.put(kind);
    bytes.append(payload);
  }
  std::size_t unsent_bytes() const override { return 0; }
  std::optional<Frame> receive(Duration /*longest_silence*/) override { return std::nullopt; }
  std::vector<std::string> peer_names() override { return {}; }

  ByteBuffer bytes;
};

void write_frames(const Recording& recording) {
  for (const auto& [scene, compress] : {std::pair{"rows", false}, {"whole-rows", true}}) {
    Transcript pump;
    net::send_open(pump, {"./dirdat/ra", {1, 1, "fuzz", 15}});
    for (const std::string& file : trail_of(recording.source, recording.scenes.at(scene))) {
      ByteReader reader{file};
      trail::decode_file_header(reader, "");
      net::DataCodec{}.send(pump, reader.rest(), compress);
    }
    write_seed("frames", scene, pump.bytes.view());
  }
  Transcript manager;
  net::send_greeting(manager);
  net::send_ready(manager, {{1, 100}});
  manager.send(0, "");
  net::send_acknowledgement(manager, 100);
  net::send_refusal(manager, {Code::kDiskFull, "the disk is full", "Make room."});
  write_seed("frames", "manager", manager.bytes.view());

  using namespace std::string_view_literals;
  Transcript command;
  net::send_command(command, {"./dirdat/ra", {1, 1, "fuzz", 15}, "rep"});
  // The command, a warning, a flush of the log, a request for rows, and one row.
  for (const Bytes packet :
       {"\0\0\0\0\0\4WAIT\0\0\0\3ext\0\0\0"sv, "\0\1\0\0\0\3\3\2hi\0"sv, "\0\2\0\0\0\2\0\0\1\0\0\0\0\0\0\0"sv,
        "\0\3\0\0\0\1\0\0\0\0"sv, "\0\4\0\0\0\0\1\0\0\2\0"sv})
    net::DataCodec{}.send(command, packet, false);
  write_seed("frames", "command", command.bytes.view());
}

// Of MariaDB, or with MYSQL_BIN of MySQL.
void write_binlog() {
  namespace binlog = extract::binlog;
  constexpr std::size_t kBytesOfMagic = 4;
  test::MysqlServer server;
  const test::MysqlDatabase source = server.create();
  const auto write = [&](std::string_view name, const std::string& statements) {
    source.sql("FLUSH BINARY LOGS; " + statements);
    const std::string log = test::read_file(server.logs().back());
    ByteBuffer seed;
    for (Bytes rest = Bytes{log}.substr(kBytesOfMagic); !rest.empty(); rest.remove_prefix(binlog::size_of_event(rest)))
      seed.put_string(rest.substr(0, binlog::size_of_event(rest) - (seed.empty() ? 0 : sizeof(std::uint32_t))));
    write_seed("binlog", fmt::format("{}-{}", test::is_mariadb() ? "mariadb" : "mysql", name), seed.view());
  };
  write(
      "values",
      R"(CREATE TABLE v (id bigint unsigned AUTO_INCREMENT PRIMARY KEY, d decimal(14,4), f float, b bit(9), y year, a date, t time(2),
      m datetime(3), s timestamp(6) NULL, c char(9) CHARACTER SET utf16, l text CHARACTER SET latin1, e enum('a'), z set('a', 'b'), n binary(3), g point, j json);
      INSERT INTO v VALUES (1, -1.5, 2, 3, 2000, '2000-01-02', '-1:2:3.4', '2000-01-02 3:4:5.6', '2000-01-02', 'a', 'é', 1, 3, 'a', point(1, 2),
                            json_object('a', json_array(1, 2.5, 3e0, null, 'x', date '2000-01-01')));
      UPDATE v SET id = 2; DELETE FROM v; TRUNCATE v)");
  write(
      "schemas",
      R"(CREATE TABLE p (id int PRIMARY KEY, n varchar(9) NOT NULL DEFAULT 'a' UNIQUE); CREATE TABLE q (p int, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE ON UPDATE SET NULL);
      INSERT INTO p (id) VALUES (1); UPDATE p SET id = 2; DELETE FROM p; ALTER TABLE p ADD m decimal(3,1) DEFAULT -1 FIRST, CHANGE n o varchar(99), ADD INDEX (m);
      CREATE TABLE _p_gho LIKE p; RENAME TABLE p TO _p_del, _p_gho TO p; DROP TABLE q, _p_del)");
  write("prepared",
        "CREATE TABLE x (n int); XA START 'x'; INSERT INTO x VALUES (1); SAVEPOINT s; INSERT INTO x VALUES (2); XA END "
        "'x'; XA PREPARE 'x'; XA COMMIT 'x'");
  write("compressed",
        std::string{test::is_mariadb() ? "SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10;"
                                       : "SET binlog_row_value_options = PARTIAL_JSON;"} +
            "CREATE TABLE k (j json); INSERT INTO k VALUES (json_object('a', 1, 'b', repeat('x', 99))); UPDATE k SET j "
            "= json_set(j, '$.a', 2);" +
            (test::is_mariadb() ? "" : "SET binlog_transaction_compression = ON;") + "DELETE FROM k");
}

// Of the large transaction, only so many rows as show each of its messages.
void write_pgoutput() {
  const test::HostedPair pair{R"(CREATE TABLE t (id int PRIMARY KEY, b bool, y bytea, c "char", f float8, n numeric,
      d date, z timetz, m timestamptz, i interval, u uuid, j jsonb))"};
  pair.add();
  pair.add_trigger();
  const auto write = [&](std::string_view name, const std::string& statements) {
    pair.write(statements);
    const postgres::Result sent = pair.source.connect().query(
        "SELECT data FROM pg_logical_slot_get_binary_changes($1::text::name, NULL, NULL, 'proto_version', '2', "
        "'streaming', 'on', "
        "'messages', 'on', 'publication_names', $1 || ',' || $1 || '_inserts')",
        {pair.slot()}, postgres::ResultFormat::kBinary);
    ByteBuffer seed;
    for (int row = 0; row < sent.rows(); ++row) {
      if (name != "pieces" || row % 400 == 0 || !sent.value(row, 0).starts_with('I'))
        seed.put_string(sent.value(row, 0));
    }
    write_seed("pgoutput", name, seed.view());
  };
  write("rows",
        R"(INSERT INTO t VALUES (1, true, 'a', 'a', 1.5, -12.3400, '0044-03-15 BC', '1:2:3+05:30', '2030-01-02 3:4:5.6',
      '-1 year 2 days 3 s', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '[1]');
      UPDATE t SET id = 2; DELETE FROM t; TRUNCATE t; SELECT pg_logical_emit_message(true, 'redogate', ''))");
  write("pieces",
        "BEGIN; INSERT INTO t SELECT generate_series(1, 900); SAVEPOINT s; "
        "INSERT INTO t SELECT generate_series(901, 1800); ROLLBACK TO s; COMMIT");
  write("trigger", "CREATE TABLE u (id int PRIMARY KEY); DROP TABLE u");
}

}  // namespace
}  // namespace redogate::fuzz

// With an argument, only the seeds of binlogs.
int main(int count, char** /*arguments*/) try {
  using namespace redogate;
  fuzz::write_binlog();
  if (count > 1) return 0;
  fuzz::write_pgoutput();
  const test::TestHome home;
  const fuzz::Recording recording = fuzz::record(home);
  test::write_file(fuzz::Source::file(), recording.source.encode());
  fuzz::write_scenes(recording);
  fuzz::write_samples(recording);
  fuzz::write_small_files(recording.source, home);
  for (const char* scene : {"rows", "large-objects", "add-column"})
    fuzz::write_bounded_recovery(recording.source, scene, recording.scenes.at(scene));
  fuzz::write_frames(recording);
} catch (const std::exception& failure) {
  fmt::print(stderr, "{}\n", failure.what());
  return 1;
}
