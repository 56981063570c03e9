// Takes readings of the source's catalogs, and tells cheaply whether they have changed.
#pragma once

#include "common/change/snapshot.h"
#include "common/postgres/connection.h"
#include "extract/sources/postgres_logical/schema/reading.h"
#include "extract/sources/postgres_logical/server/own_objects.h"
#include "extract/sources/postgres_wal/wal/source_identity.h"

namespace redogate::extract::logical {

struct Glance {
  Snapshot snapshot;        // It has no `durable_at`, and goes by xids alone.
  std::string fingerprint;  // Any DDL changes it.
  bool has_large_objects = false;
};

std::string glance_sql(const postgres::Connection& connection);
Glance glance_in(const postgres::Result& answer);

// Both want a transaction that is REPEATABLE READ.
Dictionary read_whole_dictionary(postgres::Connection& connection, const SourceIdentity& source);
// It takes formulas from `known` if it can, since reading one waits for a lock on its table.
Reading read_catalogs(postgres::Connection& connection, const SourceIdentity& source, const OwnObjects& objects,
                      const std::map<Oid, std::string>& known);

}  // namespace redogate::extract::logical
