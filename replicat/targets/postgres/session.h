// What all of a replicat's connections to a PostgreSQL target have in common.
#pragma once

#include "common/params/settings.h"
#include "common/postgres/connection.h"
#include "replicat/checkpoint/checkpoint_key.h"

namespace redogate::replicat {

std::string application_name_of(const std::string& group);

postgres::Connection open_session(const postgres::Login& login, const TargetOptions& options, const CheckpointKey& key,
                                  const Signal* stop);

// A deadlock, a lock timeout, a cancel, a lack of resources, a server that is read-only for now.
void throw_if_passing(const postgres::SqlError& error, const TargetOptions& options = {});

// What a transaction has to begin with, for its commit to have the tag. Empty if there is none.
std::string tagging_statement(const TargetOptions& options);

}  // namespace redogate::replicat
