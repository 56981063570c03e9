// Puts what MySQL's DDL has done into the trail's records, whose statements are PostgreSQL's.
#pragma once

#include "extract/sources/mysql/schema/scope.h"
#include "extract/sources/mysql/schema/statement.h"

namespace redogate::extract::binlog {

// What has no translation comes as a record that is `omitted`.
std::vector<Ddl> records_of(const TableEvent& event, const Scope& scope);

// A replicat stops at it, since the table's rows have changed in a way that the trail does not have.
Ddl record_of_loss(const TableName& name, const std::string& why);

SequenceValue counter_of(const Table& table, std::uint64_t last_number);

SqlText sql_name_of(const TableName& table);
std::string sql_list(const Names& columns);

}  // namespace redogate::extract::binlog
