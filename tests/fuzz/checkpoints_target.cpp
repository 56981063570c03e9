// Checkpoints, BR files and the other small files of a home, with what is done with them next.
//
// An input has a file's magic and then its body, which is sealed here. A BR manifest has the files that it names in
// between. After "BRCHUNKS" come a page and a transaction's entries, which are saved as a BR checkpoint here.
#include "admin/commands/commands.h"
#include "admin/groups/log_check.h"
#include "admin/rgsci/command_table.h"
#include "common/base/sealed.h"
#include "common/daemon/mailbox.h"
#include "common/daemon/published_tables.h"
#include "common/daemon/trail_readers.h"
#include "extract/run/checkpoint.h"
#include "extract/sources/postgres_wal/log/timeline.h"
#include "extract/sources/postgres_wal/log/timeline_choice.h"
#include "extract/sources/postgres_wal/recovery/page_file.h"
#include "extract/sources/postgres_wal/recovery/rewind.h"
#include "replicat/run/checkpoint.h"
#include "tests/fuzz/consumers.h"
#include "tests/fuzz/shell_bench.h"
#include "tests/fuzz/source.h"
#include "tests/fuzz/targets.h"

namespace redogate::fuzz {
namespace {

using namespace extract;

const Path kBrFolder = "/BR/ext";

void show(ShellBench& shell, std::string_view line) {
  const params::Statement statement = params::command_statement(line);
  params::Scanner in{statement};
  admin::Call call{shell.session(), in, false};
  admin::take_command(in).run(call);
  expect_json(call.answer.json());
  if (!call.failures.empty()) throw Error{call.failures.front()};
}

// The open transactions are forced out, so that their entries are read.
void resume(MemoryFiles& files) {
  BoundedRecovery saved{files, kBrFolder, 1, wal_br_format()};
  CaptureStart start = load_capture(saved).value();
  start.dictionary = Source::recorded().dictionary;
  CaptureBench bench{files, Source::recorded().identity, std::move(start)};
  for (const OpenTransaction* open : bench.capture().open_transactions().oldest_first())
    bench.capture().add_override(Override::Action::kForce, open->xid);
  bench.capture().carry_out_overrides();
  bench.finish();
}

void read_manifest(MemoryFiles& files, const SealedFormat& format, ByteReader input) {
  try {
    for (std::size_t left = input.read_count("the files"); left > 0; --left) {
      const Path name{input.read_string("a name")};
      files.put(kBrFolder / name, input.read_string("a file"));
    }
  } catch (const Malformed& malformed) {
    refuse(malformed.what());
  }
  files.put(kBrFolder / "0000000000000001.manifest", seal(format, input.rest()));
  resume(files);
}

void read_chunks(MemoryFiles& files, ByteReader input) {
  const Source& source = Source::recorded();
  BrSnapshot snapshot{{to_blob(source.progress), to_blob(Dictionary{source.dictionary.server(), "UTF8"}), {}}};
  try {
    snapshot.source.pages.push_back(to_blob(input.read_string("a page")));
  } catch (const Malformed& malformed) {
    refuse(malformed.what());
  }
  const auto entries = std::make_shared<ByteBuffer>();
  entries->append(input.rest());
  snapshot.transactions.push_back({{.xid = Xid{1000}, .first_lsn = kFirstRecord, .changes_catalogs = true},
                                   {{1, static_cast<std::uint32_t>(entries->size()), entries}}});
  BoundedRecovery{files, kBrFolder, 1, wal_br_format()}.save(std::move(snapshot));
  resume(files);
}

void read_extract_checkpoint(ShellBench& shell, const Path& file) {
  const WalState state = decode_wal_state(read_checkpoint(shell.files(), file).source);
  state.place_of(state.resume_point(state.progress.read));
  show(shell, "INFO EXTTRAIL");
  dictionary_of(rewound(state, state.progress.read.point())).classes();
}

}  // namespace

void read_state_file(Bytes input) {
  if (input.size() < 8) refuse("it has no magic");
  const SealedFormat format{input.substr(0, 8), 1, "file"};
  const Bytes body = input.substr(8);
  ShellBench shell;
  const Home& home = shell.session().home;
  const auto put = [&](const Path& file) {
    shell.files().put(file, seal(format, body));
    return file;
  };
  replicat::write_checkpoint(home, "rep", {.trail = "./dirdat/aa", .table = {"redogate", "checkpoint"}});
  if (format.magic == "RGBOUNDR") return read_manifest(shell.files(), format, ByteReader{body});
  if (format.magic == "BRCHUNKS") return read_chunks(shell.files(), ByteReader{body});
  if (format.magic == "RGEXTCHK" || format.magic == "RGPMPCHK") {
    const Path file = put(home.checkpoint_file({GroupKind::kExtract, "ext"}));
    if (format.magic == "RGEXTCHK") read_extract_checkpoint(shell, file);
    return show(shell, "INFO ext, DETAIL, SHOWCH");
  }
  if (format.magic == "RGREPCHK" || format.magic == "RGSTATUS") {
    put(format.magic == "RGSTATUS" ? home.status_file("rep") : home.checkpoint_file({GroupKind::kReplicat, "rep"}));
    return show(shell, "INFO rep, DETAIL, SHOWCH");
  }
  if (format.magic == "RGLOGHLD") {
    put(admin::log_check_file(home, "ext"));
    if (!admin::read_log_check(home, "ext")) refuse("it is no check of a log");
    return;
  }
  if (format.magic == "RGTIMELN") {
    put(home.root() / "dirchk/ext.timeline");
    read_timeline_choice(home, "ext");
    return;
  }
  if (format.magic == "RGCATPGS") {
    WalState state;
    state.restart = {1, Lsn{1000}};
    if (read_page_file(shell.files(), put(page_file_of(home, "ext")), state).save().empty()) refuse("it has no pages");
    return;
  }
  if (format.magic == "HISTORY\n") {
    const TimelineHistory history = TimelineHistory::parse(9, body, "file");
    expect(history.end_of(history.timeline_at(kFirstRecord)) > kFirstRecord, "a place is before its timeline's end");
    return;
  }
  if (format.magic == "RGREADER") {
    follow_reader_record(shell.files(), put(home.root() / "dirdat/aa.reader.rep.1"));
    return;
  }
  if (format.magic == "RGHOLDER") {
    if (!LockRecord::decode(seal(format, body))) refuse("it is no record of a holder");
    return;
  }
  if (format.magic == "RGREPLY ") {
    read_mailed_reply(shell.files(), put(home.root() / "dirpcs/1.reply"));
    return;
  }
  if (format.magic == "RGCOUNTS") {
    put(home.statistics_file("rep"));
    return show(shell, "STATS rep, REPORTRATE SEC");
  }
  if (format.magic == "RGPARKED") {
    put(home.error_queue("rep") / "1.reason");
    return show(shell, "LIST ERRORS rep");
  }
  put(home.root() / "dirpcs/0000000000000001.def");
  if (!read_published_tables(home, 1)) refuse("it has no definitions");
}

}  // namespace redogate::fuzz
