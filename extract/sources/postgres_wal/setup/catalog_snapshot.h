// Reading the dictionary, and what goes with it, from a server by SQL.
#pragma once

#include <functional>

#include "common/change/snapshot.h"
#include "common/postgres/connection.h"
#include "extract/sources/postgres_wal/dictionary/dictionary.h"
#include "extract/sources/postgres_wal/wal/source_identity.h"

namespace redogate::extract {

// `tell` hears whom it is waiting for.
void wait_for_older_transactions(postgres::Connection& connection, const std::function<void(const std::string&)>& tell);

// Begins a transaction, and returns its snapshot without `durable_at`.
Snapshot begin_snapshot(postgres::Connection& connection);
Dictionary read_dictionary(postgres::Connection& connection, const SourceIdentity& source);
void copy_catalog(postgres::Connection& connection, Catalog catalog, Dictionary& dictionary);
// One for each field that is not only from the log.
std::vector<std::string> select_expressions(postgres::Connection& connection, const CatalogDescription& catalog);

// Makes all commits so far durable, and returns a position after them. A crash could otherwise lose some that a
// snapshot shows, and use their xids again.
Lsn make_commits_durable(postgres::Connection& connection);

}  // namespace redogate::extract
