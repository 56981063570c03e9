#include "extract/sources/postgres_wal/wal/prune_event.h"

#include "common/base/byte_reader.h"

namespace redogate::extract {
namespace {

constexpr std::uint8_t kHeap2OperationMask = 0x70;  // XLOG_HEAP_OPMASK
constexpr std::uint8_t kPrune = 0x10;               // XLOG_HEAP2_PRUNE, or XLOG_HEAP2_PRUNE_ON_ACCESS
constexpr std::uint8_t kLastPrune = 0x30;           // XLOG_HEAP2_PRUNE_VACUUM_CLEANUP

constexpr std::uint8_t kHasFreezePlans = 0x10;  // XLHP_HAS_FREEZE_PLANS
constexpr std::uint8_t kHasRedirected = 0x20;   // XLHP_HAS_REDIRECTIONS
constexpr std::uint8_t kHasDead = 0x40;         // XLHP_HAS_DEAD_ITEMS
constexpr std::uint8_t kHasUnused = 0x80;       // XLHP_HAS_NOW_UNUSED_ITEMS

constexpr std::size_t kSlotBytes = 2;         // OffsetNumber
constexpr std::size_t kFreezePlanBytes = 12;  // xlhp_freeze_plan

// nredirected and ndead follow the conflict horizon. The unused slots are what is left.
PruneEvent parse_counted(Bytes main_data, ByteReader slots) {
  const std::size_t redirected = read_at<std::uint16_t>(main_data, 4, "a count of redirected slots");
  const std::size_t dead = read_at<std::uint16_t>(main_data, 6, "a count of dead slots");
  return {slots.take(redirected * 2 * kSlotBytes, "the redirected slots"),
          slots.take(dead * kSlotBytes, "the dead slots"), slots.rest()};
}

// xlhp_freeze_plans, and then an xlhp_prune_items for each kind of slot that the flags name.
PruneEvent parse_flagged(Bytes main_data, ByteReader slots) {
  const auto flags = read_at<std::uint8_t>(main_data, 1, "a prune's flags");
  if ((flags & kHasFreezePlans) != 0) {
    const std::size_t plans = slots.read<std::uint16_t>("a count of freeze plans");
    slots.skip(2 + plans * kFreezePlanBytes, "the freeze plans");
  }
  const auto list = [&](std::uint8_t flag, std::size_t item_bytes, const char* field) {
    return (flags & flag) != 0 ? slots.take(slots.read<std::uint16_t>(field) * item_bytes, field) : Bytes{};
  };
  return {list(kHasRedirected, 2 * kSlotBytes, "the redirected slots"), list(kHasDead, kSlotBytes, "the dead slots"),
          list(kHasUnused, kSlotBytes, "the unused slots")};
}

}  // namespace

std::optional<PruneEvent> parse_prune_event(const Record& record, const WalVersion& version) {
  const int operation = record.info & kHeap2OperationMask;
  if (record.manager != ResourceManager::kHeap2 || operation < kPrune ||
      operation > (version.prunes_with_flags ? kLastPrune : kPrune))
    return std::nullopt;
  const ByteReader slots{record.heap_block().data};
  return version.prunes_with_flags ? parse_flagged(record.main_data, slots) : parse_counted(record.main_data, slots);
}

}  // namespace redogate::extract
