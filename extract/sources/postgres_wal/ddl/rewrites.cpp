#include "extract/sources/postgres_wal/ddl/rewrites.h"

namespace redogate::extract {
namespace {

class Finder {
 public:
  explicit Finder(const Dictionary& dictionary) : dictionary_{dictionary} {}

  void take(const Entry& entry, std::uint64_t offset) {
    switch (entry.kind) {
      case EntryKind::kCatalogPut:
        if (static_cast<Catalog>(entry.file) == Catalog::kClass) take_class(ClassRow{entry.data});
        return;
      case EntryKind::kCatalogRemove:
      case EntryKind::kOrigins:
      case EntryKind::kLargeObject: return;
      case EntryKind::kTruncate:
        for (ByteReader tables{entry.data}; !tables.done();)
          quiet_from_[tables.read<Oid>("a truncated table")] = offset + 1;
        return;
      default: break;
    }
    const auto [file, is_new] = tables_.try_emplace(entry.file);
    if (is_new) file->second = dictionary_.class_in_file(entry.file).value_or(0);
    const auto rewrite = by_passing_table_.find(file->second);
    const bool rewrites = rewrite != by_passing_table_.end();
    if (rewrites) found_[rewrite->second].last_row = offset;
    quiet_from_[rewrites ? found_[rewrite->second].table : file->second] = offset + 1;
  }

  std::vector<Rewrite>& found() { return found_; }

 private:
  void take_class(const ClassRow& row) {
    if (row.kind != 'r') return;
    tables_[row.file()] = row.oid;
    if (row.rewrite_of != 0 && by_passing_table_.emplace(row.oid, found_.size()).second)
      found_.push_back({row.rewrite_of, quiet_from_[row.rewrite_of]});
  }

  const Dictionary& dictionary_;
  std::unordered_map<FileId, Oid> tables_;
  std::unordered_map<Oid, std::size_t> by_passing_table_;
  std::unordered_map<Oid, std::uint64_t> quiet_from_;
  std::vector<Rewrite> found_;
};

}  // namespace

std::vector<Rewrite> find_rewrites(FileSystem& files, const ChangeQueue& queue, const Dictionary& dictionary) {
  Finder finder{dictionary};
  for_each_entry(files, queue, [&](const Entry& entry, std::uint64_t offset) { finder.take(entry, offset); });
  return std::move(finder.found());
}

}  // namespace redogate::extract
