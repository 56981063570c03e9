// The logical slot, and what the server needs for one.
#pragma once

#include "common/postgres/replication_stream.h"
#include "extract/sources/findings.h"
#include "extract/sources/postgres_logical/server/own_objects.h"
#include "extract/sources/source.h"

namespace redogate::extract::logical {

Findings check_server_for_slot(postgres::Connection& connection, const Settings& settings);
std::optional<Error> synchronous_standby_error(postgres::Connection& connection);

// To the very server that `connection` is to.
postgres::ReplicationStream connect_for_decoding(const Settings& settings, const postgres::Connection& connection,
                                                 const Signal& stop);

void make_slot(postgres::Connection& connection, const OwnObjects& objects, const std::string& group);  // Anew.
void drop_slot(postgres::Connection& connection, const OwnObjects& objects, const std::string& group);
// Ends the session of an earlier run that still has the slot. Throws if someone else has it.
void free_slot(postgres::Connection& connection, const OwnObjects& objects, const std::string& group);
// Throws unless it can send all that commits from `position` on. Returns how far it has been confirmed.
Lsn check_slot(postgres::Connection& connection, const OwnObjects& objects, const std::string& group, Lsn position);
LogHold ask_slot_hold(postgres::Connection& connection, const OwnObjects& objects, Lsn position);

}  // namespace redogate::extract::logical
