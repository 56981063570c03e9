// Files in memory, so that no input can make a target read or write a real one.
#pragma once

#include <map>

#include "common/base/file_system.h"

namespace redogate::fuzz {

class MemoryFiles final : public FileSystem {
 public:
  std::unique_ptr<File> open(const Path& file, OpenMode mode) override;
  void rename(const Path& from, const Path& to) override;
  bool link(const Path& existing, const Path& added) override;
  void remove(const Path& file) override { contents_.erase(file); }
  std::vector<std::string> list(const Path& directory) override;
  void create_directories(const Path& /*directory*/) override {}
  void sync_directory(const Path& /*directory*/) override {}

  void put(const Path& file, Bytes content) { contents_[file] = std::make_shared<std::string>(content); }
  const std::string& content(const Path& file) const { return *contents_.at(file); }

 private:
  std::map<std::string, std::shared_ptr<std::string>> contents_;
};

}  // namespace redogate::fuzz
