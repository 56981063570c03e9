// WAIT: tells when the target has all that the source has committed, so that applications can move over to it.
#pragma once

#include "admin/migration/pairing.h"

namespace redogate::admin {

// Follows the source's present position through the extract, the trail and the replicat, and returns it once the target
// durably has every commit before it. Throws at the deadline, and if a first copy or the error queue holds some back.
Lsn wait_until_target_is_current(const Pairing& pair, Instant deadline);

}  // namespace redogate::admin
