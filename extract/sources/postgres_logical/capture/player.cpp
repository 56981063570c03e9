#include "extract/sources/postgres_logical/capture/player.h"

#include "extract/sources/postgres_logical/protocol/text_values.h"
#include "extract/sources/postgres_logical/schema/window.h"

namespace redogate::extract::logical {

Player::Player(const Context& context, StartFilter filter)
    : context_{context},
      schema_{context.schema},
      filter_{filter},
      tags_{context.settings.extract, schema_.dictionary()},
      generated_{context.ask_values, [this](const auto&... parts) { write_row(parts...); }} {}

// With no commit, it is one of our own.
void Player::turn_to(Transaction& transaction, const Commit* commit) {
  const bool is_new = transaction.csn.lsn > context_.last_in_all_trails;
  const bool is_due = is_new && filter_.admits(transaction);
  const bool is_wanted = commit != nullptr ? tags_.admits(transaction, commit->origin_position, commit->open)
                                           : tags_.admits(transaction, std::nullopt, nullptr);
  writing_ = !is_wanted ? Writing::kNone : is_due ? Writing::kNow : is_new ? Writing::kNone : Writing::kEarlier;
  if (writing_ == Writing::kNow) filter_ = {};
  transaction_ = &transaction;
  schema_.turn_to(transaction, writing_);
  if (!is_due || transaction.tag.empty() || commit == nullptr) return;
  transaction.origins = commit->origins;
  context_.output.tell_origins(transaction);
}

// A transaction that is played with no output still moves the schema, and gives tables up, as it did or would have.
void Player::play(Transaction transaction, const Commit& commit, const Mark* mark) {
  const bool ends_window = schema_.state().ahead && schema_.latest().mark == transaction.xid;
  explaining_failures(transaction, [&] {
    if (ends_window || (commit.open->items > 0 && schema_.window_is_due()))
      open_window_before(transaction, ends_window);
    turn_to(transaction, &commit);
    if (ends_window) {
      close_window(commit, mark != nullptr ? *mark : Mark{});
    } else {
      for_each_message(context_.files, commit.open->queue, [this](QueuedMessage message) { play_message(message); });
      generated_.flush();
      schema_.flush();
    }
    if (writing_ != Writing::kNow || !transaction.tag.empty()) return;
    if (mark != nullptr && !schema_.state().ahead) write_sequences(mark->sequences);
    schema_.write_owed();
  });
  context_.output.commit();
}

// In a transaction of its own, since a new label cannot be used in the one that adds it. No record begins at an odd
// LSN, so that is free. It has the mark's xid, which no snapshot from before the reading shows.
void Player::open_window_before(const Transaction& transaction, bool is_mark) {
  Transaction early = transaction;
  early.csn.lsn = {transaction.csn.lsn.value - 1};
  if (schema_.latest().mark != 0) early.xid = schema_.latest().mark;
  turn_to(early, nullptr);
  schema_.open_window(is_mark);
  context_.output.commit();
}

// The rows of a copy do not outlive a run. If a trail has got this far, an earlier run has written them.
void Player::close_window(const Commit& commit, const Mark& mark) {
  const bool was_closed = commit.lsn <= context_.last_in_any_trail;
  const auto wanted = schema_.begin_closing(mark.has_copied_rows || was_closed);
  if (!wanted) return;
  for_each_message(context_.files, commit.open->queue, [&](QueuedMessage message) {
    ByteReader copied{message.body};
    const auto table = wanted->find(copied.read<Oid>("a copied row's table"));
    if (table == wanted->end() || writing_ != Writing::kNow) return;
    const Relation& relation = *schema_.relations().with_oid(table->first);
    if (!context_.output.admit(*transaction_, Operation::kInsert, relation, table->second)) return;
    context_.output.write_admitted(
        {.table = relation.definition.get(), .new_image = copied.rest(), .reloads = table->second}, relation);
  });
  schema_.end_closing();
  if (!was_closed || writing_ != Writing::kNow) return;
  for (const auto& [table, reloads] : *wanted) schema_.give_up(table, "one of the trails may lack its last copy");
}

void Player::write_sequences(const SequenceStates& moved) {
  const Dictionary& dictionary = schema_.dictionary();
  std::erase_if(context_.sequences, [&](const auto& entry) { return !dictionary.find_class(entry.first); });
  for (const auto& [oid, state] : moved) {
    const auto sequence = dictionary.find_class(oid);
    if (!sequence) continue;
    const auto [before, is_first] = context_.sequences.try_emplace(oid, state);
    const bool rises = dictionary.find<SequenceRow>(oid).value().increment > 0;
    const bool goes_back = state.value == before->second.value ? !state.is_called && !is_first
                                                               : rises == (state.value < before->second.value);
    before->second = state;
    context_.output.write(*transaction_,
                          SequenceValue{dictionary.name_of(*sequence), schema_.relations().owner_of_sequence(oid),
                                        state.value, state.is_called, goes_back});
  }
}

void Player::play_message(QueuedMessage message) {
  if (message.kind == MessageKind::kTruncate) return play_truncate(message.body);
  if (message.kind == MessageKind::kCopiedRow) return;  // Of a reading that has been replaced.
  if (message.kind != MessageKind::kTable) return play_row(message.kind, message.body);
  generated_.flush();
  SentTable sent = read_table(message.body);
  std::unique_ptr<Table>& table = tables_[sent.oid];
  if (!table || table->sent != sent) table = std::make_unique<Table>(std::move(sent));
}

void Player::play_row(MessageKind kind, Bytes body) {
  const Oid oid = table_of_row(body);
  if (oid == schema_.state().current.trigger.log_table) {
    if (kind == MessageKind::kInsert) play_line_of_trigger(body);
    return;
  }
  const auto table = tables_.find(oid);
  if (table == tables_.end()) throw Malformed{"a row comes before the description of its table"};
  const TableLayout* layout = layout_of(*table->second);
  if (layout == nullptr) return;
  read_row(kind, body, row_);
  layout->check_width(row_);
  if (layout->formulas().empty()) {
    generated_.flush();
    return write_row(*layout, row_, {}, {});
  }
  if (!layout->relation().toggles->passes(row_.operation) || generated_.add(*layout, kind, body, row_)) return;
  generated_.flush();
  schema_.give_up(oid,
                  "a change of it does not tell the value of a generated column. Next step: run ADD TRANDATA with "
                  "ALLCOLS for it, so that this does not happen again.");
}

void Player::play_line_of_trigger(Bytes body) {
  read_row(MessageKind::kInsert, body, row_);
  const SentValue& line = row_.new_values.at(0);
  ByteBuffer image;
  if (line.form == SentValue::Form::kText) put_from_text(ValueType::kBytea, line.bytes, image);
  if (!firing_.take(image.empty() ? line.bytes : ImageReader{image.view()}.next().bytes)) return;
  generated_.flush();
  schema_.follow(std::exchange(firing_, {}));
}

bool Player::is_outside(const Relation& relation) const {
  const auto table = tables_.find(relation.table);
  return schema_.is_in_window() && table != tables_.end() &&
         has_left_capture(schema_.state(), schema_.latest_relations(), relation, table->second->sent.name);
}

// Null if the table takes no changes.
const TableLayout* Player::layout_of(Table& table) {
  if (table.paired_at == schema_.version()) return table.layout ? &*table.layout : nullptr;
  generated_.flush();
  schema_.flush();
  table.layout.reset();
  const Oid oid = table.sent.oid;
  while (!table.layout && schema_.is_flowing(oid)) {
    const Relation* relation = schema_.relations().with_oid(oid);
    if (relation == nullptr || relation->role != Relation::Role::kCaptured || is_outside(*relation)) break;
    if (!relation->is_decodable()) throw undecodable_table_error(*relation);
    if (schema_.scope().has_unknown_names()) schema_.scope().check_names_for(oid);
    if (schema_.is_in_window() && may_get_rows_out_of_bounds(schema_.state(), schema_.latest_relations(), *relation)) {
      schema_.give_up(oid, "a partition was detached, and its rows may be out of the bounds that it had");
      break;
    }
    table.layout = TableLayout::pair(table.sent, *relation, schema_.state(), schema_.is_in_window());
    if (table.layout) break;
    if (schema_.heeds_trigger()) {
      schema_.give_up_trigger();
    } else {
      schema_.give_up(oid, "its rows do not fit what is known of its columns and its key");
    }
  }
  table.paired_at = schema_.version();
  return table.layout ? &*table.layout : nullptr;
}

void Player::write_row(const TableLayout& layout, const SentRow& row, std::span<const Value> of_old_row,
                       std::span<const Value> of_new_row) {
  if (writing_ != Writing::kNow) return;
  old_image_.reset(kMiB);
  new_image_.reset(kMiB);
  layout.put_old_image(row, of_old_row, old_image_);
  layout.put_new_image(row, of_new_row, old_image_.view(), new_image_);
  context_.output.write(*transaction_, {row.operation, &layout.relation(), old_image_.view(), new_image_.view(),
                                        new_image_.size() >= kHugeValueBytes ? &new_image_ : nullptr});
}

// The server does not name a partitioned table. It counts as named if all its partitions are.
void Player::play_truncate(Bytes body) {
  generated_.flush();
  schema_.flush();
  const Dictionary& dictionary = schema_.dictionary();
  std::vector<Oid> tables = read_truncate(body);
  std::erase_if(tables, [&](Oid table) {
    const Relation* relation = schema_.relations().with_oid(table);
    return relation != nullptr && is_outside(*relation);
  });
  const std::set<Oid> named{tables.begin(), tables.end()};
  const auto is_emptied = [&](Oid table) {
    return named.contains(table) || dictionary.find_class(table).value().kind == relkind::kPartitionedTable;
  };
  std::set<Oid> ancestors;
  for (const Oid table : named) {
    schema_.note_truncate(table);
    if (const Relation* relation = schema_.relations().with_oid(table))
      ancestors.insert(relation->ancestors.begin(), relation->ancestors.end());
  }
  for (const Oid ancestor : ancestors) {
    if (!named.contains(ancestor) && std::ranges::all_of(dictionary.tree_of(ancestor), is_emptied))
      tables.push_back(ancestor);
  }
  if (writing_ == Writing::kNow) context_.output.write_truncate(*transaction_, tables, dictionary, schema_.relations());
}

}  // namespace redogate::extract::logical
