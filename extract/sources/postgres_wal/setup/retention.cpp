#include "extract/sources/postgres_wal/setup/retention.h"

#include <fmt/core.h>

#include "common/base/random_id.h"
#include "common/base/sealed.h"
#include "common/base/text.h"
#include "common/daemon/log.h"
#include "extract/sources/postgres_wal/setup/standby_slots.h"

namespace redogate::extract {
namespace {

using namespace std::chrono_literals;

constexpr SealedFormat kRetentionFormat{.magic = "RGSLOTID", .version = 1, .name = "retention file"};
constexpr Duration kCheckInterval = 5s;

Path slot_file(const Home& home, const std::string& group) {
  return home.checkpoint_file({GroupKind::kExtract, group}).replace_extension(".slot");
}

struct Slot {
  bool exists = false;
  std::optional<Lsn> holds_from{};  // Nothing if it is lost.
};

constexpr const char* kSlotQuery =
    "SELECT restart_lsn, wal_status = 'lost' FROM pg_replication_slots WHERE slot_name = $1";

Slot slot_in(const postgres::Result& found) {
  if (found.rows() == 0) return {};
  if (found.is_null(0, 0) || found.boolean(0, 1)) return {.exists = true};
  return {true, lsn_in(found, 0, 0)};
}

Slot look_up(postgres::Connection& connection, const std::string& name) {
  return slot_in(connection.query(kSlotQuery, {name}));
}

Error unmanageable(const std::string& slot, const Error& error) {
  return {Code::kLogRetention, fmt::format("cannot manage slot {}: {}", slot, error.cause()),
          "The role needs REPLICATION (ALTER ROLE ... REPLICATION), and the server a free slot "
          "(max_replication_slots)."};
}

postgres::Result change_slot(postgres::Connection& connection, const std::string& statement, const std::string& slot) {
  try {
    return connection.query(statement, {slot});
  } catch (const postgres::SqlError& error) {
    throw unmanageable(slot, error);
  }
}

Lsn create_slot_anew(postgres::Connection& connection, const std::string& name) {
  if (look_up(connection, name).exists) change_slot(connection, "SELECT pg_drop_replication_slot($1)", name);
  return lsn_in(change_slot(connection, "SELECT lsn FROM pg_create_physical_replication_slot($1, true)", name), 0, 0);
}

// Makes the group's slot, in place of any that it has. Returns the server's newest redo point, from which it holds.
Lsn make_slot(const Home& home, const std::string& group, postgres::Connection& connection) {
  const auto before = physical_slot_of(home, group);
  const std::string name = before.value_or(fmt::format("redogate_{}_{:08x}", group, random_id() >> 32));
  ByteBuffer body;
  body.put_string(name);
  const Path file = slot_file(home, group);
  home.files().replace_durably(file,
                               seal(kRetentionFormat, body.view()));  // First, so that no slot is ever left unnamed.
  try {
    return create_slot_anew(connection, name);
  } catch (const Error& error) {
    if (!before && error.code() == Code::kLogRetention) home.files().remove(file);
    throw;
  }
}

// A slot cannot be moved back.
void warn_if_short(const SourceIdentity& source, Lsn holds_from, Lsn needed, const Notify& warn) {
  if (source.segment_start(holds_from) <= needed) return;
  warn(fmt::format(
      "the slot holds the log only from LSN {}, and the extract needs it from {}. Next step: let the extract "
      "catch up before the server removes the segments between.",
      to_string(holds_from), to_string(needed)));
}

std::string unheld_warning(const std::string& slot, const std::string& failure) {
  return fmt::format("slot {} cannot be kept on {}. Next step: mend that, or a failover there may lose log.", slot,
                     failure);
}

postgres::Connection connect_to_own_source(const Settings& settings, const WalState* added) {
  postgres::Connection connection = connect_to_source(settings.database.login, "rgsci", nullptr);
  if (added != nullptr) check_same_cluster(ask_system_id(connection), added->source, connection.description());
  return connection;
}

}  // namespace

std::optional<std::string> physical_slot_of(const Home& home, const std::string& group) {
  std::optional<std::string> name;
  read_sealed_file(home.files(), slot_file(home, group), kRetentionFormat,
                   "Remove the file, drop the group's slot on the source and register the extract again.",
                   [&](ByteReader& body) { name = body.read_string("the slot's name"); });
  return name;
}

void hold_log_on_standbys(const Home& home, const Settings& settings, postgres::Connection& connection,
                          const Notify& warn) {
  const SlotOnOtherHosts slot{settings.database.login, physical_slot_of(home, settings.group).value(),
                              ask_system_id(connection), connection.description()};
  for (const std::string& failure : slot.keep({}, 0, false)) warn(unheld_warning(slot.name, failure));
}

std::string register_slot(const Home& home, const Settings& settings, const WalState* added,
                          const std::optional<BrSummary>& br, const Notify& warn) {
  postgres::Connection connection = connect_to_own_source(settings, added);
  if (const auto name = physical_slot_of(home, settings.group)) {
    if (const auto held = look_up(connection, *name).holds_from) {
      hold_log_on_standbys(home, settings, connection, warn);
      return fmt::format("Slot {} already holds the log from LSN {}.", *name, to_string(*held));
    }
  }
  const Lsn held = make_slot(home, settings.group, connection);
  hold_log_on_standbys(home, settings, connection, warn);
  if (added != nullptr) warn_if_short(added->source, held, added->oldest_log_needed(br).lsn, warn);
  return fmt::format("Physical slot {} now holds the log from LSN {}.", physical_slot_of(home, settings.group).value(),
                     to_string(held));
}

std::optional<Lsn> hold_log_from_now(const Home& home, const std::string& group, postgres::Connection& connection) {
  const auto name = physical_slot_of(home, group);
  const Lsn last_redo = lsn_in(connection.query("SELECT redo_lsn FROM pg_control_checkpoint()"), 0, 0);
  if (name) {
    const std::optional<Lsn> held = look_up(connection, *name).holds_from;
    if (held && *held <= last_redo) return std::nullopt;
  }
  const Lsn newest_redo = make_slot(home, group, connection);  // A slot cannot be moved back.
  return newest_redo > last_redo ? std::optional{newest_redo} : std::nullopt;
}

std::string unregister_slot(const Home& home, const Settings& settings, const WalState* added) {
  const auto name = physical_slot_of(home, settings.group);
  if (!name) return std::string{kHoldsNoLog};
  postgres::Connection connection = connect_to_own_source(settings, added);
  const bool exists = look_up(connection, *name).exists;
  if (exists) change_slot(connection, "SELECT pg_drop_replication_slot($1)", *name);
  const std::vector<std::string> failures =
      SlotOnOtherHosts{settings.database.login, *name, ask_system_id(connection), connection.description()}.drop();
  home.files().remove(slot_file(home, settings.group));
  if (!failures.empty()) {
    return fmt::format(
        "Slot {0} is gone from {1}, but may be left on {2}. Run SELECT pg_drop_replication_slot('{0}') "
        "there.",
        *name, connection.description(), join(failures, "; and on "));
  }
  return exists ? fmt::format("Slot {} dropped.", *name)
                : fmt::format("There is no slot {} on {}. If an earlier primary has it, drop it there.", *name,
                              connection.description());
}

void forget_physical_slot(const Home& home, const std::string& group) { home.files().remove(slot_file(home, group)); }

Retention::Retention(const Home& home, const Settings& settings, SourceHost& host)
    : login_{settings.database.login},
      has_other_hosts_{settings.extract.log.retention && !postgres::each_host_of(login_).empty()},
      group_{settings.group},
      slot_{physical_slot_of(home, group_)} {
  if (settings.extract.log.ends_at) slot_.reset();  // It went with the old cluster.
  if (settings.extract.log.retention && !slot_) {
    throw Error{Code::kLogRetention, "LOGRETENTION is ENABLED, but the extract has no slot on the source",
                fmt::format("Run REGISTER EXTRACT {} LOGRETENTION in rgsci.", group_)};
  }
  if (!settings.extract.log.retention && slot_) {
    log_warning(Code::kLogRetention,
                fmt::format("slot {} is not advanced, so the source keeps all its log. Next step: add TRANLOGOPTIONS "
                            "LOGRETENTION ENABLED, or run UNREGISTER EXTRACT {} LOGRETENTION.",
                            *slot_, group_));
    slot_.reset();
  }
  if (slot_) host.sync_earlier_checkpoints();
}

void Retention::tend(SourceServer& server, Lsn oldest_needed, std::uint32_t timeline) {
  if (!slot_) return;
  if (oldest_needed == released_ && checked_on_connection_ == server.connections_made() &&
      steady_clock() < next_check_) {
    return;
  }
  Slot slot = slot_in(server.ask(kSlotQuery, {*slot_}));
  const bool is_first_look = checked_on_connection_ != server.connections_made();
  const bool follows = !slot.holds_from && is_first_look &&
                       (server.role().timeline != timeline || server.role().is_standby || has_other_hosts_);
  if (follows) slot = {true, follow_to(server, *slot_)};
  if (!slot.holds_from) {
    throw Error{Code::kLogRetention,
                fmt::format("retention slot {} {}", *slot_,
                            slot.exists ? "is lost: it held more log than max_slot_wal_keep_size allows"
                                        : "is missing on the source"),
                fmt::format("Run REGISTER EXTRACT {} LOGRETENTION and start the extract: it goes on if the log from "
                            "LSN {} is still in pg_wal or an archive.",
                            group_, to_string(oldest_needed))};
  }
  if (oldest_needed >= *slot.holds_from) has_followed_ = false;
  if (checked_on_connection_ == 0 || follows)
    warn_if_short(server.identity(), *slot.holds_from, oldest_needed,
                  [](const std::string& text) { log_warning(Code::kLogRetention, text); });
  try {
    if (oldest_needed > *slot.holds_from)
      server.ask("SELECT pg_replication_slot_advance($1, $2)", {*slot_, to_string(oldest_needed)});
  } catch (const postgres::SqlError& error) {
    throw unmanageable(*slot_, error);
  }
  released_ = oldest_needed;
  checked_on_connection_ = server.connections_made();
  next_check_ = steady_clock() + kCheckInterval;
  if (is_first_look) next_visit_ = {};
  tend_other_hosts(server, *slot_);
}

Lsn Retention::follow_to(SourceServer& server, const std::string& slot) {
  postgres::Connection& connection = server.connection();
  const Lsn held = create_slot_anew(connection, slot);
  has_followed_ = true;
  const std::string made = fmt::format("slot {} has followed the extract to {}", slot, connection.description());
  if (has_other_hosts_) {
    log_info(Code::kLogRetention, made);
  } else {
    log_warning(Code::kLogRetention,
                fmt::format("{}. Next step: if the server before comes back, run SELECT pg_drop_replication_slot('{}') "
                            "there, or list both hosts in SOURCEDB.",
                            made, slot));
  }
  return held;
}

void Retention::give_up_new_slot(SourceServer& server) {
  if (!slot_ || !std::exchange(has_followed_, false)) return;
  try {
    server.ask("SELECT pg_drop_replication_slot($1)", {*slot_});
  } catch (const Error& error) {
    log_warning(Code::kLogRetention, fmt::format("slot {} stays on the source: {}", *slot_, error.cause()));
  }
}

// In the background, since a dead host takes seconds to give up on.
void Retention::tend_other_hosts(SourceServer& server, const std::string& slot) {
  if (!has_other_hosts_ || steady_clock() < next_visit_) return;
  if (other_hosts_.valid() && other_hosts_.wait_for(0s) != std::future_status::ready) return;
  hear_from_other_hosts();
  next_visit_ = steady_clock() + kCheckInterval;
  other_hosts_ =
      std::async(std::launch::async, &SlotOnOtherHosts::keep,
                 SlotOnOtherHosts{login_, slot, server.identity().system_id, server.connection().description()},
                 released_, server.role().timeline, server.role().is_standby);
}

void Retention::hear_from_other_hosts() {
  if (!other_hosts_.valid()) return;
  std::vector<std::string> failures = other_hosts_.get();
  if (failures == failures_) return;
  for (const std::string& failure : failures)
    log_warning(Code::kLogRetention, unheld_warning(slot_.value_or(""), failure));
  failures_ = std::move(failures);
}

void Retention::finish(SourceServer& server) {
  if (!slot_) return;
  hear_from_other_hosts();
  next_visit_ = {};
  tend_other_hosts(server, *slot_);
  hear_from_other_hosts();
}

}  // namespace redogate::extract
