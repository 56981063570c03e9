#include "replicat/apply/ddl_applier.h"

#include <fmt/core.h>

#include "common/base/text.h"
#include "common/change/datetime_text.h"
#include "common/daemon/log.h"

namespace redogate::replicat {
namespace {

constexpr std::size_t kLongestStatementInMessage = 500;
constexpr const char* kNotSupported = "0A000";

bool creates_table(const Ddl& ddl) {
  return ddl.effect == DdlEffect::kCreateTable || ddl.effect == DdlEffect::kCreateParent;
}

bool moves_rows(const Ddl& ddl) {
  return ddl.effect == DdlEffect::kAttach || ddl.effect == DdlEffect::kDetach ||
         (ddl.effect == DdlEffect::kDropTable && !ddl.follows_parent);
}

TableDefinition as_named_before(const Ddl& ddl) {
  TableDefinition table = ddl.table;
  if (ddl.effect == DdlEffect::kMove && ddl.from.kind == ObjectName::Kind::kTable) table.name = ddl.from.name;
  return table;
}

// A bound that overlaps, or does not suit the key.
bool says_partitioned_differently(const Refusal& refusal) {
  return refusal.sqlstate() == "42P16" || refusal.sqlstate() == "42P17" || refusal.sqlstate() == "42804" ||
         refusal.sqlstate() == "23514" || refusal.sqlstate().starts_with("22");
}

std::string next_step_after(const Ddl& ddl, const Refusal& refusal) {
  if (refusal.sqlstate() == "42704" || refusal.sqlstate() == "42883")
    return "Create on the target what it lacks, such as an extension or a collation, and start the replicat again.";
  if (refusal.sqlstate() == "23503" && ddl.effect == DdlEffect::kRetypeColumn)
    return "The table is empty at this point, to be filled again. Drop that foreign key for the time being, or add "
           "IGNORERELOADS to the MAP.";
  return fmt::format(
      "Mend the target and start the replicat again. To go on without it, add DDLERROR {} DISCARD, or an EXCLUDE to "
      "DDL.",
      refusal.sqlstate());
}

std::string shortened(const std::string& statement) {
  std::size_t cut = kLongestStatementInMessage;
  if (statement.size() <= cut) return statement;
  while (continues_utf8_character(statement[cut])) --cut;
  return statement.substr(0, cut) + "...";
}

}  // namespace

// A table that is renamed is mapped if either of its names is.
std::vector<Destination> DdlApplier::destinations(const Ddl& ddl) const {
  if (!ddl.is_of_table()) return {};
  std::vector<Destination> found = destinations_of(router_.settings(), ddl.table);
  if (found.empty()) found = destinations_of(router_.settings(), as_named_before(ddl));
  std::set<TableName> seen;
  std::erase_if(found, [&](const Destination& destination) { return !seen.insert(destination.name).second; });
  return found;
}

bool DdlApplier::admits(const Ddl& ddl) const {
  const bool mapped = ddl.is_of_table() ? !destinations(ddl).empty()
                                        : ddl.needed || router_.rule_for_schema(ddl.object.schema) != nullptr ||
                                              router_.rule_for_schema(ddl.to.name.schema) != nullptr;
  return settings_.filter.admits(ddl, mapped);
}

MappedDdl DdlApplier::map(const Ddl& ddl, const Destination* destination) const {
  MappedDdl mapped = map_ddl(router_, ddl, destination);
  mapped.may_fail |= !settings_.errors.empty();
  return mapped;
}

MappedDdl map_ddl(const Router& router, const Ddl& ddl, const Destination* destination) {
  const MapRule* rule = destination != nullptr ? destination->rule : nullptr;
  const auto target_name = [&](const ObjectName& object) { return object.current(router.target_name(object, rule)); };
  MappedDdl mapped{ddl, target_name({ObjectName::Kind::kTable, ddl.table.name}), target_name(ddl.from),
                   target_name(ddl.to), ddl.statement.render(target_name)};
  mapped.may_fail =
      ddl.optional || ddl.condition != DdlCondition::kAlways || (creates_table(ddl) && !ddl.table.ancestors.empty());
  if (ddl.effect != DdlEffect::kMove) return mapped;
  mapped.statement = move_statement(ddl.object_type, mapped.from, mapped.to, ddl.to.id);
  if (ddl.from.kind == ObjectName::Kind::kTable) mapped.table = mapped.from;
  return mapped;
}

void DdlApplier::apply(const Ddl& ddl, std::uint64_t xid, const std::string& place) {
  if (!ddl.omitted.empty()) return report_omission(ddl, xid, place);
  const std::vector<Destination> found = destinations(ddl);
  if (found.empty()) apply_with_rules(map(ddl, nullptr), nullptr, place);
  for (const Destination& destination : found) {
    if (!destination.rule->rows.column_map && !destination.rule->toggles.converts()) {
      apply_with_rules(map(ddl, &destination), &destination, place);
      continue;
    }
    Ddl left_out = ddl;
    left_out.omitted =
        fmt::format("the statement, because the MAP at {} gives the table another shape", destination.rule->place);
    report_omission(left_out, xid, place);
  }
}

void DdlApplier::report_omission(const Ddl& ddl, std::uint64_t xid, const std::string& place) {
  log_warning(Code::kDdlOmitted, omission_warning(ddl, xid));
  discards_.add(fmt::format("{}  {}, {}\n  not replicated: {}\n\n", utc_text(wall_clock()), printable(describe(ddl)),
                            place, printable(ddl.omitted)));
}

void DdlApplier::apply_with_rules(const MappedDdl& mapped, const Destination* destination, const std::string& place) {
  const std::string statement = mapped.statement.empty() ? describe(mapped.source) : mapped.statement;
  for (std::uint64_t failures = 1;; ++failures) {
    try {
      const std::string outcome = try_to_apply(mapped, destination);
      if (settings_.report) log_info(Code::kDdl, fmt::format("DDL {}, {}: {}", outcome, place, statement));
      return;
    } catch (const Refusal& refusal) {
      const DdlErrorRule rule = rule_for(refusal);
      const std::string failure = fmt::format("cannot apply {}, {}: {}. The statement is: {}", describe(mapped.source),
                                              place, refusal.what(), shortened(statement));
      if (mapped.source.optional)
        return log_warning(Code::kDdlFailed, failure + ". It is skipped, as no captured rows depend on it");
      if (failures <= rule.retries) {
        log_warning(Code::kDdlFailed, fmt::format("{}. Trying again, {} of {} times", failure, failures, rule.retries));
        if (stop_ != nullptr && stop_->wait_for(rule.delay)) throw StopRequested{};
        continue;
      }
      const bool ignores = rule.action == DdlErrorRule::Action::kIgnore;
      if (!ignores) {
        discards_.add(fmt::format("{}  {}, {}\n  {}\n  {}\n\n", utc_text(wall_clock()),
                                  printable(describe(mapped.source)), place, printable(refusal.what()),
                                  printable(statement)));
      }
      if (rule.action != DdlErrorRule::Action::kAbend)
        return log_warning(Code::kDdlFailed,
                           fmt::format("{}. It is {}, as DDLERROR says", failure, ignores ? "ignored" : "discarded"));
      discards_.write_pending();
      throw Error{Code::kDdlFailed, failure, next_step_after(mapped.source, refusal)};
    }
  }
}

DdlErrorRule DdlApplier::rule_for(const Refusal& refusal) const {
  DdlErrorRule chosen;
  for (const DdlErrorRule& rule : settings_.errors) {
    if (rule.sqlstate == refusal.sqlstate() || (rule.sqlstate.empty() && chosen.sqlstate.empty())) chosen = rule;
  }
  return chosen;
}

// Returns what became of it.
std::string DdlApplier::try_to_apply(const MappedDdl& mapped, const Destination* destination) {
  const Ddl& ddl = mapped.source;
  if (const MapRule* rule = ddl.object_type == "SCHEMA" ? router_.rule_for_schema(ddl.object.schema) : nullptr;
      rule != nullptr && funnels(rule->source.schema, rule->target.schema)) {
    return "skipped, as several schemas share one on the target";
  }
  if (destination != nullptr && is_merged_into_parent(mapped, *destination)) {
    if (!moves_rows(ddl)) return "skipped, as the target has no such partition";
    throw Refusal{fmt::format("the target has no table {} with the same bounds, and this adds the partition's rows to "
                              "its parent or removes "
                              "them; do the same there",
                              to_string(mapped.table)),
                  false, kNotSupported};
  }
  if (destination != nullptr) {
    check_rows_were_applied(ddl, *destination);
    check_table_is_its_own(mapped, *destination);
  }
  try {
    return target_.apply_ddl(mapped);
  } catch (const Refusal& refusal) {
    if (!creates_table(ddl) || ddl.table.ancestors.empty() || !says_partitioned_differently(refusal)) throw;
    log_warning(Code::kMapWarning, fmt::format("partition {} is not created, so its rows go to its parent: {}",
                                               to_string(mapped.table), refusal.what()));
    return "skipped, as the target is partitioned differently";
  }
}

bool DdlApplier::is_merged_into_parent(const MappedDdl& mapped, const Destination& destination) {
  const Ddl& ddl = mapped.source;
  if (ddl.table.ancestors.empty()) return false;
  if (target_.has_table(mapped.table)) {
    // It may hold other rows than the source's of that name.
    return moves_rows(ddl) && !router_.has_counterpart(ddl.table, 0, mapped.table) &&
           router_.reachable_destinations(ddl.table).front().ancestor > 0;
  }
  const TableName parent =
      router_.target_name({ObjectName::Kind::kTable, ddl.table.ancestors.front()}, destination.rule);
  if (creates_table(ddl) && target_.is_partitioned(parent)) return false;
  return router_.reachable_destinations(ddl.table).front().ancestor > 0;
}

void DdlApplier::check_rows_were_applied(const Ddl& ddl, const Destination& destination) const {
  const bool is_renamed = ddl.effect == DdlEffect::kMove && ddl.object_type == "TABLE";
  if (is_renamed ? destinations_of(router_.settings(), as_named_before(ddl)).empty()
                 : ddl.effect == DdlEffect::kAttach && destination.ancestor > 0) {
    throw Refusal{
        "this brings a table under a MAP that none named so far, so the target lacks its changes; copy the table "
        "there, and do the same",
        false, kNotSupported};
  }
}

void DdlApplier::check_table_is_its_own(const MappedDdl& mapped, const Destination& destination) const {
  const Ddl& ddl = mapped.source;
  const bool takes_table = ddl.effect == DdlEffect::kDropTable ||
                           (ddl.effect == DdlEffect::kMove && ddl.from.kind == ObjectName::Kind::kTable);
  if (ddl.effect == DdlEffect::kDropTable && !destination.rule->toggles.passes(Operation::kTruncate))
    throw Refusal{"the MAP keeps deleted or truncated rows, and they would go with the table", false, kNotSupported};
  if ((!takes_table && ddl.effect != DdlEffect::kDropColumn) || mapped.statement.empty()) return;
  const TableDefinition table = as_named_before(ddl);
  const bool is_shared =
      std::ranges::any_of(destinations_of(router_.settings(), table), [&](const Destination& earlier) {
        return earlier.ancestor == 0 && router_.may_share_target(*earlier.rule, table.name);
      });
  if (is_shared)
    throw Refusal{fmt::format("the MAP statements let {} hold the rows of other tables too", to_string(mapped.table)),
                  false, kNotSupported};
}

}  // namespace redogate::replicat
