// Reads tables under a snapshot. No other session can join that, so all readers take turns on its connection.
#pragma once

#include <mutex>

#include "extract/sources/mysql/schema/scope.h"
#include "extract/sources/mysql/values/character_sets.h"
#include "extract/sources/source_snapshot.h"

namespace redogate::extract::binlog {

struct SnapshotSession {
  explicit SnapshotSession(const postgres::Login& login)
      : connection{login},
        sets{read_collations(connection), [this](const auto& query) { return connection.query(query); }} {}

  std::mutex mutex;
  mysql::Connection connection;
  CharacterSets sets;
};

std::unique_ptr<TableReader> open_table_reader(SnapshotSession& session, const Scope& scope);

}  // namespace redogate::extract::binlog
