#include "extract/sources/postgres_wal/capture/replayer.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/change/origin.h"
#include "common/daemon/log.h"
#include "extract/sources/postgres_wal/datum/transcoder.h"
#include "extract/sources/postgres_wal/ddl/ddl_capture.h"
#include "extract/sources/postgres_wal/dictionary/ddl_rows.h"
#include "extract/sources/postgres_wal/dictionary/node_tree.h"
#include "extract/sources/postgres_wal/dictionary/scope_changes.h"
#include "extract/sources/postgres_wal/wal/heap_event.h"

namespace redogate::extract {
namespace {

constexpr std::string_view kUnknownObject = "it refers to something that the dictionary does not have";

Error undecodable(const Transaction& transaction, std::string_view what, std::string_view cause) {
  return {Code::kWalDamaged,
          fmt::format("cannot decode {} in transaction {}, which committed at {}: {}", what, transaction.xid,
                      to_string(transaction.csn), cause),
          "Keep the WAL and report this. To go on without one table, leave it out with TABLEEXCLUDE."};
}

std::vector<Rewrite> find_rewrites(FileSystem& files, const ChangeQueue& queue, const Dictionary& dictionary) {
  RewriteFinder finder{dictionary};
  for_each_entry(files, queue, [&](const Entry& entry, std::uint64_t offset) {
    switch (entry.kind) {
      case EntryKind::kCatalogPut:
        if (static_cast<Catalog>(entry.file) == Catalog::kClass) finder.note_class(ClassRow{entry.data});
        break;
      case EntryKind::kCatalogRemove:
      case EntryKind::kOrigins:
      case EntryKind::kLargeObject: break;
      case EntryKind::kTruncate:
        for (ByteReader tables{entry.data}; !tables.done();)
          finder.note_truncate(tables.read<Oid>("a truncated table"), offset);
        break;
      default: finder.note_row(entry.file, offset);
    }
  });
  return finder.rewrites();
}

}  // namespace

Replayer::Replayer(FileSystem& files, Dictionary& dictionary, Relations& relations, const DdlSettings& ddl,
                   ChangeSink& sink, Statistics& statistics, AskCatalogs ask)
    : files_{files},
      dictionary_{dictionary},
      relations_{relations},
      ddl_settings_{ddl},
      sink_{sink},
      statistics_{statistics},
      ddl_{std::make_unique<DdlCapture>(dictionary, relations, ddl.filter,
                                        DdlCapture::Output{[this](const Ddl& made) { write_ddl(made); },
                                                           [this](const auto& tables) { write_emptying(tables); }},
                                        std::move(ask))},
      large_objects_{dictionary, [this](LargeObjectChange change) { write_large_object(std::move(change)); }},
      scope_{dictionary, relations} {}

Replayer::~Replayer() = default;

template <typename Work>
void Replayer::explaining_failures(Work work) {
  dictionary_.begin_commit(transaction_->csn.lsn);
  try {
    work();
  } catch (const Malformed& malformed) {
    throw undecodable(*transaction_, "a change", malformed.what());
  } catch (const std::bad_optional_access&) {
    throw undecodable(*transaction_, "a change", kUnknownObject);
  } catch (const std::out_of_range&) {
    throw undecodable(*transaction_, "a change", kUnknownObject);
  }
}

void Replayer::replay(const Transaction& transaction, const OpenTransaction& open, std::uint64_t rows_from) {
  transaction_ = &transaction;
  rows_from_ = rows_from;
  with_ddl_ = open.changes_catalogs && rows_from != kNoRows;
  scripts_.begin_transaction();
  explaining_failures([&] {
    if (with_ddl_) ddl_->begin(transaction.xid, false, find_rewrites(files_, open.queue, dictionary_));
    if (with_ddl_ && scope_.has_unknown_names()) {
      for_each_entry(files_, open.queue, [this](const Entry& entry, std::uint64_t /*offset*/) {
        if (entry.kind == EntryKind::kCatalogPut) scope_.foresee(static_cast<Catalog>(entry.file), entry.data);
      });
    }
    play_all(open);
    large_objects_.finish();
    if (with_ddl_) finish_catalog_changes(open.queue.size());
  });
  decoder_.toast().forget_chunks();
  unconfirmed_table_.reset();
}

void Replayer::replay_known(const Transaction& transaction, const OpenTransaction& open) {
  transaction_ = &transaction;
  rows_from_ = kNoRows;
  with_ddl_ = true;
  explaining_failures([&] {
    ddl_->begin(transaction.xid, true, {});
    play_all(open);
    ddl_->flush(open.queue.size());
  });
}

void Replayer::add_owed_definitions(const Transaction& transaction) {
  if (!ddl_->is_due()) return;
  transaction_ = &transaction;
  explaining_failures([&] {
    ddl_->begin(transaction.xid, false, {});
    ddl_->flush(0);
  });
}

void Replayer::play_all(const OpenTransaction& open) {
  for_each_entry(files_, open.queue, [this](const Entry& entry, std::uint64_t offset) {
    offset_ = offset;
    play(entry);
  });
}

void Replayer::take_origins(Transaction& transaction, const OpenTransaction& open) {
  for_each_entry(files_, open.queue, [&](const Entry& entry, std::uint64_t /*offset*/) {
    if (entry.kind == EntryKind::kOrigins) transaction.origins = entry.data;
  });
  Origins origins;
  try {
    origins = decode_origins(transaction.origins);
  } catch (const Malformed&) {
    transaction.origins.clear();  // Any user can write such a message.
  }
  transaction_ = &transaction;
  if (known_origins_.learn(origins)) write(mark_of_replicat());
}

void Replayer::add_sequences(const Transaction& transaction, const SequenceLog::Values& values) {
  transaction_ = &transaction;
  for (const auto& [file, logged] : values) {
    const auto row = dictionary_.find_class(dictionary_.class_in_file(file).value_or(0));
    if (!row || !relations_.captures_sequence(*row)) continue;
    write(SequenceValue{dictionary_.name_of(*row), relations_.owner_of_sequence(row->oid), logged.value,
                        logged.is_called, logged.restarts});
  }
}

void Replayer::write_large_object(LargeObjectChange change) {
  change.unasked = large_objects_are_unasked_;
  if (!change.unasked || relations_.large_objects() == LargeObjectShare::kAll) return write(std::move(change));
  if (std::exchange(has_left_out_large_object_, true)) return;
  log_warning(Code::kLargeObjectsLeftOut,
              fmt::format("transaction {} changes a large object. Those are not captured, as they may belong to tables "
                          "that are not. Next step: add GETLARGEOBJECTS to the extract's parameters to take all of "
                          "them, or IGNORELARGEOBJECTS to be rid of this warning.",
                          transaction_->xid));
}

void Replayer::finish() {
  if (!begun_) return;
  begun_ = false;
  sink_.commit();
}

void Replayer::play(const Entry& entry) {
  if (entry.kind == EntryKind::kCatalogPut || entry.kind == EntryKind::kCatalogRemove)
    return play_catalog_change(entry);
  if (rows_from_ == kNoRows || entry.kind == EntryKind::kOrigins) return;
  if (entry.kind == EntryKind::kLargeObject) {
    if (offset_ >= rows_from_) large_objects_.take(static_cast<LargeObjectEvent>(entry.file), entry.data);
    return;
  }
  // A change to a user's table shows that the DDL statement before it is complete. A row of a system table does not.
  if (with_ddl_ && ddl_->has_changes()) {
    const Relation* relation = entry.kind == EntryKind::kTruncate ? nullptr : relations_.in_file(entry.file);
    if (entry.kind == EntryKind::kTruncate || (relation != nullptr && relation->table >= kFirstUserOid))
      finish_catalog_changes(offset_);
  }
  if (entry.kind == EntryKind::kTruncate) return play_truncate(entry.data);

  const Relation* relation = relations_.in_file(entry.file);
  if (relation == nullptr) {
    // The dictionary does not know the files of some system catalogs, whose deletes look like a keyless table's.
    if (entry.data.empty() && entry.old_tuple.empty()) return;
    throw Malformed{fmt::format("the dictionary has no table in file {}", filenode_of(entry.file))};
  }
  try {
    switch (relation->role) {
      case Relation::Role::kUnwanted: return;
      case Relation::Role::kRewrite: return play_rewritten_row(entry, *relation);
      case Relation::Role::kCaptured: return play_row(entry, *relation);
      case Relation::Role::kToast:
        if (entry.kind == EntryKind::kInsert) decoder_.toast().add_chunk(entry.data);
        return;
    }
  } catch (const Unconvertible& character) {
    throw Error{
        Code::kTypeUnsupported,
        fmt::format("cannot capture column {} of {} in transaction {}: {}",
                    display_name(relation->definition->columns.at(character.column).name), to_string(relation->name),
                    transaction_->xid, character.what()),
        "Leave the column out with COLSEXCEPT until the extract has passed this point, and then copy its values."};
  } catch (const Malformed& malformed) {
    throw undecodable(*transaction_, "a row of " + to_string(relation->name), malformed.what());
  }
}

void Replayer::play_catalog_change(const Entry& entry) {
  const auto catalog = static_cast<Catalog>(entry.file);
  const Bytes row = entry.data;
  const bool removed = entry.kind == EntryKind::kCatalogRemove;
  const bool is_kept = catalog < Catalog::kComment;
  if (is_kept && (removed ? is_only_for_ddl(catalog) || catalog == Catalog::kFunction : !entry.old_tuple.empty()))
    dictionary_.complete(catalog, removed ? row : entry.old_tuple);

  if (with_ddl_) ddl_->note(catalog, row, removed, offset_);
  if (!is_kept) return;
  if (with_ddl_ && rows_from_ != kNoRows) scope_.note(catalog, row, removed);
  if (removed) return dictionary_.remove(catalog, row);
  if (catalog == Catalog::kExtension) scripts_.note_extension(row);
  std::vector<Oid> named;
  if (catalog == Catalog::kDependency) named = {DependencyRow{row}.object};
  if (catalog == Catalog::kDefault) named = classes_in_tree(DefaultRow{row}.expression);
  for (const Oid oid : named) {
    const auto sequence = dictionary_.find_class(oid);
    if (sequence && sequence->kind == 'S') newly_owned_.push_back(sequence->file());
  }
  dictionary_.put(catalog, row);
}

void Replayer::finish_catalog_changes(std::uint64_t offset) {
  for (const std::string& warning : scope_.check())
    log_warning(Code::kScopeChanged, fmt::format("in transaction {}, {}", transaction_->xid, warning));
  ddl_->flush(offset);
}

// A row that ALTER TABLE computed anew. It is sent only if the parameters have the table reloaded.
void Replayer::play_rewritten_row(const Entry& entry, const Relation& relation) {
  if (with_ddl_ && ddl_->is_reloading(relation.table, offset_)) return play_row(entry, relation);
  decoder_.toast().forget_chunks();
  if (offset_ < rows_from_) return;
  count_as_ignored(relation);
}

void Replayer::count_as_ignored(const Relation& relation) {
  if (relation.counts == nullptr) relation.counts = &statistics_.counts_of({relation.name, relation.name});
  ++(*relation.counts)[Counter::kIgnored];
}

void Replayer::begin_once() {
  if (begun_) return;
  begun_ = true;
  sink_.begin(*transaction_);
}

void Replayer::write(const ObjectChange& change) {
  begin_once();
  sink_.append(change);
}

void Replayer::write_ddl(Ddl ddl) {
  ddl.unasked = !ddl_settings_.filter.given;
  if (!ddl.omitted.empty() && !ddl.unasked) log_warning(Code::kDdlOmitted, omission_warning(ddl, transaction_->xid));
  if (ddl_settings_.report && !ddl.statement.empty())
    log_info(Code::kDdl, fmt::format("DDL in transaction {}: {}", transaction_->xid, ddl.statement.render()));
  write(ddl);
}

void Replayer::write_emptying(const std::vector<std::pair<Relation, std::uint8_t>>& tables) {
  for (const auto& [table, ancestors] : tables) {
    if (!ddl_settings_.filter.given && table.toggles->passes_tag(transaction_->tag))
      write_ddl(rewrite_of(*table.definition));
  }
  for (const auto& entry : tables) {
    const auto& [table, ancestors] = entry;
    if (!table.toggles->passes_tag(transaction_->tag)) continue;
    admit(Operation::kTruncate, table, true);
    sink_.append({Operation::kTruncate, table.definition.get(), {}, {}, &entry != &tables.back(), ancestors, true},
                 table.definition);
  }
}

void Replayer::play_row(const Entry& entry, const Relation& relation) {
  if (!relation.is_decodable()) throw undecodable_table_error(relation);
  if (scope_.has_unknown_names()) scope_.check_names_for(relation.table);
  const TablePointer& table = relation.definition;
  const auto insert = [&](Bytes tuple) {
    emit(Operation::kInsert, relation, {}, decoder_.inserted_image(relation.columns, tuple));
  };
  switch (entry.kind) {
    using enum EntryKind;
    case kInsert: insert(entry.data); break;
    case kBatch:
    case kLastBatch:
      for (ByteReader tuples{entry.data}; !tuples.done();) insert(take_batch_tuple(tuples));
      if (entry.kind == kBatch) return;
      break;
    case kSpeculativeInsert:
      unconfirmed_table_ = table;
      unconfirmed_row_.reset(kMiB);
      unconfirmed_row_.append(decoder_.inserted_image(relation.columns, entry.data));
      break;
    case kConfirm:
      if (unconfirmed_table_ != table) throw Malformed{"an upsert confirms no insert"};
      unconfirmed_table_.reset();
      emit(Operation::kInsert, relation, {}, unconfirmed_row_.view());
      break;
    case kUpdate:
    case kUpdateOfWholeRow: {
      if (table->old_row == OldRow::kNotLogged && relation.toggles->updates) warn_of_no_old_row(relation);
      const Bytes old = decoder_.old_image(relation.columns, entry.old_tuple, entry.kind == kUpdateOfWholeRow);
      emit(Operation::kUpdate, relation, old, decoder_.updated_image(relation.columns, entry.data, old));
      break;
    }
    case kDelete:
    case kDeleteOfWholeRow: {
      if (entry.old_tuple.empty() && relation.toggles->deletes) warn_of_no_old_row(relation);
      const Bytes old = decoder_.old_image(relation.columns, entry.old_tuple, entry.kind == kDeleteOfWholeRow);
      emit(Operation::kDelete, relation, old, {});
      break;
    }
    default: throw Malformed{"a queued entry has an unknown kind"};
  }
  decoder_.toast().forget_chunks();
}

void Replayer::play_truncate(Bytes oids) {
  std::vector<const Relation*> passed;
  std::set<Oid> named;
  for (ByteReader reader{oids}; !reader.done();) {
    const Relation* relation = relations_.with_oid(*named.insert(reader.read<Oid>("a truncated table")).first);
    if (relation == nullptr || relation->role != Relation::Role::kCaptured) continue;
    if (admit(Operation::kTruncate, *relation)) {
      passed.push_back(relation);
    } else if (offset_ >= rows_from_) {
      log_warning(Code::kTruncateIgnored,
                  fmt::format("the TRUNCATE of {} in transaction {} is left out, as the parameters say",
                              to_string(relation->name), transaction_->xid));
    }
  }
  // TRUNCATE ONLY names a parent without its children.
  std::map<Oid, bool> wholly_named;
  const auto is_wholly_named = [&](Oid parent) {
    const auto [entry, is_new] = wholly_named.try_emplace(parent);
    if (is_new)
      entry->second =
          std::ranges::all_of(dictionary_.tree_of(parent), [&](Oid child) { return named.contains(child); });
    return entry->second;
  };
  for (const Relation* const& relation : passed) {
    const auto first_spared = std::ranges::find_if(relation->ancestors, [&](Oid ancestor) {
      return !named.contains(ancestor) || (relation->definition->inherits() && !is_wholly_named(ancestor));
    });
    const auto with_it = static_cast<std::uint8_t>(
        std::min<std::ptrdiff_t>(first_spared - relation->ancestors.begin(), Change::kMostAncestors));
    sink_.append({.operation = Operation::kTruncate,
                  .table = relation->definition.get(),
                  .statement_continues = &relation != &passed.back(),
                  .ancestors_truncated = with_it,
                  .spares_children = !is_wholly_named(relation->table)},
                 relation->definition);
  }
}

// Whether a change goes to the sink, which then counts it. The first that does begins the transaction there.
bool Replayer::admit(Operation operation, const Relation& relation, bool reloads) {
  if (offset_ < rows_from_) return false;
  if ((!reloads && !relation.toggles->passes(operation)) || !relation.toggles->passes_tag(transaction_->tag)) {
    count_as_ignored(relation);
    return false;
  }
  begin_once();
  return true;
}

void Replayer::emit(Operation operation, const Relation& relation, Bytes old_image, Bytes new_image) {
  using enum ExtensionScripts::Author;
  const bool reloads = relation.role == Relation::Role::kRewrite;
  const auto author =
      operation == Operation::kInsert && !reloads ? scripts_.author_of_insert(relation, new_image) : kUser;
  if (author == kScript) return count_as_ignored(relation);
  // Without a key, the target cannot tell whether its own extension has made the row.
  const bool may_be_there =
      author == kEither && relation.definition->has_key() && relation.definition->old_row != OldRow::kNotLogged;
  if (!admit(operation, relation, reloads)) return;
  sink_.append({.operation = may_be_there ? Operation::kUpdate : operation,
                .table = relation.definition.get(),
                .old_image = may_be_there && relation.definition->old_row == OldRow::kWhole ? new_image : old_image,
                .new_image = new_image,
                .reloads = reloads,
                .may_be_absent = may_be_there},
               relation.definition);
}

void Replayer::warn_of_no_old_row(const Relation& relation) {
  if (warned_.insert(relation.table).second) log_warning(Code::kNoRowIdentity, no_old_row_warning(relation.name));
}

}  // namespace redogate::extract
