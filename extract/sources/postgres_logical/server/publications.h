// Keeps the captured tables in the publications, each by its own name.
//
// The server refuses to update a table that has no replica identity, if its updates are published. So no schema and no
// partitioned table is ever added, whose later tables might have none, and a table that loses its own is taken out.
#pragma once

#include "common/postgres/connection.h"
#include "extract/sources/findings.h"
#include "extract/sources/postgres_logical/schema/reading.h"
#include "extract/sources/postgres_logical/server/own_objects.h"

namespace redogate::extract::logical {

struct Alignment {
  std::set<Oid> to_withdraw, to_publish, to_publish_inserts;
  Findings findings;

  bool has_work() const { return !to_withdraw.empty() || !to_publish.empty() || !to_publish_inserts.empty(); }
};

void create_publications(postgres::Connection& connection, const OwnObjects& objects);  // Those that are missing.
void check_publications(postgres::Connection& connection, const OwnObjects& objects, const std::string& group);

Alignment plan_alignment(postgres::Connection& connection, const Reading& reading, const OwnObjects& objects,
                         const Settings& settings, bool has_large_objects);
// `is_decoding` says that the slot may have met the tables already.
void align(postgres::Connection& connection, const Alignment& alignment, const OwnObjects& objects, bool is_decoding);

// Begins a transaction in which no one else writes to these tables. It gives up after a moment, with a SqlError.
void begin_without_writers(postgres::Connection& connection, const std::set<Oid>& tables);

}  // namespace redogate::extract::logical
