// The SQL that the extract's readings and the DDL trigger share, so that both give the same rows.
#pragma once

#include "common/postgres/connection.h"
#include "extract/sources/postgres_logical/server/own_objects.h"
#include "extract/sources/postgres_wal/dictionary/catalogs.h"

namespace redogate::extract::logical {

struct CatalogSql {
  std::string fields;  // For catalog_row().
  std::string rows;
  std::string first_key;
  std::string condition = "true";
  std::string grouping{};  // A clause, for a catalog of which only digests are kept.
};

bool is_read_by_sql(Catalog catalog);
CatalogSql catalog_sql(postgres::Connection& connection, Catalog catalog);

// Both are about a row `c` of pg_class. The second is a query for at most one row: version, is_listed and has_updates.
std::string has_identity_sql();
std::string publishing_sql(const postgres::Connection& connection, const OwnObjects& objects);

}  // namespace redogate::extract::logical
