// A snapshot for a copy that a logical slot's trail is to follow.
//
// DDL and new tables enter that trail later than they happen, at a mark. A copy must not have them sooner, or the
// replicat would get them twice. So the extract catches up first, and the schema must not have changed since.
#pragma once

#include "extract/sources/postgres_wal/copy/exported_snapshot.h"
#include "extract/sources/source.h"

namespace redogate::extract::logical {

class SettledSnapshot final : public ExportedSnapshot {
 public:
  SettledSnapshot(const Settings& settings, CatchUp catch_up)
      : ExportedSnapshot{settings}, catch_up_{std::move(catch_up)} {}

  void take() override;

 private:
  CatchUp catch_up_;
};

}  // namespace redogate::extract::logical
