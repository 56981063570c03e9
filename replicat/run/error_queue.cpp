#include "replicat/run/error_queue.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/random_id.h"
#include "common/base/sealed.h"
#include "common/base/secrecy.h"

namespace redogate::replicat {
namespace {

constexpr SealedFormat kParkedFormat{.magic = "RGPARKED", .version = 1, .name = "entry of the error queue"};

}  // namespace

Path ErrorQueue::trail_of(Csn transaction) const { return folder_ / (to_sortable_text(transaction) + '.'); }

std::vector<Parked> ErrorQueue::list() const {
  std::vector<Parked> all;
  for (const std::string& name : files_.list(folder_)) {
    if (!name.ends_with(".reason")) continue;
    read_sealed_file(files_, folder_ / name, kParkedFormat, "Move it away; the trail beside it has the transaction.",
                     [&](ByteReader& body) {
                       Parked& parked = all.emplace_back();
                       body.skip(1, "a record's kind");
                       trail::read_transaction(body, parked.transaction);
                       parked.changes = body.read_varint("the changes");
                       parked.sqlstate = body.read_string("the error");
                       parked.reason = body.read_string("the reason");
                     });
  }
  return all;
}

std::size_t ErrorQueue::size() const {
  const auto is_entry = [](const std::string& name) { return name.ends_with(".reason"); };
  return static_cast<std::size_t>(std::ranges::count_if(files_.list(folder_), is_entry));
}

void ErrorQueue::remove(Csn transaction) const {
  files_.remove(reason_file(transaction));
  files_.sync_directory(folder_);
  for (const std::uint32_t sequence : trail::list_files(files_, trail_of(transaction)))
    files_.remove(trail::file_path(trail_of(transaction), sequence));
}

void ErrorQueue::remove_after(Csn checkpoint) const {
  for (const Parked& parked : list()) {
    if (parked.transaction.csn > checkpoint) remove(parked.transaction.csn);
  }
}

std::unique_ptr<trail::Writer> ErrorQueue::begin(const Transaction& transaction, trail::Identity identity) const {
  files_.create_directories(folder_);
  remove(transaction.csn);
  identity.trail_id = random_id();
  const Path trail = trail_of(transaction.csn);
  auto writer =
      std::make_unique<trail::Writer>(files_, trail, trail::create(files_, trail, identity), trail::Writer::Sizes{});
  writer->begin(transaction);
  return writer;
}

void ErrorQueue::finish(trail::Writer& writer, const Parked& parked) const {
  writer.commit();
  writer.flush();
  writer.sync();
  ByteBuffer body;
  trail::put_transaction(body, trail::RecordKind::kBegin, parked.transaction);
  body.put_varint(parked.changes);
  body.put_string(parked.sqlstate);
  body.put_string(secrecy::conceal(parked.reason));
  files_.replace_durably(reason_file(parked.transaction.csn), seal(kParkedFormat, body.view()));
}

std::string describe_error_queue(const std::string& group, std::uint64_t size) {
  return fmt::format("{} parked transaction(s), which the target lacks. See LIST ERRORS {}", size, group);
}

}  // namespace redogate::replicat
