#include "replicat/apply/rewrite_check.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"
#include "replicat/apply/table_creation.h"

namespace redogate::replicat {

void RewriteCheck::Digest::add(const TableDefinition& table, Bytes image) {
  const std::hash<Bytes> hash;
  const auto mix = [&](std::array<std::uint64_t, 3> parts) {
    return hash({reinterpret_cast<const char*>(parts.data()), sizeof parts});
  };
  ImageReader values{image};
  std::uint64_t row = 0;
  for (const ColumnDefinition& column : table.columns) {
    const Value value = values.next();
    if (!column.transient) row += mix({hash(column.name), static_cast<std::uint64_t>(value.state), hash(value.bytes)});
  }
  ++rows;
  sum += mix({row, 0, 0});
}

void RewriteCheck::expect(const Ddl& rewrite, const std::string& place, bool is_left_out) {
  if (expects(rewrite.table.source_id)) finish();  // It is rewritten a second time.
  sources_[rewrite.table.source_id] = is_left_out;
  if (is_left_out) return;
  place_ = place;
  std::vector<Destination> destinations = router_.reachable_destinations(rewrite.table);
  std::ranges::copy(change_tables_of(router_.settings(), rewrite.table), std::back_inserter(destinations));
  for (const Destination& destination : destinations) {
    const MapRule& rule = *destination.rule;
    if (rule.toggles.reloads == false) continue;
    if (target_.events() != nullptr || rule.rows.feed.is_set() || rule.toggles.converts())
      throw difference(rewrite.table.name, "computes the rows anew");
    expected_.try_emplace(destination.name, rewrite.table.name);
  }
}

void RewriteCheck::note_statement(const Ddl& ddl) {
  if (statement_.empty() && expects(ddl.table.source_id)) statement_ = ddl.statement.render();
}

void RewriteCheck::add(const Change& change, const TablePointer& owner, const Transaction& transaction) {
  if (change.operation != Operation::kInsert || sources_.at(owner->source_id)) return;
  create_tables_for_routes(router_, target_, owner);
  for (Route& route : router_.routes(owner)) {
    if (route.is_feed() || route.toggles.reloads == false) continue;
    const auto found = std::ranges::find_if(expected_, [&](const auto& entry) {
      return target_.inspector().normal(entry.first) == target_.inspector().normal(route.table->name);
    });
    if (found == expected_.end()) continue;
    found->second.definition = owner;
    const std::span<const Change> mapped =
        route.mapper ? route.mapper->map(change, {&transaction}).changes : std::span{&change, 1};
    for (const Change& row : mapped) found->second.digest.add(*route.table->source, row.new_image);
  }
}

bool RewriteCheck::agrees(const TableName& name, const Expected& expected) const {
  RowInspector& inspector = target_.expect_rows().inspector();
  if (!expected.definition) return !target_.tables().has_table(name) || inspector.is_empty(name);
  for (Route& route : router_.routes(expected.definition)) {
    if (inspector.normal(route.table->name) != inspector.normal(name)) continue;
    const TableDefinition& table = *route.table->source;
    Columns columns;
    for (std::size_t place = 0; place < table.columns.size(); ++place) {
      if (!table.columns[place].transient) columns.push_back(static_cast<std::uint16_t>(place));
    }
    Digest stored;
    std::vector<Value> values;
    const bool has_share = route.mapper && route.mapper->share_columns();
    inspector.scan(*route.table, columns, [&](Bytes image) {
      split_image(image, table.columns.size(), values);
      if (std::ranges::any_of(columns, [&](std::size_t place) { return !values[place].known(); }))
        throw Refusal{"the target keeps some of their values in another form", false, Refusal::kNotSupported};
      if (!has_share || route.mapper->is_in_share(values) != false) stored.add(table, image);
      return true;
    });
    return stored == expected.digest;
  }
  return false;
}

void RewriteCheck::finish() {
  for (const auto& [table, expected] : expected_) {
    std::string harm = fmt::format("gives the rows other values than {} has", to_string(table));
    try {
      if (agrees(table, expected)) continue;
    } catch (const Refusal& refusal) {
      harm = fmt::format("computes the rows anew, and those of {} cannot be compared ({})", to_string(table),
                         refusal.what());
    }
    throw difference(expected.source, harm);
  }
  forget();
}

void RewriteCheck::forget() {
  sources_.clear();
  expected_.clear();
  statement_.clear();
}

Error RewriteCheck::difference(const TableName& source, const std::string& harm) const {
  return undecided_ddl(fmt::format("ALTER TABLE {}, {},", to_string(source), place_), harm, statement_, source);
}

Error undecided_ddl(const std::string& what, const std::string& harm, const std::string& statement,
                    const TableName& object) {
  return {Code::kDdlUndecided,
          fmt::format("{} {}, and the parameters do not say what to do with DDL{}", what, harm,
                      statement.empty() ? "" : ". The statement is: " + statement),
          fmt::format(
              "Add DDL INCLUDE MAPPED to the replicat to have it applied, and start it again. Or make the same change "
              "on the target yourself. If the replicat still stops here then, or to leave the change out, start it "
              "with DDL EXCLUDE OBJNAME {} instead.",
              object.table.empty() ? display_name(object.schema) + ".*" : to_string(object))};
}

}  // namespace redogate::replicat
