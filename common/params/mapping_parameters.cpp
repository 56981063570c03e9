// TABLE and MAP, their clauses, the exclusions and the toggles.
#include <array>

#include "common/params/parameters.h"

namespace redogate::params {
namespace {

using enum Support;
using enum Role;

void add_table(Draft& draft, Given given) {
  draft.toggled =
      &draft.settings.extract.tables.included.emplace_back(given.tables[0], draft.toggles, draft.place).toggles;
}

void choose_columns(Draft& draft, Given given) {
  ColumnChoice& choice = draft.settings.extract.tables.included.back().columns;
  if (!choice.names.empty()) throw draft.error("this TABLE has a second COLS or COLSEXCEPT; keep one");
  choice = {given.texts, given.has("COLS")};
}

void add_map(Draft& draft, Given given) {
  draft.toggled =
      &draft.settings.replicat.maps.emplace_back(given.tables[0], TablePattern{}, draft.toggles, draft.place).toggles;
}

void set_target(Draft& draft, Given given) {
  TablePattern& target = draft.settings.replicat.maps.back().target;
  if (!target.table.empty())
    throw draft.error("this MAP has a second TARGET; is the semicolon of the one before missing?");
  target = given.tables[0];
}

void exclude(Draft& draft, Given given) {
  const bool extract = draft.settings.kind == GroupKind::kExtract;
  (extract ? draft.settings.extract.tables.excluded : draft.settings.replicat.excluded).push_back(given.tables[0]);
}

bool is_on(Given given) { return !given.keywords[0].starts_with("NO") && !given.keywords[0].starts_with("IGNORE"); }

template <bool Toggles::* Toggle>
void set(Draft& draft, Given given) {
  draft.toggled->*Toggle = is_on(given);
}

template <bool Toggles::* Toggle>
void set_compression(Draft& draft, Given given) {
  draft.toggled->*Toggle = is_on(given);
  if (!is_on(given)) draft.toggled->whole_rows_asked_for = true;
}

void set_truncates(Draft& draft, Given given) {
  draft.toggled->truncates = draft.toggled->truncates_asked_for = is_on(given);
}

void set_update_befores(Draft& draft, Given given) {
  draft.toggled->update_befores = is_on(given);
  if (is_on(given)) draft.toggled->whole_rows_asked_for = true;
}

void ask_for_whole_rows(Draft& draft, Given /*given*/) {
  draft.toggled->whole_rows_asked_for = draft.toggled->update_befores = true;
}

// Turning off what cannot be turned on yet is harmless.
void convert_operations(Draft& draft, Given given) {
  if (is_on(given)) draft.not_built(given.keywords[0]);
}

constexpr Form kColumnMap{"COLMAP ( [USEDEFAULTS|<column> = <expression>]... )", kNotYet, "Maps columns."};
constexpr Form kKeyColumns{"KEYCOLS ( <column> [<column>]... )", kNotYet, "The columns that identify a row."};
constexpr Form kWhere{"WHERE ( <condition> )", kNotYet, "A subset of the rows."};
constexpr Form kFilter{
    "FILTER ( [ON {INSERT|UPDATE|DELETE}|IGNORE {INSERT|UPDATE|DELETE}|RAISEERROR <error>]... <expression> [RAISEERROR "
    "<error>] )",
    kNotYet, "Keeps the changes for which the expression is not zero."};
constexpr Form kErrorRule{
    "REPERROR {RESET|[(] <error> {ABEND|DISCARD|IGNORE|EXCEPTION|RETRYOP|TRANSABORT|TRANSDISCARD|TRANSEXCEPTION} "
    "[MAXRETRIES <n 0..10000>|DELAYSECS <n 0..86400>]... [)]}",
    kNotYet, "What an error of the target does."};
constexpr Form kRefusedClause{"{SQLEXEC|EVENTACTIONS|FETCHCOLS|FETCHMODCOLS|FETCHCOLSEXCEPT|SQLPREDICATE|TRIMSPACES}",
                              kRefused, "it adds, removes or changes data in ways that Redogate does not."};

constexpr auto kTableClauses = std::to_array<Form>({
    {"TARGET <target>", kNotYet, "The name in the trail."},
    {"{COLS|COLSEXCEPT} ( <column> [<column>]... )", kBuilt,
     "Keeps only these columns, or all but these. The key must stay.", choose_columns},
    kColumnMap,
    kKeyColumns,
    kWhere,
    kFilter,
    {"TOKENS ( <token> = <expression> [<token> = <expression>]... )", kNotYet, "Stores more values with each change."},
    {"GETBEFORECOLS ( [ON {UPDATE|DELETE} {ALL|KEYANDMOD|KEY|{KEYINCLUDING|ALLEXCLUDING} ( [<column>]... )}]... )",
     kNotYet, "The old values for conflict detection."},
    kRefusedClause,
});

constexpr auto kMapClauses = std::to_array<Form>({
    {"TARGET <target>", kBuilt,
     "Required. A * stands for the source's schema or table name; with no schema it keeps the source's.", set_target},
    kColumnMap,
    kKeyColumns,
    kWhere,
    kFilter,
    kErrorRule,
    {"EXCEPTIONSONLY", kNotYet, "This MAP takes the changes that the one before failed on."},
    {"MAPEXCEPTION ( TARGET <target> [INSERTALLRECORDS|EXCEPTIONSONLY|COLMAP ( [USEDEFAULTS|<column> = "
     "<expression>]... )]... )",
     kNotYet, "The same as a clause."},
    {"COMPARECOLS ( [ON {UPDATE|DELETE} {ALL|KEYANDMOD|KEY|{KEYINCLUDING|ALLEXCLUDING} ( [<column>]... )}]... )",
     kNotYet, "Compares old values to detect conflicts."},
    {"RESOLVECONFLICT ( {INSERTROWEXISTS|UPDATEROWEXISTS|UPDATEROWMISSING|DELETEROWEXISTS|DELETEROWMISSING} [( "
     "<column> "
     "{OVERWRITE|IGNORE|DISCARD|USEDELTA|{USEMAX|USEMIN|USEMAXEQ|USEMINEQ} ( <column> )} [COLS ( [<column>]... )] "
     ")]... )",
     kNotYet, "Resolves them."},
    kRefusedClause,
});

constexpr auto kParameters = std::to_array<Parameter>({
    {kExtract,
     {"TABLE <source>", kBuilt,
      "Captures schema.table, with * and ? as wildcards; a partitioned table takes in its partitions. It ends with a "
      "semicolon.",
      add_table},
     kTableClauses,
     kUsesToggles},
    {kReplicat,
     {"MAP <source>", kBuilt, "Applies schema.table, through every MAP that matches. It ends with a semicolon.",
      add_map},
     kMapClauses,
     kUsesToggles},
    {kExtract,
     {"TABLEEXCLUDE <source>", kBuilt, "Leaves tables out, wherever it stands, and even if a TABLE names them.",
      exclude}},
    {kReplicat,
     {"MAPEXCLUDE <source>", kBuilt, "Leaves tables out, wherever it stands, and even if a MAP names them.", exclude}},
    {kGroups, {"SCHEMAEXCLUDE <schema>", kBuilt, "The same for all tables of a schema.", exclude}},
    {kGroups,
     {"{ALLOWDUPTARGETMAP|NOALLOWDUPTARGETMAP}", kBuilt,
      "A replicat applies a change once for each MAP, even if they name the same target. By default the first wins.",
      [](Draft& draft, Given given) {
        if (draft.settings.kind == GroupKind::kExtract)
          draft.warn("ALLOWDUPTARGETMAP has no effect: an extract writes a change once");
        draft.settings.replicat.allow_duplicate_maps = is_on(given);
      }}},

    {kReplicat,
     {"{HANDLECOLLISIONS|NOHANDLECOLLISIONS}", kBuilt,
      "Resolves duplicate keys and missing rows in place of an abend. Off by default.",
      set<&Toggles::handle_collisions>},
     {},
     kToggle},
    {kReplicat,
     {"{INSERTMISSINGUPDATES|NOINSERTMISSINGUPDATES}", kBuilt,
      "An update whose row is missing inserts it. Off by default.", set<&Toggles::insert_missing_updates>},
     {},
     kToggle},
    {kGroups,
     {"{GETINSERTS|IGNOREINSERTS}", kBuilt, "Whether inserts pass; they do by default.", set<&Toggles::inserts>},
     {},
     kToggle},
    {kGroups,
     {"{GETUPDATES|IGNOREUPDATES}", kBuilt, "Whether updates pass; they do by default.", set<&Toggles::updates>},
     {},
     kToggle},
    {kGroups,
     {"{GETDELETES|IGNOREDELETES}", kBuilt, "Whether deletes pass; they do by default.", set<&Toggles::deletes>},
     {},
     kToggle},
    {kGroups,
     {"{GETTRUNCATES|IGNORETRUNCATES}", kBuilt,
      "Whether truncates pass; they do by default, except under IGNOREDELETES. Each that is left out is logged.",
      set_truncates},
     {},
     kToggle},
    {kGroups,
     {"{GETRELOADS|IGNORERELOADS}", kBuilt,
      "Under DDL, whether a table that ALTER TABLE has rewritten is emptied and filled again, or altered with its rows "
      "in place. By default it is filled again if inserts, deletes and truncates pass.",
      [](Draft& draft, Given given) { draft.toggled->reloads = is_on(given); }},
     {},
     kToggle},
    {kExtract,
     {"{COMPRESSUPDATES|NOCOMPRESSUPDATES}", kBuilt,
      "Trims an update to its key and changed columns, where the log has the whole old row. By default the trail has "
      "all that the log has.",
      set_compression<&Toggles::compress_updates>},
     {},
     kToggle},
    {kExtract,
     {"{COMPRESSDELETES|NOCOMPRESSDELETES}", kBuilt, "Trims a delete to its key.",
      set_compression<&Toggles::compress_deletes>},
     {},
     kToggle},
    {kGroups,
     {"{GETUPDATEBEFORES|IGNOREUPDATEBEFORES}", kBuilt,
      "An extract keeps an update's old row even under COMPRESSUPDATES, and warns of tables without REPLICA IDENTITY "
      "FULL.",
      set_update_befores},
     {},
     kToggle},
    {kExtract, {"LOGALLSUPCOLS", kBuilt, "As GETUPDATEBEFORES.", ask_for_whole_rows}, {}, kToggle},
    {kReplicat,
     {"{INSERTALLRECORDS|INSERTUPDATES|INSERTDELETES|UPDATEDELETES|UPDATEINSERTS|NOINSERTALLRECORDS|NOINSERTUPDATES|"
      "NOINSERTDELETES|NOUPDATEDELETES|NOUPDATEINSERTS}",
      kBuilt, "Not built yet, but for the forms with NO: applies one kind of change as another.", convert_operations},
     {},
     kToggle},
    {kReplicat, kErrorRule},
});

}  // namespace

std::span<const Parameter> mapping_parameters() { return kParameters; }

}  // namespace redogate::params
