#include "extract/sources/postgres_wal/undo/logged_changes.h"

#include <fmt/core.h>

#include <list>
#include "extract/sources/postgres_wal/capture/row_player.h"
#include "extract/sources/postgres_wal/old_rows/table_pages.h"
#include "extract/sources/postgres_wal/undo/ddl_watch.h"

namespace redogate::extract {
namespace {

struct WrittenEntry {
  Entry entry;
  Xid writer = Xid::kNone;  // The transaction, or its subtransaction.

  std::size_t encoded_size() const { return entry.encoded_size() + sizeof writer; }
};

void store_entry(char* to, const WrittenEntry& written) {
  store_entry(to, written.entry);
  store(to + written.entry.encoded_size(), static_cast<std::uint32_t>(written.writer));
}

bool stores_alike(const TableDefinition& then, const TableDefinition& now) {
  return std::ranges::equal(then.columns, now.columns, [](const ColumnDefinition& one, const ColumnDefinition& other) {
    return one.number == other.number && one.type_name == other.type_name && one.type_modifier == other.type_modifier;
  });
}

class LogReading {
 public:
  LogReading(const LoggedChangesRequest& request, UndoScript& script)
      : request_{request},
        source_{request.log.identity},
        script_{script},
        files_{request.context.home.files()},
        limits_{request.context.settings.extract.cache.memory_bytes / 2,
                request.context.settings.extract.cache.disk_bytes},
        open_{request.context.spill, limits_},
        pages_{source_, {files_, request.context.spill, limits_, [] {}}, [this](FileId file) {
                 return wanted_.contains(file);
               }} {}

  bool run() {
    survey();
    request_.log.read(request_.stretch.from, [this](const Record& record) {
      take(record);
      return record.lsn < request_.stretch.last_commit;
    });
    return has_all_pages_;
  }

 private:
  // Finds the files whose pages are needed. If a table has been rewritten since, it reads on to the log's end, since
  // ALTER TABLE may have computed the values anew where VACUUM FULL has only moved them.
  void survey() {
    CatalogWatch catalogs{request_.present, request_.state};
    std::set<Xid> inner;
    bool needs_later_log = false;
    std::map<Oid, Lsn> columns_changed;
    request_.log.read(request_.stretch.from, [&](const Record& record) {
      const auto event = row_event(record);
      const bool is_of_catalog = catalogs.take(record, event, [&](const CatalogChange& change) {
        if (change.catalog == Catalog::kAttribute) columns_changed[AttributeRow{change.row}.table] = record.lsn;
        const Oid rewritten =
            change.catalog == Catalog::kClass && !change.removed ? ClassRow{change.row}.rewrite_of : 0;
        if (columns_changed.contains(rewritten) && columns_changed[rewritten] > request_.stretch.first_commit)
          recomputed_.insert(rewritten);
      });
      if (record.top_xid != Xid::kNone && request_.range.xid && may_be_meant(record.top_xid)) inner.insert(record.xid);
      if (event && !is_of_catalog && record.lsn < request_.stretch.last_commit &&
          (may_be_meant(record.xid) || inner.contains(record.xid)) && is_chosen(relation_in(file_of(*event)))) {
        if (event->has_old_tuple() && !event->old_is_whole) wanted_.insert(file_of(*event));
        needs_later_log |= request_.chosen.in_file(file_of(*event)) == nullptr;
      }
      if (const auto redo = redo_point_in(record)) catalogs.note_checkpoint(*redo);
      return needs_later_log || record.lsn < request_.stretch.last_commit;
    });
  }

  std::optional<Lsn> redo_point_in(const Record& record) const {
    if (record.manager != ResourceManager::kXlog) return std::nullopt;
    const ControlEvent control = parse_control_event(record, source_.wal_version());
    const auto* checkpoint = std::get_if<ServerCheckpoint>(&control);
    return checkpoint != nullptr ? std::optional{checkpoint->redo} : std::nullopt;
  }

