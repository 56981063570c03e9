// What the applier asks of those who apply its groups on other connections. parallel/job_dispatcher.h has that.
#pragma once

#include "replicat/apply/serial_applier.h"

namespace redogate::replicat {

// All may throw what the serial applier does.
class Dispatcher {
 public:
  virtual ~Dispatcher() = default;

  virtual void take(Batch& batch) = 0;  // The batch's whole transactions, once there is room for them.
  virtual void collect() = 0;           // Takes note of what is done. It does not wait.
  virtual void drain() = 0;             // Afterwards the checkpoint is at the last transaction taken.
  virtual bool is_idle() const = 0;
  virtual int fd() const = 0;  // Readable when there is something to collect.
};

// It gives null if all is to be applied on the target's own connection.
using MakeDispatcher = std::unique_ptr<Dispatcher> (*)(const ReplicatSettings&, Target&, SerialApplier&,
                                                       const Signal* stop);

}  // namespace redogate::replicat
