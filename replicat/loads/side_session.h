// Applies changes with a replicat's parameters beside that replicat, under a checkpoint row of its own: a load, the
// catching up after one, a transaction from the error queue.
#pragma once

#include "common/trail/reader.h"
#include "replicat/apply/applier.h"

namespace redogate::replicat {

Environment environment_of(const Settings& settings, const trail::Identity& source);

class SideSession {
 public:
  struct Context {
    const Home& home;
    const Settings& settings;
    CheckpointKey key;
    Environment environment;
    Path trail;  // For messages.
    DiscardFile& discards;
    Statistics& statistics;
    const Signal* stop = nullptr;
  };
  using Wants = std::function<bool(std::uint32_t table, const Transaction&)>;

  explicit SideSession(const Context& context);

  Target& target() { return *target_; }
  Applier& applier() { return *applier_; }
  Csn position() const { return applier_->applied().csn; }

  // One transaction of the target, which brings none of the source's. It is marked as coming from these tables.
  void transact(const std::function<void()>& work);
  void write_for(std::function<std::vector<const TableDefinition*>()> sources) { sources_ = std::move(sources); }

  // The trail's transactions after `from` up to `last`, but for those that it has had. They are durable afterwards.
  void apply_trail(Csn from, Csn last, const Wants& wants,
                   const std::function<bool(const trail::Reader&)>& admit_change = {});

 private:
  Context context_;
  Settings settings_;
  CollisionSwitches switches_;
  std::unique_ptr<Target> target_;
  std::optional<trail::Reader> reader_;
  std::optional<Applier> applier_;
  std::function<std::vector<const TableDefinition*>()> sources_;
};

}  // namespace redogate::replicat
