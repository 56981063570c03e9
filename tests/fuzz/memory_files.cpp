#include "tests/fuzz/memory_files.h"

#include "common/base/error.h"

namespace redogate::fuzz {
namespace {

constexpr std::uint64_t kRoom = 64 * kMiB;

class MemoryFile final : public File {
 public:
  explicit MemoryFile(std::shared_ptr<std::string> content) : content_{std::move(content)} {}

  std::size_t read(std::uint64_t offset, std::span<char> into) override {
    return offset < size() ? content_->copy(into.data(), into.size(), offset) : 0;
  }
  void write(std::uint64_t offset, Bytes bytes) override {
    if (offset > size()) truncate(offset);
    content_->replace(offset, bytes.size(), bytes);
  }
  std::uint64_t size() override { return content_->size(); }
  void truncate(std::uint64_t size) override {
    if (size > kRoom) throw_system_error(ENOSPC, "write", "a file in memory");
    content_->resize(size);
  }
  void sync() override {}

 private:
  std::shared_ptr<std::string> content_;
};

}  // namespace

std::unique_ptr<File> MemoryFiles::open(const Path& file, OpenMode mode) {
  if (mode == OpenMode::kReplace || mode == OpenMode::kReplaceSecret) put(file, "");
  const auto found = contents_.find(file);
  return found == contents_.end() ? nullptr : std::make_unique<MemoryFile>(found->second);
}

void MemoryFiles::rename(const Path& from, const Path& to) {
  if (!link(from, to)) throw_system_error(ENOENT, "rename", from.string());
  remove(from);
}

bool MemoryFiles::link(const Path& existing, const Path& added) {
  const auto found = contents_.find(existing);
  if (found != contents_.end()) contents_[added] = found->second;
  return found != contents_.end();
}

std::vector<std::string> MemoryFiles::list(const Path& directory) {
  std::vector<std::string> names;
  for (const auto& entry : contents_) {
    if (const Path file{entry.first}; file.parent_path() == directory) names.push_back(file.filename());
  }
  return names;
}

}  // namespace redogate::fuzz
