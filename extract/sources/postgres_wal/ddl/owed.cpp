#include "extract/sources/postgres_wal/ddl/owed.h"

namespace redogate::extract {
namespace {

constexpr std::string_view kRuleOfView = "_RETURN";  // ViewSelectRuleName
constexpr auto kPauseAfterNoAnswer = std::chrono::seconds{5};

std::optional<ObjectKey> object_pointed_at(Catalog catalog, Bytes row) {
  const std::uint64_t key = row_key(catalog, row);
  switch (catalog) {
    case Catalog::kComment:
    case Catalog::kSecurityLabel: return key_of({static_cast<Oid>(key), first_of_key(key)});
    case Catalog::kTextSearchMapping: return ObjectKey{Catalog::kTextSearchConfiguration, first_of_key(key)};
    case Catalog::kForeignTable: return ObjectKey{Catalog::kClass, first_of_key(key)};
    default: return ObjectKey{Catalog::kOperatorFamily, first_of_key(key)};
  }
}

// Of an ArrayType of text. Some versions of the server keep a position of their own there
// (ATTRIBUTE_VERSION_ATTOPTION).
std::string users_options(Bytes array) {
  constexpr std::size_t kHeaderBytes = 20;
  if (array.size() < kHeaderBytes) return std::string{array};
  std::string options;
  for (ByteReader reader{array.substr(kHeaderBytes)}; !reader.done();) {
    const std::size_t size = reader.read<std::uint32_t>("an option's length") >> 2;
    const Bytes option = reader.take(size - sizeof(std::uint32_t), "an option");
    if (!option.starts_with("pg_attver=")) options.append(option) += ' ';
    reader.skip(std::min(-size % 4, reader.rest().size()), "padding");
  }
  return options;
}

// The fields that only the server can put into words, where they are not as CREATE leaves them.
std::string properties_in(const Dictionary& dictionary, Catalog catalog, Bytes row) {
  const auto text = [&](std::string_view field) { return std::string{field_of(catalog, row, field).bytes}; };
  if (catalog == Catalog::kClass) return text("reloptions");
  if (catalog == Catalog::kIndex) return number_in_field(catalog, row, "indisclustered") != 0 ? "clustered" : "";

  const AttributeRow column{row};
  const auto type = dictionary.find_row(Catalog::kType, row_key(column.type));
  const Bytes usual_storage = type ? field_of(Catalog::kType, *type, "typstorage").bytes : "";
  std::string properties = users_options(text("attoptions")) + text("attfdwoptions");
  if (text("attstattarget").find_first_not_of('\xFF') != std::string::npos)
    properties += "statistics" + text("attstattarget");
  if (number_in_field(catalog, row, "attcompression") != 0) properties += "compression" + text("attcompression");
  if (!usual_storage.empty() && text("attstorage") != usual_storage) properties += "storage" + text("attstorage");
  return properties;
}

}  // namespace

void OwedDefinitions::begin(std::uint64_t xid, bool is_in_trail) {
  xid_ = xid;
  no_answer_.reset();
  if (is_in_trail && !is_in_trail_) {
    for (const OwedRow& owed : all()) owe({owed.catalog, owed.id}, OwedRow::kUnsure);
  }
  is_in_trail_ = is_in_trail;
  due_ = is_in_trail ? std::optional{Instant{}} : std::nullopt;
  std::erase_if(answers_, [&](const auto& entry) { return !entry.second->shows(xid) || !find(entry.first); });
}

bool OwedDefinitions::is_due() const {
  return due_ && !dictionary_.rows(Catalog::kOwed).empty() && steady_clock() >= *due_;
}

void OwedDefinitions::note(Catalog catalog, Bytes row, bool removed) {
  if (catalog == Catalog::kOwed) return owe({OwedRow::of(row).catalog, 0}, OwedRow::kCode);
  if (only_points_at_objects(catalog)) {
    const auto key = object_pointed_at(catalog, row);
    if (key && (key->second >= kFirstUserOid || key->first == Catalog::kNamespace)) owe(*key, OwedRow::kProperties);
    return;
  }
  const std::uint64_t key = row_key(catalog, row);
  const Oid first = first_of_key(key);
  if (removed || first < kFirstUserOid) return;
  const auto before = dictionary_.find_row(catalog, key);
  const unsigned lacks = before ? OwedRow::kCode : OwedRow::kObject;
  switch (catalog) {
    using enum Catalog;
    case kClass:
    case kAttribute:
    case kIndex: return note_relation(catalog, row, before);
    case kRule:
      if (AttachmentRow{row}.name == kRuleOfView) return owe({kClass, first}, lacks);
      [[fallthrough]];
    case kTrigger:
    case kPolicy: return owe({catalog, static_cast<Oid>(key)}, lacks);
    case kType:
      if (const TypeRow type{row}; !type.is_array && (type.kind == typtype::kBase || type.kind == typtype::kPseudo))
        owe({catalog, first}, lacks);
      return;
    case kFunction:
    case kOperator:
    case kOperatorClass:
    case kAccessMethod:
    case kTextSearchConfiguration:
    case kTextSearchDictionary: return owe({catalog, first}, lacks);
    case kDefaultPrivileges: return;
    default:
      if (is_only_for_ddl(catalog)) owe({catalog, first}, lacks);
  }
}

void OwedDefinitions::note_relation(Catalog catalog, Bytes row, std::optional<Bytes> before) {
  const ObjectKey key{Catalog::kClass,
                      catalog == Catalog::kIndex ? IndexRow{row}.index : first_of_key(row_key(catalog, row))};
  const auto relation = catalog == Catalog::kClass ? ClassRow{row} : dictionary_.find_class(key.second);
  if (!relation || relation->persistence == relpersistence::kTemporary || relation->rewrite_of != 0) return;
  const bool is_index = relation->kind == relkind::kIndex || relation->kind == relkind::kPartitionedIndex;
  if (catalog == Catalog::kAttribute &&
      (AttributeRow{row}.dropped || relation->kind == relkind::kToast || (is_index && !before)))
    return;

  if (properties_in(dictionary_, catalog, row) != (before ? properties_in(dictionary_, catalog, *before) : ""))
    owe(key,
        relation->kind == relkind::kView ? OwedRow::kCode : OwedRow::kProperties);  // A view's options guard its rows.
  if (catalog != Catalog::kClass) return;
  if (relation->kind == relkind::kForeignTable && !before) owe(key, OwedRow::kObject);
  if (relation->kind == relkind::kMaterializedView && before && ClassRow{*before}.filenode != relation->filenode)
    owe(key, OwedRow::kContents);
}

void OwedDefinitions::owe(ObjectKey key, unsigned lacks, Oid table) {
  OwedRow owed = find(key).value_or(OwedRow{key.first, key.second, table});
  if ((lacks & OwedRow::kCode) != 0) owed.lacks &= ~unsigned{OwedRow::kStoodIn};  // It may have another name now.
  owed.lacks |= lacks | (is_in_trail_ ? unsigned{OwedRow::kUnsure} : 0U);
  dictionary_.put(Catalog::kOwed, owed.image());
}

void OwedDefinitions::settle(ObjectKey key, unsigned lacks) {
  auto owed = find(key);
  if (!owed) return;
  owed->lacks &= ~lacks;
  if (owed->lacks == 0) return dictionary_.remove(Catalog::kOwed, owed->image());
  dictionary_.put(Catalog::kOwed, owed->image());
}

std::optional<OwedRow> OwedDefinitions::find(ObjectKey key) const {
  const auto row = dictionary_.find_row(Catalog::kOwed, OwedRow{key.first, key.second}.key());
  return row ? std::optional{OwedRow::of(*row)} : std::nullopt;
}

std::vector<OwedRow> OwedDefinitions::all() const {
  std::vector<OwedRow> rows;
  rows.reserve(dictionary_.rows(Catalog::kOwed).size());
  for (const auto& [key, row] : dictionary_.rows(Catalog::kOwed)) rows.push_back(OwedRow::of(row));
  return rows;
}

bool OwedDefinitions::is_still_missing(ObjectKey key) const {
  const auto owed = find(key);
  return owed && (owed->lacks & (OwedRow::kObject | OwedRow::kUnsure)) == OwedRow::kObject;
}

void OwedDefinitions::ask(std::vector<ObjectKey> keys) {
  std::erase_if(keys, [&](const ObjectKey& key) { return answers_.contains(key); });
  if (keys.empty() || no_answer_) return;
  auto reply = !ask_ || is_in_trail_ ? NoAnswer{"", !is_in_trail_} : ask_(keys, xid_);
  if (NoAnswer* none = std::get_if<NoAnswer>(&reply)) {
    no_answer_ = std::move(*none);
    if (!is_in_trail_) due_ = steady_clock() + kPauseAfterNoAnswer;
    return;
  }
  for (const ObjectKey& key : keys) answers_[key] = std::get<0>(reply);
}

std::shared_ptr<const CatalogAnswer> OwedDefinitions::answer_for(ObjectKey key) {
  ask({key});
  const auto found = answers_.find(key);
  return found == answers_.end() ? nullptr : found->second;
}

// The row whose xmin tells which code the object has. None if its code cannot change, or may as well come early.
std::optional<Bytes> OwedDefinitions::versioned_row(ObjectKey key) const {
  const auto [catalog, id] = key;
  if (catalog == Catalog::kClass) {
    for (const AttachmentRow& rule : dictionary_.rows_of<AttachmentRow>(id, Catalog::kRule)) {
      if (rule.name == kRuleOfView) return dictionary_.find_row(Catalog::kRule, row_key(id, rule.oid));
    }
  }
  if (!describe(catalog).two_key_fields || catalog == Catalog::kDefault) return std::nullopt;
  const std::vector<Oid> tables = dictionary_.referring_to(catalog, id);
  return tables.empty() ? std::nullopt : dictionary_.find_row(catalog, row_key(tables.front(), id));
}

bool OwedDefinitions::fits(const CatalogAnswer& answer, ObjectKey key) const {
  const auto [catalog, id] = key;
  const auto found = answer.definitions.find(key);
  const auto is_alike = [&](ObjectKey some) {
    const bool is_respelled =
        some.first == Catalog::kFunction && may_be_respelled(key) && dictionary_.find<FunctionRow>(some.second);
    return is_respelled ? answer.objects.contains(some) : answer.spells_alike(dictionary_, some);
  };
  if (found == answer.definitions.end() || !is_alike(key)) return false;
  const Definition& definition = found->second;
  const std::uint32_t version = answer.objects.at(key).version;

  if (catalog == Catalog::kFunction) {
    // Rows are computed and checked with an immutable one, so it needs the body of its time. Any other is better new
    // than old, since a policy may call it.
    const Bytes row = dictionary_.row_in(catalog, id);
    const Oid logged = number_in_field(catalog, row, "xmin");
    if (logged != 0 && logged != version && FunctionRow{row}.immutable && !answer.has_same_body(dictionary_, id))
      return false;
  } else if (const auto row = versioned_row(key)) {
    const Oid logged = number_in_field(catalog == Catalog::kClass ? Catalog::kRule : catalog, *row, "xmin");
    if (logged != 0 && logged != version) return false;
  }
  if (catalog == Catalog::kClass && !answer.has_same_traits(dictionary_, id)) return false;

  const Catalog of_table = definition.table.kind == ObjectName::Kind::kType ? Catalog::kType : Catalog::kClass;
  return (definition.table.id == 0 || answer.spells_alike(dictionary_, {of_table, definition.table.id})) &&
         std::ranges::all_of(definition.needs, [&](const ObjectAddress& need) {
           const auto needed = key_of(need);
           return !needed || is_alike(*needed);
         });
}

// A generated column cannot wait for the function that it calls, and so that does not wait for a later rename.
bool OwedDefinitions::may_be_respelled(ObjectKey key) const {
  const auto function = key.first == Catalog::kFunction ? dictionary_.find<FunctionRow>(key.second) : std::nullopt;
  return function && function->immutable;
}

Definition OwedDefinitions::definition_in(const CatalogAnswer& answer, ObjectKey key) const {
  Definition definition = answer.definitions.at(key);
  if (!may_be_respelled(key)) return definition;
  const auto respell_name = [&](ObjectName& name) {
    const auto function = name.kind == ObjectName::Kind::kOther ? dictionary_.find<FunctionRow>(name.id) : std::nullopt;
    if (function) name.name = {dictionary_.schema_name(function->schema), std::string{function->name}};
  };
  const auto respell = [&](SqlText& text) {
    const SqlText written = std::exchange(text, {});
    for (SqlText::Piece piece : written.pieces()) {
      respell_name(piece.object);
      text.append(std::move(piece));
    }
  };
  respell_name(definition.name);
  respell(definition.create);
  for (Property& property : definition.properties) {
    for (SqlText* text : {&property.set, &property.reset, &property.change}) respell(*text);
  }
  return definition;
}

bool OwedDefinitions::can_be_had(ObjectKey key) {
  const auto owed = find(key);
  if (!owed || (owed->lacks & OwedRow::kObject) == 0 || is_in_trail_) return true;
  const auto answer = answer_for(key);
  return answer && fits(*answer, key);
}

bool OwedDefinitions::is_still_on_source(ObjectKey key) {
  const auto answer = answer_for(key);
  return !answer || answer->objects.contains(key);
}

}  // namespace redogate::extract
