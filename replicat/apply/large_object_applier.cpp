#include "replicat/apply/large_object_applier.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/change/definition.h"
#include "common/daemon/log.h"

namespace redogate::replicat {
namespace {

constexpr const char* kLargeObjectsScope = "large objects";

}  // namespace

void LargeObjectApplier::apply(const LargeObjectChange& change, const std::string& place) {
  LargeObjectStore* const store = target_.large_objects();
  if (store == nullptr) return leave_out(change, "this target has none");
  try {
    change.unasked ? apply_unasked(change, *store) : carry_out(change, *store);
  } catch (const Refusal& refusal) {
    throw Error{Code::kChangeRefused,
                fmt::format("cannot apply {} of large object {}, {}: {}", to_string(change.action), change.id, place,
                            refusal.what()),
                "Make the target's object of that number what the source's was, or remove it with lo_unlink() if the "
                "source's is new, and try again; or add IGNORELARGEOBJECTS to the replicat."};
  }
}

std::vector<std::string> LargeObjectApplier::own_words() const {
  const Environment& source = router_.environment();
  return {fmt::format("{} {}", source.system_id, source.database), notebook_.owner()};
}

LargeObjectApplier::Holder LargeObjectApplier::holder_of(std::uint32_t id, LargeObjectStore& store) {
  if (!store.has_large_object(id)) return Holder::kNobody;
  const std::vector<std::string> words =
      words_of_note(notebook_.find(kLargeObjectsScope, std::to_string(id)).value_or(""));
  const std::vector<std::string> own = own_words();
  if (words.size() != own.size()) return Holder::kUnknown;
  if (words == own) return Holder::kThisReplicat;
  const bool is_alive = notebook_.checkpoint_owners(notebook_.tables()).contains(words[1]);
  if (words[0] == own[0]) return is_alive ? Holder::kSibling : Holder::kThisReplicat;
  return is_alive || !replaces_ ? Holder::kOtherSource : Holder::kUnknown;
}

// One that the target has with no note came with a restored dump, unless the source creates it only now.
void LargeObjectApplier::apply_unasked(const LargeObjectChange& change, LargeObjectStore& store) {
  using enum LargeObjectChange::Action;
  const Holder holder = holder_of(change.id, store);
  if (holder == Holder::kSibling) return;
  if (holder == Holder::kOtherSource)
    throw Refusal{"the target's object of that number came from another source", false, "42710"};
  if (change.action == kErase) notebook_.erase(kLargeObjectsScope, std::to_string(change.id));
  if (change.action == kCreate) {
    if (holder == Holder::kUnknown && !replaces_ && !store.is_empty_large_object(change.id))
      throw Refusal{"the target has an object of its own with that number", false, "42710"};
    if (holder != Holder::kNobody) store.change_large_object({kErase, change.id});
    notebook_.write(kLargeObjectsScope, std::to_string(change.id), as_note(own_words()));
  } else if (holder == Holder::kNobody) {
    if (change.action == kErase) return;
    if (std::ranges::none_of(router_.settings().maps,
                             [&](const MapRule& rule) { return router_.toggles_for(rule, {}).handle_collisions; })) {
      throw Error{Code::kChangeRefused,
                  fmt::format("cannot apply {} of large object {}, which the target never got",
                              to_string(change.action), change.id),
                  "Add HANDLECOLLISIONS until the replicat has caught up, and then copy the missing objects with "
                  "VERIFY ..., REPAIR; or add IGNORELARGEOBJECTS to the replicat."};
    }
    return warn_once("missing", fmt::format("the target never got large object {}, so changes to it and to others like "
                                            "it are skipped. Next step: copy them with VERIFY ..., REPAIR.",
                                            change.id));
  }
  carry_out(change, store);
}

void LargeObjectApplier::carry_out(const LargeObjectChange& change, LargeObjectStore& store) {
  if (change.action != LargeObjectChange::Action::kSetAccess) return store.change_large_object(change);
  if (router_.settings().target.ignores_owners || store.set_large_object_access(change.id, *change.access)) return;
  const std::string& owner = change.access->owner;
  warn_once(
      "role " + owner,
      fmt::format("large objects of role {0}, such as {1}, stay the replicat's own and get no grants, as its role "
                  "may not act as {0}. Next step: make it a member of {0}, and run VERIFY ..., REPAIR.",
                  display_name(owner), change.id));
}

void LargeObjectApplier::prepare_for_copy(bool replaces) {
  replaces_ = replaces;
  LargeObjectStore& store = *target_.large_objects();
  for (std::string after;;) {
    const Rows some = target_.inspector().ask(fmt::format(
        "SELECT name FROM {} WHERE scope = {} AND name > {} AND value = {} ORDER BY name LIMIT 1000",
        notebook_.tables().notes, literal(kLargeObjectsScope), literal(after), literal(as_note(own_words()))));
    if (some.values.empty()) return;
    for (const auto& row : some.values) {
      after = row.front().value_or("");
      apply_unasked({LargeObjectChange::Action::kErase, static_cast<std::uint32_t>(std::stoul(after))}, store);
    }
  }
}

void LargeObjectApplier::leave_out(const LargeObjectChange& change, std::string_view reason) {
  warn_once("all", fmt::format("large object {} is skipped, and so are all others: {}", change.id, reason));
}

void LargeObjectApplier::warn_once(const std::string& subject, const std::string& message) {
  if (warned_of_.insert(subject).second) log_warning(Code::kLargeObjectsLeftOut, message);
}

}  // namespace redogate::replicat
