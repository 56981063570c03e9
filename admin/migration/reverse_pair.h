// The way back from a cutover: an extract on the target, and a replicat that writes to the source.
//
// Nothing echoes, since the forward replicat is stopped before the new extract begins. Nothing is lost, since that
// extract begins before the application is let in. Should the forward replicat be started again, the origins in each
// transaction still keep a change from going round.
#pragma once

#include "admin/migration/pairing.h"

namespace redogate::admin {

class ReversePair {
 public:
  using Warn = std::function<void(const std::string&)>;

  // Chooses free names, and tries what can be tried without changing anything. Throws if there can be no such pair.
  // `source` has taken a snapshot.
  ReversePair(const Pairing& forward, const extract::SourceSnapshot& source);

  // Stops the forward replicat, adds and starts the groups, and sees that they flow. If it throws, all is as before.
  void set_up(Instant deadline, const Warn& warn) const;

  const Group& extract_group() const { return extract_; }
  const Group& replicat_group() const { return replicat_; }
  const std::string& trail() const { return trail_; }

 private:
  Settings parsed(const Group& group, const std::string& text) const;
  std::string choose_way_to_log(const std::string& head, const std::string& rest) const;
  void add_and_start(Instant deadline, const Warn& warn) const;
  void take_down(const Warn& warn) const;

  const Pairing& forward_;
  const Home& home_;
  Group extract_{GroupKind::kExtract, ""};
  Group replicat_{GroupKind::kReplicat, ""};
  std::string trail_;
  std::string extract_text_;  // Their parameters.
  std::string replicat_text_;
};

}  // namespace redogate::admin
