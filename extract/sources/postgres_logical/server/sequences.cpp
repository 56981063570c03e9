#include "extract/sources/postgres_logical/server/sequences.h"

#include <fmt/core.h>

#include "common/base/text.h"
#include "common/postgres/tables.h"

namespace redogate::extract::logical {
namespace {

constexpr std::size_t kMostSequencesAtOnce = 100;

// A view may have taken a sequence's name, and would run its owner's code with our rights.
constexpr const char* kPrecautions = R"(
  SET LOCAL lock_timeout = '20ms';
  SELECT set_config(name, 'view, foreign-table', true) FROM (VALUES ('restrict_nonsystem_relation_kind')) one (name)
  WHERE current_setting(name, true) IS NOT NULL;)";

void read_some(postgres::Connection& connection, std::span<const NamedSequences::value_type> sequences,
               SequenceReading& reading) {
  std::vector<std::string> queries;
  for (const auto& [oid, name] : sequences)
    queries.push_back("SELECT tableoid, last_value, is_called FROM " + postgres::quoted_name(name));
  try {
    const postgres::Result found = connection.execute(kPrecautions + join(queries, " UNION ALL "));
    for (int row = 0; row < found.rows(); ++row)
      reading.states[static_cast<Oid>(found.integer(row, 0))] = {found.integer(row, 1), found.boolean(row, 2)};
    for (const auto& [oid, name] : sequences) {
      if (!reading.states.contains(oid)) reading.missed = name;
    }
  } catch (const postgres::SqlError& error) {
    if (sequences.size() > 1) {
      read_some(connection, sequences.first(sequences.size() / 2), reading);
      read_some(connection, sequences.subspan(sequences.size() / 2), reading);
    } else if (error.sqlstate() == "42501") {
      const TableName& name = sequences.front().second;
      throw Error{Code::kSourceUnfit, fmt::format("cannot read sequence {}: {}", to_string(name), error.cause()),
                  fmt::format("Run GRANT SELECT ON {} TO the extract's role, or leave it out with TABLEEXCLUDE.",
                              postgres::quoted_name(name))};
    } else if (error.sqlstate().starts_with("55") || error.sqlstate().starts_with("42")) {
      reading.missed = sequences.front().second;
    } else {
      throw;
    }
  }
}

}  // namespace

NamedSequences captured_sequences(const Dictionary& dictionary, const Relations& relations) {
  NamedSequences sequences;
  for (const auto& [key, row] : dictionary.rows(Catalog::kSequence)) {
    const ClassRow sequence{dictionary.row_in(Catalog::kClass, first_of_key(key))};
    if (sequence.persistence == relpersistence::kPermanent && relations.captures_sequence(sequence))
      sequences.emplace_back(sequence.oid, dictionary.name_of(sequence));
  }
  return sequences;
}

SequenceReading read_sequences(postgres::Connection& connection, const NamedSequences& sequences) {
  SequenceReading reading;
  for (std::span rest{sequences}; !rest.empty();) {
    const std::size_t count = std::min(rest.size(), kMostSequencesAtOnce);
    read_some(connection, rest.first(count), reading);
    rest = rest.subspan(count);
  }
  return reading;
}

}  // namespace redogate::extract::logical