  bool may_be_meant(Xid xid) const {
    return xid != Xid::kNone &&
           (request_.range.xid ? xid == request_.stretch.oldest : !precedes(xid, request_.stretch.oldest));
  }
  static bool is_chosen(const Relation* relation) {
    return relation != nullptr &&
           (relation->role == Relation::Role::kCaptured || relation->role == Relation::Role::kToast);
  }
  FileId file_of(const HeapEvent& event) const { return source_.database.id_of(event.block->file); }
  std::optional<HeapEvent> row_event(const Record& record) const {
    const bool is_of_heap = record.manager == ResourceManager::kHeap || record.manager == ResourceManager::kHeap2;
    if (!is_of_heap || record.blocks().empty() || !source_.database.sees(record.blocks().front().file))
      return std::nullopt;
    return parse_heap_event(record);
  }

  // A table that has been rewritten since was in another file, of which the extract's dictionary may still know.
  const Relation* relation_in(FileId file) {
    if (const Relation* present = request_.chosen.in_file(file)) return present;
    if (earlier_.empty()) {
      for (const Lsn commit : {request_.stretch.first_commit, request_.stretch.last_commit}) {
        earlier_dictionaries_.emplace_back(dictionary_of(request_.state)).undo_since(successor(commit));
        earlier_.emplace_back(earlier_dictionaries_.back(), request_.chosen.selection());
      }
    }
    const Relation* first = earlier_.front().in_file(file);
    return first != nullptr ? first : earlier_.back().in_file(file);
  }

  OpenTransaction* transaction_of(Xid xid, Lsn at) {
    OpenTransaction* open = open_.find(xid);
    return open != nullptr || !may_be_meant(xid) ? open : &open_.begin(xid, at, {});
  }

  void take(const Record& record) {
    pages_.follow(record);
    if (OpenTransaction* top = record.top_xid != Xid::kNone ? transaction_of(record.top_xid, record.lsn) : nullptr)
      open_.link(*top, record.xid);
    const auto event = row_event(record);
    const auto truncate = parse_truncate_event(record);
    OpenTransaction* open = event || truncate ? transaction_of(record.xid, record.lsn) : nullptr;
    const bool is_of_catalog = catalogs_.take(record, event, [&](const CatalogChange& change) {
      if (open != nullptr) queue_catalog_row(*open, change.catalog, change.row);
    });
    if (open != nullptr && event && !is_of_catalog) queue(*open, *event, record.xid);
    if (open != nullptr && truncate)
      open_.append(*open, WrittenEntry{{.kind = EntryKind::kTruncate, .data = truncate->tables}});
    if (record.manager == ResourceManager::kTransaction) {
      const ControlEvent control = parse_control_event(record, source_.wal_version());
      if (const auto* end = std::get_if<TransactionEnd>(&control)) take(*end, record.lsn);
    } else if (const auto redo = redo_point_in(record)) {
      pages_.note_checkpoint(*redo);
      catalogs_.note_checkpoint(*redo);
    }
  }

  void queue_catalog_row(OpenTransaction& open, Catalog catalog, Bytes row) {
    open_.append(open, WrittenEntry{{EntryKind::kCatalogPut, static_cast<FileId>(catalog), row}});
  }

  void queue(OpenTransaction& open, const HeapEvent& event, Xid writer) {
    if (!source_.database.holds(event.block->file) || event.operation == HeapOperation::kInPlace) return;
    const FileId file = file_of(event);
    const Relation* relation = relation_in(file);
    // The extract knows a catalog's file only from about its checkpoint.
    if (relation != nullptr ? catalog_with_oid(relation->table).has_value() &&
                                  request_.present.find_class(relation->table)->file() == file
                            : !event.logical && event.operation != HeapOperation::kDelete)
      return queue_catalog_row(open, Catalog::kOwed, {});
    if (!event.logical || (relation != nullptr && !is_chosen(relation))) return;
    const bool needs_page = relation != nullptr && event.has_old_tuple() && !event.old_is_whole;
    open_.append(open, WrittenEntry{needs_page ? row_entry_with_page(file, event, pages_.old_tuple(event), joined_)
                                               : row_entry(file, event),
                                    writer});
  }

