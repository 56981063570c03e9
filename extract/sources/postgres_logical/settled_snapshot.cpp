#include "extract/sources/postgres_logical/settled_snapshot.h"

#include <algorithm>

#include "extract/sources/postgres_logical/schema/edits.h"
#include "extract/sources/postgres_logical/server/catalog_reader.h"
#include "extract/sources/postgres_wal/log/source_server.h"

namespace redogate::extract::logical {
namespace {

constexpr int kMostSnapshots = 20;

Dictionary present_dictionary(postgres::Connection& connection) {
  connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ");
  Dictionary dictionary = read_whole_dictionary(connection, identify_source(connection));
  connection.execute("COMMIT");
  return dictionary;
}

// As by TRUNCATE. DDL that gives a table a new file changes its columns too.
bool only_changes_file(const Dictionary& before, const Edit& edit) {
  const auto earlier = before.find_row(edit.catalog, row_key(edit.catalog, edit.row));
  if (edit.catalog != Catalog::kClass || edit.removed || !earlier) return false;
  std::string row = edit.row;
  for (const std::string_view field : {"relfilenode", "reltoastrelid"})
    row = with_field(Catalog::kClass, row, field, field_of(Catalog::kClass, *earlier, field));
  return row == *earlier;
}

}  // namespace

void SettledSnapshot::take() {
  if (!catch_up_) return ExportedSnapshot::take();
  postgres::Connection connection = connect_for_copy(login(), settings().group);
  Dictionary after = present_dictionary(connection);
  for (int round = 0; round < kMostSnapshots; ++round) {
    const Dictionary before = std::move(after);
    catch_up_(flush_log());
    ExportedSnapshot::take();
    after = present_dictionary(connection);
    if (std::ranges::all_of(edits_between(before, after),
                            [&](const Edit& edit) { return only_changes_file(before, edit); }))
      return;
  }
  throw Error{Code::kLoad, "the source's schema keeps changing", "Run the command again when no DDL is under way."};
}

}  // namespace redogate::extract::logical
