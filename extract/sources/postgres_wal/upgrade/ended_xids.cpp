#include "extract/sources/postgres_wal/upgrade/ended_xids.h"

#include "common/base/sealed.h"
#include "common/daemon/reporter.h"
#include "extract/sources/postgres_wal/wal/control_event.h"

namespace redogate::extract {
namespace {

constexpr SealedFormat kXidsFormat{.magic = "RGENDXID", .version = 1, .name = "file of ended transactions"};
constexpr std::uint64_t kNoEnd = UINT64_MAX;
constexpr std::size_t kMostRanges = 4096;
constexpr std::uint32_t kFirstNormalXid = 3;  // FirstNormalTransactionId

Path xids_file(const Home& home, const std::string& group) {
  return home.checkpoint_file({GroupKind::kExtract, group}).replace_extension(".xids");
}

}  // namespace

EndedXids::EndedXids(const Home& home, const std::string& group, const WalState& state)
    : files_{home.files()}, file_{xids_file(home, group)}, version_{state.source.wal_version()} {
  for (const std::uint64_t running : state.snapshot.running) unseen_[running + 1] = running;
  unseen_[kNoEnd] = state.snapshot.next_xid;
  load(state.progress.read.point());
}

void EndedXids::remove_file(const Home& home, const std::string& group) { home.files().remove(xids_file(home, group)); }

void EndedXids::load(LogPoint checkpoint) {
  LogPoint position;
  std::map<std::uint64_t, std::uint64_t> ranges;
  try {
    read_sealed_file(files_, file_, kXidsFormat, "", [&](ByteReader& body) {
      position = read_csn(body);
      for (std::size_t left = body.read_count("the ranges"); left > 0; --left) {
        const auto end = body.read<std::uint64_t>("a range's end");
        ranges[end] = body.read<std::uint64_t>("a range's first xid");
      }
    });
  } catch (const Error&) {
    return;  // As after a power loss.
  }
  if (position.timeline == checkpoint.timeline && position <= checkpoint && ranges.contains(kNoEnd))
    unseen_ = std::move(ranges);
}

void EndedXids::note(const Record& record) {
  const ControlEvent event = parse_control_event(record, version_);
  if (const auto* oldest = std::get_if<OldestRunning>(&event)) note_ended_below(widen(oldest->xid, after_highest()));
  const auto* end = std::get_if<TransactionEnd>(&event);
  if (end == nullptr || end->xid == Xid::kNone) return;
  note_ended(widen(end->xid, after_highest()));
  for (std::size_t index = 0; index < end->subtransaction_count(); ++index)
    note_ended(widen(end->subtransaction(index), after_highest()));
}

void EndedXids::note_ended(std::uint64_t xid) {
  const auto range = unseen_.upper_bound(xid);
  if (range == unseen_.end() || xid < range->second) return;
  has_changed_ = true;
  if (range->second < xid) unseen_.emplace_hint(range, xid, range->second);
  range->second = xid + 1;
  if (range->second == range->first && range->first != kNoEnd) unseen_.erase(range);
  if (unseen_.size() <= kMostRanges) return;
  std::next(unseen_.begin())->second = unseen_.begin()->second;
  unseen_.erase(unseen_.begin());
}

void EndedXids::note_ended_below(std::uint64_t xid) {
  if (xid <= unseen_.begin()->second || xid == kNoEnd) return;
  has_changed_ = true;
  unseen_.erase(unseen_.begin(), unseen_.upper_bound(xid));
  unseen_.begin()->second = std::max(unseen_.begin()->second, xid);
}

void EndedXids::freeze(LogPoint position) {
  if (!std::exchange(has_changed_, false) && position.timeline == frozen_timeline_) return;
  frozen_timeline_ = position.timeline;
  ByteBuffer body;
  put_csn(body, position);
  body.put_varint(unseen_.size());
  for (const auto& [end, first] : unseen_) {
    body.put(end);
    body.put(first);
  }
  frozen_ = seal(kXidsFormat, body.view());
}

void EndedXids::save() {
  if (!frozen_.empty()) for_display([&] { files_.replace(file_, std::exchange(frozen_, {})); });
}

std::optional<std::vector<std::uint64_t>> EndedXids::unseen_below(std::uint64_t limit, std::size_t most) const {
  std::vector<std::uint64_t> xids;
  for (const auto& [end, first] : unseen_) {
    for (std::uint64_t xid = first; xid < std::min(end, limit); ++xid) {
      if (xids.size() == most) return std::nullopt;
      if (static_cast<std::uint32_t>(xid) >= kFirstNormalXid) xids.push_back(xid);
    }
  }
  return xids;
}

}  // namespace redogate::extract
