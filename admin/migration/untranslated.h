// What the source has and the target lacks, where the two are different kinds of server. No comparison can tell whether
// the user has written these anew. So they keep a cutover from going ahead, until the user leaves them out.
#pragma once

#include "admin/migration/findings.h"
#include "admin/migration/sides.h"

namespace redogate::admin {

bool is_translated(const Sides& sides);
Findings list_untranslated(const Sides& sides);

}  // namespace redogate::admin
