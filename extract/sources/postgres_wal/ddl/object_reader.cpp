#include "extract/sources/postgres_wal/ddl/object_reader.h"

#include "extract/sources/postgres_wal/ddl/named_objects.h"
#include "extract/sources/postgres_wal/ddl/part_reader.h"
#include "extract/sources/postgres_wal/ddl/privileges.h"
#include "extract/sources/postgres_wal/dictionary/ddl_rows.h"
#include "extract/sources/postgres_wal/dictionary/extensions.h"

namespace redogate::extract {
namespace {

using Kind = Object::Kind;

// Null for what is only a part of another object: an index, a TOAST table, a composite's fields.
const char* sql_type_of_class(char kind) {
  switch (kind) {
    case relkind::kTable:
    case relkind::kPartitionedTable: return "TABLE";
    case relkind::kSequence: return "SEQUENCE";
    case relkind::kView: return "VIEW";
    case relkind::kMaterializedView: return "MATERIALIZED VIEW";
    case relkind::kForeignTable: return "FOREIGN TABLE";
    default: return nullptr;
  }
}

SqlText range_options(const Dictionary& dictionary, const SqlWriter& writer, const RangeRow& range) {
  const Oid difference =
      number_in_field(Catalog::kRange, dictionary.row_in(Catalog::kRange, range.range), "rngsubdiff");
  if (difference >= kFirstUserOid) throw Underivable{"a function for its differences"};
  if (range.canonical_function != 0) throw Underivable{"a canonical function"};
  SqlText options =
      "SUBTYPE = " + writer.type(range.bound) + ", MULTIRANGE_TYPE_NAME = " + writer.type(range.multirange);
  if (range.collation != 0) options += ", COLLATION = " + writer.users_name(Catalog::kCollation, range.collation);
  if (difference != 0) options += ", SUBTYPE_DIFF = " + writer.qualified(Catalog::kFunction, difference);
  if (!OperatorClassRow{dictionary.row_in(Catalog::kOperatorClass, range.operator_class)}.is_default)
    options += ", SUBTYPE_OPCLASS = " + writer.operator_class(range.operator_class);
  return "RANGE (" + options + ")";
}

std::string replica_identity_of(const Dictionary& dictionary, const ClassRow& table) {
  if (table.replica_identity == relreplident::kDefault) return "DEFAULT";
  if (table.replica_identity == relreplident::kFull) return "FULL";
  for (const IndexRow& index : dictionary.rows_of<IndexRow>(table.oid)) {
    if (index.replica_identity && index.valid && table.replica_identity == relreplident::kIndex)
      return "USING INDEX " + sql_name(ClassRow{dictionary.row_in(Catalog::kClass, index.index)}.name);
  }
  return "NOTHING";
}

}  // namespace

template <typename Make>
Derived ObjectReader::derive_with_users_code(SqlWriter& writer, Make make) const {
  writer.can_be_had = can_be_had_;
  Derived derived = derive(make);
  writer.can_be_had = nullptr;
  return derived;
}

Oid ObjectReader::extension_of(ObjectKey key) const {
  for (const DependencyRow& dependency : dictionary_.rows_of<DependencyRow>(key.second)) {
    if (dependency.kind == deptype::kExtension && dependency.catalog == describe(key.first).oid)
      return dependency.referenced;
  }
  return 0;
}

std::optional<Object> ObjectReader::read(ObjectKey key) const {
  const auto [catalog, oid] = key;
  const auto row = dictionary_.find_row(catalog, row_key(oid));
  if (!row) return std::nullopt;

  std::optional<Object> object;
  if (catalog == Catalog::kNamespace) {
    const std::string name{NamedRow{*row}.name};
    object = new_object(Kind::kSchema, key, "SCHEMA", {ObjectName::Kind::kSchema, {name, ""}, oid}, oid);
    object->mapped = relations_.may_capture_in(name);
  } else if (catalog != Catalog::kClass && catalog != Catalog::kType) {
    object = read_named_object(dictionary_, relations_, catalog, *row);
  } else if (dictionary_.find_row(Catalog::kNamespace, row_key(NamedRow{*row}.schema))) {
    // A schema can be dropped while another session creates something in it.
    object = catalog == Catalog::kClass ? read_class(ClassRow{*row}) : read_type(TypeRow{*row});
  }
  if (!object) return std::nullopt;
  const bool is_in_schema = object->schema != 0 && object->kind != Kind::kExtension;
  if (is_in_schema && is_reserved_schema(object->name.name.schema)) return std::nullopt;

  const auto is_whole = [&](const DependencyRow& dependency) {
    return !dependency.is_part_of_another() || dependency.catalog != describe(key.first).oid;
  };
  object->of_extension = !std::ranges::all_of(dictionary_.rows_of<DependencyRow>(oid), is_whole) ||
                         (is_in_schema && is_work_schema(dictionary_, object->name.name.schema));
  read_privileges(dictionary_, *row, *object);
  return object;
}

std::optional<Object> ObjectReader::read_class(const ClassRow& row) const {
  const char* type = sql_type_of_class(row.kind);
  if (row.persistence == relpersistence::kTemporary || row.rewrite_of != 0 || type == nullptr) return std::nullopt;
  Object object =
      new_object(Kind::kView, {Catalog::kClass, row.oid}, type, SqlWriter{dictionary_, 0, {}}.name_of(row), row.schema);
  object.mapped = relations_.rule_for(row) != nullptr;
  object.table.name = object.name.name;
  for (const AttributeRow& column : dictionary_.columns_of(row.oid)) {  // By these a target knows its copy of a view.
    if (!column.dropped) object.table.columns.push_back({std::string{column.name}});
  }
  if (row.kind == relkind::kSequence) read_sequence(row, object);
  if (row.kind == relkind::kTable || row.kind == relkind::kPartitionedTable) read_table(row, object);
  if (object.kind == Kind::kView) read_view(row, object);
  return object;
}

void ObjectReader::read_view(const ClassRow& row, Object& view) const {
  SqlWriter writer{dictionary_, row.oid, {}};
  view.class_id = row.oid;
  read_columns(writer, {}, view);
  view.uses = writer.used;
  view.parts = read_table_parts(dictionary_, writer, view);
  for (Part& part : view.parts) part.definition = {{}, "its " + view.type};
}

void ObjectReader::read_table(const ClassRow& row, Object& table) const {
  const TableRule* rule = relations_.rule_for(row);
  const ColumnChoice choice = rule != nullptr ? rule->columns : ColumnChoice{};
  SqlWriter writer{dictionary_, row.oid, choice};
  table.kind = Kind::kTable;
  table.table = *relations_.describe(row).definition;
  table.class_id = row.oid;
  table.partitioned = row.kind == relkind::kPartitionedTable;
  table.is_partition = row.is_partition;
  table.unlogged = row.persistence == relpersistence::kUnlogged;
  table.row_security = row.row_security;
  table.forces_row_security =
      number_in_field(Catalog::kClass, dictionary_.row_in(Catalog::kClass, row.oid), "relforcerowsecurity") != 0;
  table.depth = depth_of(row.oid);
  table.replica_identity = replica_identity_of(dictionary_, row);
  table.replica_identity_is_index = row.replica_identity == 'i';
  table.of_type_id = row.of_type;
  if (row.of_type != 0) table.of_type = writer.type(row.of_type);
  if (table.partitioned)
    table.definition = derive_with_users_code(writer, [&] { return partitioning_of(dictionary_, writer, row.oid); });
  for (const InheritsRow& link : dictionary_.parents_of(row.oid)) {
    const ClassRow above{dictionary_.row_in(Catalog::kClass, link.parent)};
    Parent& parent = table.parents.emplace_back(writer.name_of(above), relations_.rule_for(above) != nullptr);
    parent.source_form = row.partition_bound;
    if (row.is_partition) parent.bound = derive([&] { return writer.partition_bound(row.partition_bound); });
  }
  read_columns(writer, choice, table);
  table.parts = read_table_parts(dictionary_, writer, table);
  for (Part& part : table.parts) {
    const auto referenced = dictionary_.find_class(part.referenced_table);
    if (referenced && table.mapped && relations_.rule_for(*referenced) == nullptr)
      part.definition = {{}, "table " + to_string(dictionary_.name_of(*referenced)) + ", which is not captured", true};
  }
  table.uses = writer.used;
}

void ObjectReader::read_columns(SqlWriter& writer, const ColumnChoice& choice, Object& object) const {
  TypeResolver types{dictionary_};
  for (const AttributeRow& row : dictionary_.columns_of(object.class_id)) {
    if (row.dropped || !choice.keeps(row.name)) continue;
    const TypeRow type = dictionary_.type(row.type);
    Column& column = object.columns.emplace_back(
        Column{.number = row.number,
               .name = std::string{row.name},
               .type_identity = {row.type, row.type_modifier, row.collation},
               .type = writer.type(row.type, row.type_modifier) + writer.collation(row.collation, type.collation),
               .bare_type = writer.type(row.type),
               .not_null = row.not_null,
               .is_domain = type.base != 0,
               .local = row.local && object.of_type.empty(),
               .inherited = row.inherited || !object.of_type.empty(),
               .generated = row.generated});
    if (object.kind == Kind::kView) continue;
    if (const auto stored = row.missing_value ? types.stored_column(row) : std::nullopt)
      column.missing_value = stored->missing_value;
    const auto found =
        dictionary_.find_row(Catalog::kDefault, row_key(row.table, static_cast<std::uint16_t>(row.number)));
    if (row.generated == 0 || !found) continue;
    column.generation_form = fingerprint_of(DefaultRow{*found}.expression);
    column.generation =
        derive_with_users_code(writer, [&] { return writer.whole_expression(DefaultRow{*found}.expression); });
  }
  // From version 18 on, a NOT NULL may be one that older rows do not meet.
  for (const ConstraintRow& constraint : dictionary_.rows_of<ConstraintRow>(object.class_id)) {
    if (constraint.kind != contype::kNotNull || constraint.validated) continue;
    for (Column& column : object.columns) column.not_null &= std::ranges::count(constraint.columns, column.number) == 0;
  }
}

std::size_t ObjectReader::depth_of(Oid table) const {
  std::size_t depth = 0;
  for (std::set<Oid> level{table};; ++depth) {
    std::set<Oid> above;
    for (const Oid child : level) {
      for (const InheritsRow& link : dictionary_.parents_of(child)) above.insert(link.parent);
    }
    if (above.empty()) return depth;
    level = std::move(above);
  }
}

void ObjectReader::read_sequence(const ClassRow& row, Object& sequence) const {
  const SqlWriter writer{dictionary_, 0, {}};
  const SequenceRow options{dictionary_.row_in(Catalog::kSequence, row.oid)};
  sequence.kind = Kind::kSequence;
  sequence.definition.sql = "AS " + writer.type(options.type) + " " + sequence_options(options);
  sequence.table = {};
  sequence.start = options.start;
  sequence.filenode = row.persistence == relpersistence::kPermanent ? row.filenode : 0;
  sequence.needed = relations_.captures_sequence(row);
  sequence.mapped = sequence.needed || relations_.captures_whole_schema(sequence.name.name.schema);
  const auto dependency = dictionary_.owner_of_sequence(row.oid);
  if (!dependency) return;
  const ClassRow table{dictionary_.row_in(Catalog::kClass, dependency->referenced)};
  const AttributeRow column{
      dictionary_.find_row(Catalog::kAttribute, row_key(table.oid, static_cast<std::uint16_t>(dependency->column)))
          .value()};
  const TableRule* rule = relations_.rule_for(table);
  if (rule == nullptr || !rule->columns.keeps(column.name)) {  // The target has no such column to own it.
    sequence.mapped &= dependency->kind != deptype::kInternal;
    return;
  }
  sequence.owner = {writer.name_of(table), column.number, std::string{column.name},
                    dependency->kind == deptype::kInternal};
  sequence.table = *relations_.describe(table).definition;
}

std::optional<Object> ObjectReader::read_type(const TypeRow& row) const {
  const auto fields = dictionary_.find_class(row.table);
  if (row.is_array || row.kind == typtype::kMultirange ||
      (row.kind == typtype::kComposite && (!fields || fields->kind != relkind::kComposite)))
    return std::nullopt;
  SqlWriter writer{dictionary_, row.table, {}};
  Object type = new_object(Kind::kOpaque, {Catalog::kType, row.oid}, "TYPE", writer.name_of(row), row.schema);
  if (is_reserved_schema(type.name.name.schema)) return std::nullopt;
  type.mapped = true;
  type.needed = !relations_.captures_whole_schema(type.name.name.schema);
  type.unused = type.needed && uses_of(row.oid).empty();
  if (row.kind == typtype::kEnum) {
    type.kind = Kind::kEnum;
    std::vector<EnumRow> labels = dictionary_.rows_of<EnumRow>(row.oid);
    std::ranges::sort(labels, {}, &EnumRow::order);
    for (const EnumRow& label : labels) type.labels.emplace_back(label.oid, label.label);
  } else if (row.kind == typtype::kDomain) {
    type.kind = Kind::kDomain;
    type.type = "DOMAIN";
    type.definition.sql = writer.type(row.base, row.base_modifier) +
                          writer.collation(row.collation, dictionary_.type(row.base).collation);
    type.not_null = row.not_null;
    type.parts = read_domain_parts(dictionary_, writer, row);
  } else if (row.kind == typtype::kComposite) {
    type.kind = Kind::kComposite;
    type.class_id = row.table;
    read_columns(writer, {}, type);
  } else if (row.kind == typtype::kRange) {
    type.kind = Kind::kRange;
    type.definition = derive([&] { return range_options(dictionary_, writer, dictionary_.range_of(row.oid)); });
  }
  type.uses = writer.used;
  return type;
}

std::vector<TypeUse> ObjectReader::uses_of(Oid type) const {
  std::map<Oid, bool> nested_in{{type, false}};  // The types that are it, or contain it.
  const auto spread = [&](Oid part, Oid whole, bool nests) {
    if (const auto found = nested_in.find(part); found != nested_in.end())
      nested_in.emplace(whole, nests || found->second);
  };
  const auto users_rows = [&](Catalog catalog) {
    const Dictionary::Rows& rows = dictionary_.rows(catalog);
    return std::ranges::subrange{rows.lower_bound(row_key(kFirstUserOid)), rows.end()};
  };
  std::vector<TypeUse> uses;
  // Each round adds the types that are built on those found so far, until a round adds none.
  for (std::size_t known = 0; known != nested_in.size();) {
    known = nested_in.size();
    uses.clear();
    for (const auto& [key, bytes] : users_rows(Catalog::kType)) {
      const TypeRow row{bytes};
      spread(row.is_array ? row.element : row.base, row.oid, row.is_array);
    }
    for (const auto& [key, bytes] : users_rows(Catalog::kRange)) {
      const RangeRow row{bytes};
      for (const Oid whole : {row.range, row.multirange}) spread(row.bound, whole, true);
    }
    for (const auto& [key, bytes] : users_rows(Catalog::kAttribute)) {
      const AttributeRow column{bytes};
      const auto table = nested_in.contains(column.type) ? dictionary_.find_class(column.table) : std::nullopt;
      if (!table || table->row_type == 0) continue;
      spread(column.type, table->row_type, true);
      if ((table->kind == relkind::kTable || table->kind == relkind::kPartitionedTable) && table->rewrite_of == 0 &&
          relations_.rule_for(*table) != nullptr)
        uses.push_back({table->oid, column.number, nested_in.at(column.type)});
    }
  }
  return uses;
}

}  // namespace redogate::extract
