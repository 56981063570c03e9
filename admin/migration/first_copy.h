// The first copy (INSTANTIATE): fills the target's tables from one snapshot of the source, while the source takes
// writes and the replicat may go on with its other tables.
//
// Every transaction must reach a copied table exactly once: through the snapshot if that shows it, and otherwise
// through the trail. A position cannot divide the two, since commits become visible in another order than they are
// logged. So the snapshot itself is stored, and the replicat asks it about each transaction. It is stored in the
// target, as notes of the replicat's checkpoint (replicat/loads/loads.h): one for the run, and one for each table.
//
// A run takes these steps.
//  1. Note the run as kCopying, with its tables, and have a running replicat read that. From now on the replicat leaves
//     those tables out, and keeps the trail. Its checkpoint becomes the run's `from`.
//  2. Wait for the source's open transactions, take a new snapshot, and note it. A transaction up to `from` may be in
//     the log and not yet visible; after the wait the snapshot shows it. If the new snapshot has other tables than were
//     noted, go back to 1. A replicat that is stopped and has applied nothing needs no wait.
//  3. Empty the tables where that was asked for, apply the DDL that they have not had (pending_ddl.h), and create those
//     that are missing.
//  4. Copy the rows in pieces, each a transaction of the target. When a unit (see LoadUnit) has all its rows and
//     indexes, note its tables as copied.
//  5. Copy sequences and large objects, and create the foreign keys.
//  6. Note this run, and those that it resumes, as kCopied, in one write. The replicat then reads the trail again from
//     each run's `from`, applies to that run's tables what its snapshot does not show, and notes the run as kFlowing.
//
// The copy holds no lock on the source but on the table that it reads. If DDL has changed that since the snapshot, the
// run ends and another resumes it. After a crash the operator gives the command again. The notes tell how far it got.
//  - Before the first note, no table has been touched.
//  - From 1 to 5 the run stays kCopying, so the replicat applies nothing to a table that is half filled. A unit that is
//    noted as copied keeps its rows and its old snapshot, unless DDL has changed it since. Any other is emptied and
//    copied under the new run's snapshot; that includes one whose last piece was committed just before the crash.
//    Statements that create something may then find it there, and 5 can be done any number of times.
//  - After the write of 6 the copy is complete. A replicat that was not told reads the notes when it next starts.
#pragma once

#include "admin/migration/parallel_copy.h"

namespace redogate::admin {

struct CopyOptions {
  std::vector<TablePattern> tables{};  // None means all, and the replicat must then be stopped.
  bool replaces = false;               // Rows that the target has are removed, instead of refused.
  std::size_t threads = 4;
};

struct CopyListener {
  std::function<void(const std::string&)> on_warning;
  std::function<void(const CopyProgress&)> on_progress;
};

struct CopyResult {
  bool was_resumed = false;
  std::size_t tables = 0;
  std::uint64_t rows = 0;
  std::uint64_t rows_set_aside = 0;      // Under REPERROR.
  std::vector<std::string> omissions{};  // What the target did not get as the source has it.
  Duration taken{};
  bool replicat_runs = false;
};

std::string to_string(const CopyResult& result);  // One sentence.

CopyResult make_first_copy(const Pairing& pair, const CopyOptions& options, const CopyListener& listener);

}  // namespace redogate::admin
