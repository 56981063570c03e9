#include "extract/sources/postgres_logical/server/sequences.h"

#include <fmt/core.h>

#include "common/base/text.h"
#include "common/postgres/tables.h"

namespace redogate::extract::logical {
namespace {

constexpr std::size_t kMostSequencesAtOnce = 100;

void read_some(postgres::Connection& connection, std::span<const NamedSequences::value_type> sequences,
               SequenceStates& states) {
  std::vector<std::string> queries;
  for (const auto& [oid, name] : sequences)
    queries.push_back("SELECT tableoid, last_value, is_called FROM " + postgres::quoted_name(name));
  try {
    const postgres::Result found =
        connection.execute("SET LOCAL lock_timeout = '20ms'; " + join(queries, " UNION ALL "));
    for (int row = 0; row < found.rows(); ++row)
      states[static_cast<Oid>(found.integer(row, 0))] = {found.integer(row, 1), found.boolean(row, 2)};
  } catch (const postgres::SqlError& error) {
    if (sequences.size() > 1) {
      read_some(connection, sequences.first(sequences.size() / 2), states);
      read_some(connection, sequences.subspan(sequences.size() / 2), states);
    } else if (error.sqlstate() == "42501") {
      const TableName& name = sequences.front().second;
      throw Error{Code::kSourceUnfit, fmt::format("cannot read sequence {}: {}", to_string(name), error.cause()),
                  fmt::format("Run GRANT SELECT ON {} TO the extract's role, or leave it out with TABLEEXCLUDE.",
                              postgres::quoted_name(name))};
    } else if (error.sqlstate() != "55P03" && error.sqlstate() != "42P01" && error.sqlstate() != "42703") {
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

SequenceStates read_sequences(postgres::Connection& connection, const NamedSequences& sequences) {
  SequenceStates states;
  for (std::span rest{sequences}; !rest.empty();) {
    const std::size_t count = std::min(rest.size(), kMostSequencesAtOnce);
    read_some(connection, rest.first(count), states);
    rest = rest.subspan(count);
  }
  return states;
}

}  // namespace redogate::extract::logical
