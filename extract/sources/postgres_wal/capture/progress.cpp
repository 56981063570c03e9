#include "extract/sources/postgres_wal/capture/progress.h"

#include <algorithm>

#include "common/base/stored_time.h"

namespace redogate::extract {
namespace {

constexpr std::uint64_t kTentative = 1ULL << 63;  // In the LSN at which a catalog's file was added.

}  // namespace

LogPoint Progress::redo_point_at_or_before(Lsn lsn) const {
  const auto later = std::ranges::upper_bound(redo_points, lsn, {}, &LogPoint::lsn);
  return later == redo_points.begin() ? LogPoint{} : *std::prev(later);
}

void Progress::note(EndedPrepared ended) {
  constexpr std::size_t kMostRemembered = 64;
  ended_prepared.push_back(ended);
  if (ended_prepared.size() <= kMostRemembered) return;
  const EndedPrepared oldest = ended_prepared.front();  // The next one then stands for both.
  ended_prepared.erase(ended_prepared.begin());
  EndedPrepared& next = ended_prepared.front();
  next = {std::min(next.first, oldest.first), std::min(next.prepared, oldest.prepared),
          std::max(next.ended, oldest.ended)};
}

void put(ByteBuffer& out, const Progress& progress) {
  put_csn(out, progress.read.point());
  out.put(progress.read.last_record.value);
  out.put(progress.read.last_crc);
  out.put_varint(progress.redo_points.size());
  for (const LogPoint point : progress.redo_points) put_csn(out, point);
  out.put_varint(progress.catalog_files.size());
  for (const CatalogFile& file : progress.catalog_files) {
    out.put(static_cast<std::uint64_t>(file.file));
    out.put(static_cast<std::uint8_t>(file.catalog));
    out.put(file.added.value | (file.is_tentative ? kTentative : 0));
    out.put(file.dropped.value);
  }
  out.put(progress.recent_xid);
  put_time(out, progress.source_time);
  out.put_varint(progress.ended_prepared.size());
  for (const EndedPrepared& ended : progress.ended_prepared) {
    for (const Lsn lsn : {ended.first, ended.prepared, ended.ended}) out.put(lsn.value);
  }
  progress.sequences.save(out);
  out.put(progress.follows_large_objects);
}

Progress read_progress(ByteReader& reader) {
  Progress progress;
  const LogPoint end = read_csn(reader);
  progress.read = {end.timeline, end.lsn, read_lsn(reader), reader.read<std::uint32_t>("a record's CRC")};
  progress.redo_points.resize(reader.read_count("the redo points"));
  for (LogPoint& point : progress.redo_points) point = read_csn(reader);
  for (std::size_t left = reader.read_count("the catalogs' files"); left > 0; --left) {
    progress.catalog_files.push_back(
        {FileId{reader.read<std::uint64_t>("a file")}, read_catalog(reader), read_lsn(reader), read_lsn(reader)});
    CatalogFile& file = progress.catalog_files.back();
    file.is_tentative = (file.added.value & kTentative) != 0;
    file.added.value &= ~kTentative;
  }
  progress.recent_xid = reader.read<std::uint64_t>("an xid");
  progress.source_time = read_time(reader, "the source's time");
  progress.ended_prepared.resize(reader.read_count("the prepared transactions"));
  for (EndedPrepared& ended : progress.ended_prepared) ended = {read_lsn(reader), read_lsn(reader), read_lsn(reader)};
  progress.sequences = SequenceLog::load(reader);
  progress.follows_large_objects = reader.read<std::uint8_t>("a flag") != 0;
  return progress;
}

void put(ByteBuffer& out, const StartSnapshot& snapshot) {
  out.put(snapshot.next_xid);
  out.put_varint(snapshot.running.size());
  for (const std::uint64_t xid : snapshot.running) out.put(xid);
  out.put(snapshot.durable_at.value);
}

StartSnapshot read_start_snapshot(ByteReader& reader) {
  StartSnapshot snapshot;
  snapshot.next_xid = reader.read<std::uint64_t>("an xid");
  snapshot.running.resize(reader.read_count("the running transactions"));
  for (std::uint64_t& xid : snapshot.running) xid = reader.read<std::uint64_t>("an xid");
  snapshot.durable_at = read_lsn(reader);
  return snapshot;
}

void put(ByteBuffer& out, const Override& override) {
  out.put(static_cast<std::uint8_t>(override.action));
  out.put(static_cast<std::uint32_t>(override.xid));
  out.put(override.position.value);
  put_csn(out, override.csn);
  out.put(override.obsolete.value);
  out.put_varint(override.subtransactions.size());
  for (const Xid xid : override.subtransactions) out.put(static_cast<std::uint32_t>(xid));
}

Override read_override(ByteReader& reader) {
  Override override{.action = Override::Action{reader.read<std::uint8_t>("an action")},
                    .xid = Xid{reader.read<std::uint32_t>("an xid")},
                    .position = read_lsn(reader),
                    .csn = read_csn(reader),
                    .obsolete = read_lsn(reader)};
  override.subtransactions.resize(reader.read_count("the subtransactions"));
  for (Xid& xid : override.subtransactions) xid = Xid{reader.read<std::uint32_t>("an xid")};
  return override;
}

}  // namespace redogate::extract
