// Applies the changes to large objects.
//
// An object keeps its number, which may be in use on the target already. With GETLARGEOBJECTS in the extract the
// operator has vouched for the target. Without it, a note tells of each object which replicat has brought it and from
// where, so that no change lands on another source's object, and two replicats of one source do not both apply it.
#pragma once

#include "replicat/apply/notebook.h"
#include "replicat/apply/router.h"

namespace redogate::replicat {

class LargeObjectApplier {
 public:
  LargeObjectApplier(const Router& router, Target& target, Notebook& notebook)
      : router_{router}, target_{target}, notebook_{notebook} {}

  void apply(const LargeObjectChange& change, const std::string& place);
  void leave_out(const LargeObjectChange& change, std::string_view reason);

  // In a transaction, before a first copy. It removes the objects that this replicat has brought. With `replaces`,
  // those that are copied then also take the place of any that no other replicat has brought.
  void prepare_for_copy(bool replaces);

 private:
  enum class Holder : std::uint8_t { kNobody, kUnknown, kThisReplicat, kSibling, kOtherSource };

  std::vector<std::string> own_words() const;
  Holder holder_of(std::uint32_t id, LargeObjectStore& store);
  void apply_unasked(const LargeObjectChange& change, LargeObjectStore& store);
  void carry_out(const LargeObjectChange& change, LargeObjectStore& store);
  void warn_once(const std::string& subject, const std::string& message);

  const Router& router_;
  Target& target_;
  Notebook& notebook_;
  bool replaces_ = false;
  std::set<std::string> warned_of_;
};

}  // namespace redogate::replicat