  void take(const TransactionEnd& end, Lsn at) {
    const Transaction transaction = request_.log.transaction_of(end, at);
    const OpenTransaction* open = open_.find(end.xid);
    if (end.committed && open != nullptr && end.database == source_.database.oid && request_.range.has(transaction))
      play(transaction, *open);
    open_.abort(end.xid);
    for (std::size_t index = 0; index < end.subtransaction_count(); ++index) open_.abort(end.subtransaction(index));
  }

  void note(const Transaction& transaction, const std::string& what) {
    script_.obstacles().add(fmt::format("transaction {} {}", transaction.xid, what));
  }

  void play(const Transaction& transaction, const OpenTransaction& open) {
    open.queue.read(files_, [&](Bytes entries) {
      for (ByteReader reader{entries}; !reader.done();) {
        const Entry entry = read_entry(reader);
        play(transaction, entry, Xid{reader.read<std::uint32_t>("an entry's writer")});
      }
    });
    player_.finish_delete(transaction, [&](const DecodedRow& row) { add(transaction, row, Xid::kNone); });
    player_.end_transaction();
    for (const std::string& finding : ddl_.finish()) note(transaction, finding);
  }

  void play(const Transaction& transaction, const Entry& entry, Xid writer) {
    if (entry.kind == EntryKind::kTruncate) return note_truncate(transaction, entry.data);
    if (entry.kind == EntryKind::kCatalogPut) return ddl_.take(static_cast<Catalog>(entry.file), entry.data);
    const Relation* relation = relation_in(entry.file);
    if (relation == nullptr)
      return note(transaction,
                  "changes a table that has since been dropped, or rewritten without the extract having seen its file");
    if (relation->definition && !relation->is_decodable())
      return note(transaction,
                  fmt::format("changes {}, which has a type that cannot be decoded", to_string(relation->name)));
    const bool has_page = entry.kind == EntryKind::kUpdateWithPage || entry.kind == EntryKind::kDeleteWithPage;
    if (has_page && split_old_tuples(entry.old_tuple).from_page.empty()) {
      has_all_pages_ = false;
      return note(transaction,
                  fmt::format("changes a row of {} whose page is in log that is gone", to_string(relation->name)));
    }
    player_.play(transaction, entry, *relation, [&](const DecodedRow& row) { add(transaction, row, writer); });
  }

  void note_truncate(const Transaction& transaction, Bytes oids) {
    for (ByteReader reader{oids}; !reader.done();) {
      const Relation* relation = request_.chosen.with_oid(reader.read<Oid>("a truncated table"));
      if (is_chosen(relation)) note(transaction, "truncates " + to_string(relation->name));
    }
  }

  void add(const Transaction& transaction, const DecodedRow& row, Xid writer) {
    const Relation& then = *row.relation;
    const Relation* now = request_.chosen.with_oid(then.table);
    if (!is_chosen(now) ||
        (now != &then && (recomputed_.contains(then.table) || !stores_alike(*then.definition, *now->definition))))
      return note(transaction,
                  fmt::format("changes {}, which has been dropped or altered since", to_string(then.name)));
    script_.add(transaction, {row.operation, now->definition.get(), row.old_image, row.new_image}, writer);
  }

  const LoggedChangesRequest& request_;
  const SourceIdentity& source_;
  UndoScript& script_;
  FileSystem& files_;
  CacheLimits limits_;
  std::list<Dictionary> earlier_dictionaries_;  // As of the first commit and the last.
  std::list<Relations> earlier_;
  std::set<Oid> recomputed_;
  CatalogWatch catalogs_{request_.present, request_.state};
  DdlJudge ddl_{request_.present, request_.chosen, request_.is_for_all_tables};
  std::set<FileId> wanted_;  // Those whose old rows the transactions need.
  OpenTransactions open_;
  TablePages pages_;
  RowPlayer player_;
  ByteBuffer joined_;
  bool has_all_pages_ = true;
};

}  // namespace

bool read_changes_from_log(const LoggedChangesRequest& request, UndoScript& script) {
  return request.stretch.last_commit == Lsn{} || LogReading{request, script}.run();
}

}  // namespace redogate::extract
