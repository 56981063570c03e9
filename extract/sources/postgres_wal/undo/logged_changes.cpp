#include "extract/sources/postgres_wal/undo/logged_changes.h"

#include <fmt/core.h>

#include "extract/sources/postgres_wal/capture/row_player.h"
#include "extract/sources/postgres_wal/old_rows/table_pages.h"

namespace redogate::extract {
namespace {

// With where its new rows went: each a page's number and a slot.
struct PlacedEntry {
  Entry entry;
  Bytes places;

  std::size_t encoded_size() const { return entry.encoded_size() + string_size(places); }
};

void store_entry(char* to, const PlacedEntry& placed) {
  store_entry(to, placed.entry);
  store_string(to + placed.entry.encoded_size(), placed.places);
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
    std::set<Xid> inner;
    read([&](const Record& record) {
      if (record.top_xid != Xid::kNone && request_.range.xid && may_be_meant(record.top_xid)) inner.insert(record.xid);
      const auto event = may_be_meant(record.xid) || inner.contains(record.xid) ? row_event(record) : std::nullopt;
      if (event && event->has_old_tuple() && !event->old_is_whole && is_chosen(relation_in(file_of(*event))))
        wanted_.insert(file_of(*event));
    });
    read([this](const Record& record) { take(record); });
    return has_all_pages_;
  }

 private:
  void read(const std::function<void(const Record&)>& take) const {
    request_.log.read(request_.stretch.from, [&](const Record& record) {
      take(record);
      return record.lsn < request_.stretch.last_commit;
    });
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
    if (!earlier_) {
      earlier_dictionary_ = dictionary_of(request_.state);
      earlier_dictionary_->undo_since(request_.stretch.from);
      earlier_.emplace(*earlier_dictionary_, request_.chosen.selection());
    }
    return earlier_->in_file(file);
  }

  OpenTransaction* transaction_of(Xid xid, Lsn at) {
    OpenTransaction* open = open_.find(xid);
    return open != nullptr || !may_be_meant(xid) ? open : &open_.begin(xid, at, {});
  }

  void take(const Record& record) {
    pages_.follow(record);
    if (OpenTransaction* top = record.top_xid != Xid::kNone ? transaction_of(record.top_xid, record.lsn) : nullptr)
      open_.link(*top, record.xid);
    if (const auto event = row_event(record)) {
      if (OpenTransaction* open = transaction_of(record.xid, record.lsn)) queue(*open, *event);
    } else if (const auto truncate = parse_truncate_event(record)) {
      if (OpenTransaction* open = transaction_of(record.xid, record.lsn))
        open_.append(*open, PlacedEntry{{.kind = EntryKind::kTruncate, .data = truncate->tables}, {}});
    } else {
      const ControlEvent control = parse_control_event(record, source_.wal_version());
      if (const auto* end = std::get_if<TransactionEnd>(&control)) take(*end, record.lsn);
      if (const auto* checkpoint = std::get_if<ServerCheckpoint>(&control)) pages_.note_checkpoint(checkpoint->redo);
    }
  }

  void queue(OpenTransaction& open, const HeapEvent& event) {
    const FileId file = file_of(event);
    if (std::ranges::count(request_.state.progress.catalog_files, file, &CatalogFile::file) != 0) {
      if (event.operation != HeapOperation::kInPlace) open_.append(open, PlacedEntry{{EntryKind::kCatalogPut}, {}});
      return;
    }
    const Relation* relation = relation_in(file);
    if (!event.logical || !source_.database.holds(event.block->file) || (relation != nullptr && !is_chosen(relation)))
      return;
    places_.clear();
    const bool places_one = event.operation != HeapOperation::kDelete && !event.speculative && event.row_count == 0;
    for (std::size_t row = 0; row < (places_one ? 1U : event.row_count); ++row) {
      places_.put(event.block->number);
      places_.put(places_one ? event.slot : event.slot_of_row(row));
    }
    const bool needs_page = relation != nullptr && event.has_old_tuple() && !event.old_is_whole;
    open_.append(open, PlacedEntry{needs_page ? row_entry_with_page(file, event, pages_.old_tuple(event), joined_)
                                              : row_entry(file, event),
                                   places_.view()});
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
        play(transaction, entry, ByteReader{reader.read_string("an entry's places")});
      }
    });
    player_.finish_delete(transaction, [&](const DecodedRow& row) { add(transaction, row, ""); });
    player_.end_transaction();
  }

  void play(const Transaction& transaction, const Entry& entry, ByteReader places) {
    if (entry.kind == EntryKind::kTruncate) return note_truncate(transaction, entry.data);
    if (entry.kind == EntryKind::kCatalogPut) {
      if (request_.is_for_all_tables && !request_.trail_tells_of_ddl(transaction.csn.lsn))
        note(transaction, "changes the catalogs, as DDL and temporary tables do");
      return;
    }
    const Relation* relation = relation_in(entry.file);
    if (relation == nullptr) return note(transaction, "changes a table that has been dropped or rewritten since");
    if (relation->definition && !relation->is_decodable())
      return note(transaction,
                  fmt::format("changes {}, which has a type that cannot be decoded", to_string(relation->name)));
    const bool has_page = entry.kind == EntryKind::kUpdateWithPage || entry.kind == EntryKind::kDeleteWithPage;
    if (has_page && split_old_tuples(entry.old_tuple).from_page.empty()) {
      has_all_pages_ = false;
      return note(transaction,
                  fmt::format("changes a row of {} whose page is in log that is gone", to_string(relation->name)));
    }
    player_.play(transaction, entry, *relation, [&](const DecodedRow& row) {
      if (row.operation == Operation::kDelete) return add(transaction, row, "");
      const auto page = places.read<std::uint32_t>("a row's page");
      add(transaction, row, fmt::format("({},{})", page, places.read<std::uint16_t>("a row's slot")));
    });
  }

  void note_truncate(const Transaction& transaction, Bytes oids) {
    for (ByteReader reader{oids}; !reader.done();) {
      const Relation* relation = request_.chosen.with_oid(reader.read<Oid>("a truncated table"));
      if (is_chosen(relation)) note(transaction, "truncates " + to_string(relation->name));
    }
  }

  void add(const Transaction& transaction, const DecodedRow& row, const std::string& place) {
    const Relation* present = request_.chosen.with_oid(row.relation->table);
    if (!is_chosen(present) ||
        (present != row.relation && !stores_alike(*row.relation->definition, *present->definition)))
      return note(transaction,
                  fmt::format("changes {}, which has been dropped or altered since", to_string(row.relation->name)));
    script_.add(transaction, {row.operation, present->definition.get(), row.old_image, row.new_image}, place);
  }

  const LoggedChangesRequest& request_;
  const SourceIdentity& source_;
  UndoScript& script_;
  FileSystem& files_;
  CacheLimits limits_;
  std::optional<Dictionary> earlier_dictionary_;
  std::optional<Relations> earlier_;
  std::set<FileId> wanted_;  // Those whose old rows the transactions need.
  OpenTransactions open_;
  TablePages pages_;
  RowPlayer player_;
  ByteBuffer joined_;
  ByteBuffer places_;
  bool has_all_pages_ = true;
};

}  // namespace

bool read_changes_from_log(const LoggedChangesRequest& request, UndoScript& script) {
  return request.stretch.last_commit == Lsn{} || LogReading{request, script}.run();
}

}  // namespace redogate::extract
