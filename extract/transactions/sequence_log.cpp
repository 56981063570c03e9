#include "extract/transactions/sequence_log.h"

namespace redogate::extract {

void SequenceLog::note(FileId file, LoggedSequence logged, const Dictionary& dictionary) {
  const bool is_new = !dictionary.class_in_file(file);
  LoggedSequence& latest = (is_new ? waiting_ : ready_)[file];
  latest = {logged.value, logged.is_called, is_new || latest.in_new_file};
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
  for (const auto& [file, logged] : ready_) taken_[file] = {logged.value, logged.is_called};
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
      out.put(logged.in_new_file);
    }
  }
}

SequenceLog SequenceLog::load(ByteReader& reader) {
  SequenceLog log;
  for (Values* values : {&log.ready_, &log.waiting_, &log.taken_}) {
    for (std::size_t left = reader.read_count("the sequences"); left > 0; --left) {
      const FileId file{reader.read<std::uint64_t>("a sequence's file")};
      (*values)[file] = {reader.read<std::int64_t>("a sequence's value"), reader.read<std::uint8_t>("a flag") != 0,
                         reader.read<std::uint8_t>("a flag") != 0};
    }
  }
  return log;
}

}  // namespace redogate::extract
