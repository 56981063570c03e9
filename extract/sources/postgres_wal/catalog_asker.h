// How long the extract waits for the source to answer for its catalogs. The question comes in the middle of a replay,
// which cannot be taken up again, so nothing is thrown but StoppedMidway.
#pragma once

#include "common/daemon/daemon.h"
#include "extract/sources/postgres_wal/ddl/source_catalog.h"
#include "extract/sources/postgres_wal/log/source_server.h"

namespace redogate::extract {

// With the DDL parameter and a live source it waits for as long as it takes. Without the parameter, rows do not wait
// for what perhaps no replicat wants: the definition stays owed. An extract that reads only archives asks once, and
// only with the parameter.
AskCatalogs catalog_asker(Daemon& daemon, SourceServer& server, bool is_live);

}  // namespace redogate::extract
