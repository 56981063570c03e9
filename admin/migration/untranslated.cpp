#include "admin/migration/untranslated.h"

#include <algorithm>
#include <array>

#include "common/change/definition.h"

namespace redogate::admin {
namespace {

constexpr std::array kKindsWithCode{"VIEW",      "MATERIALIZED VIEW", "FUNCTION", "PROCEDURE",
                                    "AGGREGATE", "TRIGGER",           "RULE",     "POLICY"};

}  // namespace

bool is_translated(const Sides& sides) {
  const replicat::DdlRunner* const runner = sides.target->ddl();
  return runner != nullptr &&
         (runner->translates() || (runner->takes_definitions() && !sides.source.environment().is_postgres()));
}

Findings list_untranslated(const Sides& sides) {
  const bool is_postgres = sides.source.environment().is_postgres();
  Findings findings;
  for (const Ddl& ddl : is_postgres ? sides.source.definitions() : sides.source.schema()) {
    const bool is_lacking =
        is_postgres ? std::ranges::count(kKindsWithCode, ddl.definition->kind) != 0 : !ddl.omitted.empty();
    const bool is_asked_for =
        ddl.is_of_table() ? is_named(sides.options.tables, ddl.table) && !sides.is_excluded(ddl.table) &&
                                !sides.destinations_of(ddl.table).empty()
                          : sides.options.tables.empty() && sides.router.rule_for_schema(ddl.object.schema) != nullptr;
    if (!is_lacking || !is_asked_for || sides.is_excluded(ddl.object)) continue;
    const bool is_part = !is_postgres && ddl.object_type == "TABLE";
    // All are kept, since the user has to go through them.
    findings.first.push_back({is_postgres ? label_of(*ddl.definition) : ddl.object_type + ' ' + to_string(ddl.object),
                              is_part ? "has no translation of " + ddl.omitted : "has no translation",
                              sides.options.is_for_cutover ? Finding::Weight::kFails : Finding::Weight::kPasses});
    ++(sides.options.is_for_cutover ? findings.failed : findings.passed);
  }
  return findings;
}

}  // namespace redogate::admin
