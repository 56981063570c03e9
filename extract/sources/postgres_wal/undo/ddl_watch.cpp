#include "extract/sources/postgres_wal/undo/ddl_watch.h"

#include <fmt/core.h>

namespace redogate::extract {
namespace {

// Its key begins with a table, or with 0 for a domain's constraint.
bool is_part_of_table(Catalog catalog) {
  using enum Catalog;
  return std::ranges::count(std::array{kAttribute, kIndex, kInherits, kConstraint, kDefault, kSequence, kPartitionKey,
                                       kTrigger, kPolicy, kRule},
                            catalog) != 0;
}

}  // namespace

CatalogWatch::CatalogWatch(const Dictionary& present, const WalState& state)
    : database_{state.source.database},
      tracker_{present, state.source.wal_version(), database_, state.progress.catalog_files, {}, false} {}

bool CatalogWatch::take(const Record& record, const std::optional<HeapEvent>& event,
                        const CatalogTracker::RowHandler& handle) {
  tracker_.take_images(record);
  const auto catalog = event ? tracker_.catalog_in(database_.id_of(event->block->file), record.lsn) : std::nullopt;
  if (!catalog) return false;
  if (holds_large_objects(*catalog)) {
    handle({*catalog, false, {}});
    return true;
  }
  tracker_.expect_change(*event, {}, record.lsn);
  const bool is_readable = !tracker_.missing_tuple(*event);
  if (is_readable && event->operation != HeapOperation::kInPlace) {
    tracker_.follow(*catalog, *event, record.lsn, record.xid, handle);
    return true;
  }
  tracker_.apply_to_page(*catalog, *event, record.lsn);
  if (!is_readable) handle({Catalog::kOwed, false, {}});
  return true;
}

bool DdlJudge::is_temporary_schema(Oid schema) const {
  const auto row = present_.find_row(Catalog::kNamespace, row_key(schema));
  return temporary_.contains(schema) ||
         (row && (NamedRow{*row}.name.starts_with("pg_temp_") || NamedRow{*row}.name.starts_with("pg_toast_temp_")));
}

void DdlJudge::take_class(const ClassRow& table) {
  if (table.persistence == relpersistence::kTemporary) {
    temporary_.insert(table.oid);
    return;
  }
  altered_.insert(table.oid);
  if (table.kind != relkind::kTable || table.rewrite_of != 0 || present_.find_class(table.oid)) return;
  if (!present_.find_row(Catalog::kNamespace, row_key(table.schema)) || chosen_.rule_for(table) != nullptr)
    findings_.insert(fmt::format("has DDL on {}, which is gone", display_name(table.name)));
}

void DdlJudge::take(Catalog catalog, Bytes row) {
  if (catalog == Catalog::kOwed) {
    findings_.insert("changes the catalogs, in a way that the log which is left does not show");
  } else if (catalog == Catalog::kClass) {
    take_class(ClassRow{row});
  } else if (is_part_of_table(catalog)) {
    altered_.insert(first_of_key(row_key(catalog, row)));
  } else if (!is_for_all_tables_ || catalog == Catalog::kDependency) {
    return;
  } else if (holds_large_objects(catalog)) {
    findings_.insert("changes a large object");
  } else if (catalog == Catalog::kNamespace && NamedRow{row}.name.starts_with("pg_")) {
    temporary_.insert(NamedRow{row}.oid);  // A session has made its first temporary table.
  } else if ((catalog != Catalog::kType || !is_temporary_schema(TypeRow{row}.schema)) &&
             (catalog != Catalog::kFunction || !is_temporary_schema(FunctionRow{row}.schema))) {
    findings_.insert(fmt::format("has DDL that changes {}", describe(catalog).name));
  }
}

std::set<std::string> DdlJudge::finish() {
  bool has_others = false;
  for (const Oid oid : std::exchange(altered_, {})) {
    const auto table = present_.find_class(oid);
    if (temporary_.contains(oid) || (table && table->persistence == relpersistence::kTemporary)) continue;
    const bool is_table = table && (table->kind == relkind::kTable || table->kind == relkind::kPartitionedTable);
    if (is_table && chosen_.rule_for(*table) != nullptr) {
      findings_.insert("has DDL on " + to_string(present_.name_of(*table)));
    } else {
      has_others = true;
    }
  }
  if (has_others && is_for_all_tables_ && findings_.empty()) findings_.insert("has DDL");
  temporary_.clear();
  return std::exchange(findings_, {});
}

}  // namespace redogate::extract
