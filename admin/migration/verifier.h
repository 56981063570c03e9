// Compares source and target through the mapping, while changes flow.
//
// Each side is read under a snapshot. The trail tells which transactions one has and the other may lack; the rows that
// those changed are in flight, and are not judged. A repair is made in the target's snapshot, so it fails rather than
// overwrite what the replicat has changed since.
#pragma once

#include "admin/migration/differences.h"
#include "admin/migration/scratch_table.h"
#include "extract/sources/source_snapshot.h"
#include "replicat/apply/origin_guard.h"
#include "replicat/loads/loads.h"

namespace redogate::admin {

struct Verdict {
  std::uint64_t rows = 0;
  std::uint64_t shipped = 0;  // From the source to the target, to be compared there.
  std::uint64_t in_flight = 0;
  std::uint64_t differing = 0;
  std::vector<Difference> first{};
  std::string obstacle{};  // Why the table was not compared or not repaired.
  bool is_settled = true;  // False if the obstacle may be gone in another round.
  bool is_missing = false;
  std::uint64_t filtered = 0;
};

// It keeps the tables' definitions as they were when it was made.
class Verifier {
 public:
  Verifier(const Pairing& pair, extract::SourceSnapshot& source, const std::vector<TablePattern>& patterns,
           std::function<void(Lsn)> wait_for_capture);

  std::vector<std::string> names() const;  // Of the target's tables.
  // Under one pair of snapshots. After a repair, the verdict is of what it found.
  std::map<std::string, Verdict> compare(std::span<const std::string> names, bool repairs);

 private:
  struct Examined {
    const TablePair& pair;
    std::unique_ptr<ScratchTable> in_flight;
    Verdict verdict{};
  };
  class Expectations;

  void add_member(const extract::SourceTable& table, const TablePointer& in_trail, replicat::Route& route);
  std::string name_of(const replicat::Route& route) const;
  void collect_in_flight(Csn from, Csn applied, std::map<std::string, Examined>& tables);
  void examine(Examined& table, bool repairs);

  const Pairing& pair_;
  extract::SourceSnapshot& source_;
  std::function<void(Lsn)> wait_for_capture_;
  std::unique_ptr<replicat::Target> target_;
  ReplicatSettings settings_;  // Without the feeds.
  replicat::Loads loads_;
  Statistics unused_;
  replicat::CollisionSwitches switches_;
  replicat::Router router_;
  replicat::Notebook notebook_;
  replicat::OriginGuard origins_;
  std::unique_ptr<extract::TableReader> reader_;
  // By TargetTable::storage: the level and name of the highest ancestor that rows are routed to.
  std::map<std::uint64_t, std::pair<std::size_t, std::string>> merged_;
  std::map<std::string, TablePair> pairs_;
  std::map<std::string, Verdict> unfit_;
};

}  // namespace redogate::admin
