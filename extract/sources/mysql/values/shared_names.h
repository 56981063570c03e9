// What the source shares with the target for MySQL.
#pragma once

#include "common/mysql/schema/table_editor.h"
#include "common/mysql/values/value_writer.h"

namespace redogate::extract::binlog {

using mysql::Column, mysql::Default, mysql::ForeignKey, mysql::Index, mysql::Names, mysql::Table;
using mysql::ColumnType, mysql::Kind, mysql::Moment, mysql::ValueWriter;
using mysql::Dialect, mysql::Session, mysql::TableEditor, mysql::Token, mysql::Words;
using mysql::has_name, mysql::id_of_table, mysql::kPrimary, mysql::parse_moment, mysql::tokens_of;

}  // namespace redogate::extract::binlog
