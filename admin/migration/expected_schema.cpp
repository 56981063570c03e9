#include "admin/migration/expected_schema.h"

namespace redogate::admin {

ExpectedSchema expected_schema(const Sides&) { return {}; }

}  // namespace redogate::admin
