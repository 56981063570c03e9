#include "extract/run/run_extract.h"

#include "common/base/activity.h"
#include "extract/pump/pump.h"
#include "extract/pump/pump_checkpoint.h"
#include "extract/run/extractor.h"
#include "extract/run/load_file.h"

namespace redogate::extract {

void run_extract(Daemon& daemon) {
  const ActivityScope scope{Activity::kDecode};
  if (is_pump(daemon.home(), daemon.group().name)) return run_pump(daemon);
  if (!daemon.settings().load_file.path.empty()) return write_load_file(daemon);
  if (!daemon.settings().extract.hosts.empty())
    throw Error{Code::kParameter, "RMTTRAIL is for a pump, and this extract reads the source",
                "Give it an EXTTRAIL, and send that with ADD EXTRACT name, EXTTRAILSOURCE trail."};
  run_capture(daemon);
}

}  // namespace redogate::extract
