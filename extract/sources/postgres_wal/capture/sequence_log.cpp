#include "extract/sources/postgres_wal/capture/sequence_log.h"

namespace redogate::extract {
namespace {

constexpr std::uint8_t kRestartsFlag = 1;
constexpr std::uint8_t kAskedFlag = 2;

}  // namespace

void SequenceLog::note(FileId file, LoggedSequence logged, const Dictionary& dictionary) {
  const auto sequence = dictionary.class_in_file(file);
  if (!sequence) {
    waiting_[file] = {logged.value, logged.is_called, true};
    return;
  }
  const Values& known = ready_.contains(file) ? ready_ : taken_;
  const auto before = known.find(file);
  const auto options = dictionary.find<SequenceRow>(*sequence);
  if (before != known.end() && !before->second.was_asked && options) {
    const bool goes_back =
        options->increment > 0 ? logged.value < before->second.value : logged.value > before->second.value;
    logged.restarts = goes_back || before->second.restarts;
  }
  ready_[file] = logged;
}

void SequenceLog::file_dropped(FileId file) {
  ready_.erase(file);
  waiting_.erase(file);
  taken_.erase(file);
}

void SequenceLog::adopt_new_files(const Dictionary& dictionary) {
  std::erase_if(waiting_, [&](const auto& entry) {
    return dictionary.class_in_file(entry.first) && ready_.insert(entry).second;
  });
}

SequenceLog::Values SequenceLog::take_ready() {
  for (const auto& [file, logged] : ready_) taken_[file] = {logged.value, logged.is_called, false, logged.was_asked};
  return std::exchange(ready_, {});
}

void SequenceLog::repeat(FileId file) {
  if (const auto found = taken_.find(file); found != taken_.end()) ready_.insert(*found);
}

void SequenceLog::save(ByteBuffer& out) const {
  for (const Values* values : {&ready_, &waiting_, &taken_}) {
    out.put_varint(values->size());
    for (const auto& [file, logged] : *values) {
      out.put(static_cast<std::uint64_t>(file));
      out.put(logged.value);
      out.put(logged.is_called);
      out.put(static_cast<std::uint8_t>((logged.restarts ? kRestartsFlag : 0) | (logged.was_asked ? kAskedFlag : 0)));
    }
  }
}

SequenceLog SequenceLog::load(ByteReader& reader) {
  SequenceLog log;
  for (Values* values : {&log.ready_, &log.waiting_, &log.taken_}) {
    for (std::size_t left = reader.read_count("the sequences"); left > 0; --left) {
      const FileId file{reader.read<std::uint64_t>("a sequence's file")};
      const auto value = reader.read<std::int64_t>("a sequence's value");
      const bool is_called = reader.read<std::uint8_t>("a flag") != 0;
      const auto flags = reader.read<std::uint8_t>("a flag");
      (*values)[file] = {value, is_called, (flags & kRestartsFlag) != 0, (flags & kAskedFlag) != 0};
    }
  }
  return log;
}

}  // namespace redogate::extract
