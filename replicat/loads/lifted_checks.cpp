#include "replicat/loads/lifted_checks.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <exception>

#include "common/daemon/log.h"

namespace redogate::replicat {
namespace {

// Somebody has added the check again, or has dropped its table, column or domain.
constexpr std::array kCheckIsSettledErrors{"42710", "42P01", "42703", "42704", "3F000"};

// Without the trail's id, so that the notes outlast a replicat that is deleted and added again.
std::string scope_of_lifted_checks(SideSession& session) { return "lifted checks of " + session.target().key().group; }

void lift_checks(SideSession& session, const std::vector<TableName>& tables) {
  SqlSession* const sql = session.target().sql();
  if (sql == nullptr) return;
  const std::vector<UnvalidatedCheck> checks = sql->unvalidated_checks(tables);
  for (std::size_t index = 0; index < checks.size(); ++index) {
    session.transact([&] {
      sql->execute("SAVEPOINT lifting");
      try {
        sql->execute(checks[index].removal);
      } catch (const Refusal& refusal) {
        // It matters only if a row breaks the check, and that row is then refused.
        log_warning(Code::kLoad, fmt::format("a NOT VALID check stays in force, since {} fails: {}",
                                             checks[index].removal, refusal.what()));
        return sql->execute("ROLLBACK TO lifting");
      }
      // The last that is lifted sorts first.
      session.applier().notebook().write(scope_of_lifted_checks(session), fmt::format("{:010}", checks.size() - index),
                                         as_note({checks[index].owner, checks[index].restoration}));
    });
  }
}

}  // namespace

void restore_lifted_checks(SideSession& session) {
  SqlSession* const sql = session.target().sql();
  if (sql == nullptr) return;
  const std::string scope = scope_of_lifted_checks(session);
  for (const auto& note : session.target().notes().read(scope)) {
    const std::vector<std::string> words = words_of_note(note.second);
    session.transact([&] {
      session.applier().notebook().erase(scope, note.first);
      sql->execute("SAVEPOINT lifting");
      try {
        sql->execute_as(words.at(0), words.at(1));
      } catch (const Refusal& refusal) {
        if (std::ranges::count(kCheckIsSettledErrors, refusal.sqlstate()) == 0)
          throw Refusal{fmt::format("{}: {}", words.at(1), refusal.what()), false, refusal.sqlstate()};
        log_warning(Code::kLoad, fmt::format("a NOT VALID check is not added again, since {} fails: {}", words.at(1),
                                             refusal.what()));
        sql->execute("ROLLBACK TO lifting");
      }
    });
  }
}

void with_checks_lifted(SideSession& session, const std::vector<TableName>& tables, const std::function<void()>& copy) {
  restore_lifted_checks(session);
  try {
    lift_checks(session, tables);
    copy();
  } catch (const std::exception&) {
    try {
      restore_lifted_checks(session);
    } catch (const Error& error) {
      log_warning(error.code(), fmt::format("the next copy adds the NOT VALID checks again: {}", error.cause()));
    }
    throw;
  }
  restore_lifted_checks(session);
}

}  // namespace redogate::replicat
