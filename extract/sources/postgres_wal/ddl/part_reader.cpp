#include "extract/sources/postgres_wal/ddl/part_reader.h"

#include <fmt/core.h>

#include "extract/sources/postgres_wal/dictionary/ddl_rows.h"
#include "extract/sources/postgres_wal/dictionary/extensions.h"

namespace redogate::extract {
namespace {

constexpr Oid kDefaultCollation = 100;  // DEFAULT_COLLATION_OID

// The elements of an index or of a partition key.
struct Elements {
  const std::vector<std::int16_t>& columns;
  const std::vector<Oid>& operator_classes;
  const std::vector<Oid>& collations;
  Bytes expressions;
};

std::vector<SqlText> element_texts(const Dictionary& dictionary, SqlWriter& writer, Oid table,
                                   const Elements& elements) {
  const Node expressions = elements.expressions.empty() ? Node{} : parse_node_tree(elements.expressions);
  std::vector<SqlText> texts;
  std::size_t next_expression = 0;
  for (const std::int16_t column : elements.columns) {
    const std::size_t place = texts.size();
    SqlText& text = texts.emplace_back(column == 0 ? "(" + writer.expression(expressions.item(next_expression++)) + ")"
                                                   : writer.column(column));
    const auto row = dictionary.find_row(Catalog::kAttribute, row_key(table, static_cast<std::uint16_t>(column)));
    text += writer.collation(elements.collations.at(place), row ? AttributeRow{*row}.collation : kDefaultCollation);
    const Oid operator_class = elements.operator_classes.at(place);
    if (operator_class >= kFirstUserOid ||
        !OperatorClassRow{dictionary.row_in(Catalog::kOperatorClass, operator_class)}.is_default)
      text += " " + writer.operator_class(operator_class);
  }
  return texts;
}

std::string timing_of(const ConstraintRow& constraint) {
  return fmt::format("{}{}{}", constraint.deferrable ? " DEFERRABLE" : "",
                     constraint.deferred ? " INITIALLY DEFERRED" : "", constraint.enforced ? "" : " NOT ENFORCED");
}

// FKCONSTR_ACTION_RESTRICT, FKCONSTR_ACTION_CASCADE and so on.
const char* action_named(char code) {
  switch (code) {
    case 'r': return "RESTRICT";
    case 'c': return "CASCADE";
    case 'n': return "SET NULL";
    case 'd': return "SET DEFAULT";
    default: return "NO ACTION";
  }
}

Part check_of(SqlWriter& writer, const ConstraintRow& constraint) {
  return {.kind = Part::Kind::kCheck,
          .id = constraint.oid,
          .name = std::string{constraint.name},
          .definition = derive([&] {
            return "CHECK (" + writer.whole_expression(constraint.expression) + ")" +
                   (constraint.no_inherit ? " NO INHERIT" : "") + timing_of(constraint);
          }),
          .columns = constraint.columns,
          .source_form = fingerprint_of(constraint.expression),
          .inherited = constraint.inherited,
          .validated = constraint.validated};
}

class TableParts {
 public:
  TableParts(const Dictionary& dictionary, SqlWriter& writer, const Object& table)
      : dictionary_{dictionary}, writer_{writer}, table_{table}, oid_{table.class_id} {}

  std::vector<Part> read() {
    add_defaults();
    add_identities();
    const std::vector<ConstraintRow> constraints = dictionary_.rows_of<ConstraintRow>(oid_);
    for (const ConstraintRow& constraint : constraints) {
      if (constraint.kind == contype::kCheck) parts_.push_back(check_of(writer_, constraint));
      if (constraint.kind == contype::kNotNull && !constraint.validated) add_unchecked_not_null(constraint);
      if (constraint.kind == contype::kForeignKey) add_foreign_key(constraint);
    }
    for (const IndexRow& index : dictionary_.rows_of<IndexRow>(oid_)) {
      const auto constraint = std::ranges::find_if(constraints, [&](const ConstraintRow& row) {
        return row.index == index.index && row.kind != contype::kForeignKey;
      });
      if (index.valid || table_.partitioned) add_index(index, constraint == constraints.end() ? nullptr : &*constraint);
    }
    add_attachments(Catalog::kTrigger, Part::Kind::kTrigger);
    add_attachments(Catalog::kPolicy, Part::Kind::kPolicy);
    add_attachments(Catalog::kRule, Part::Kind::kRule);
    return std::move(parts_);
  }

 private:
  void add_defaults() {
    for (const DefaultRow& row : dictionary_.rows_of<DefaultRow>(oid_)) {
      const Column* column = table_.column(row.column);
      if (column == nullptr || column->generated != 0) continue;
      parts_.push_back({.kind = Part::Kind::kDefault,
                        .id = row.oid,
                        .name = column->name,
                        .definition = derive([&] { return writer_.whole_expression(row.expression, true); }),
                        .columns = {row.column},
                        .source_form = fingerprint_of(row.expression)});
    }
  }

  void add_identities() {
    for (const Oid dependent : dictionary_.referring_to(Catalog::kDependency, oid_)) {
      const auto sequence = dictionary_.find<SequenceRow>(dependent);
      const auto owner = dictionary_.owner_of_sequence(dependent);
      const Column* column =
          sequence && owner && owner->kind == deptype::kInternal ? table_.column(owner->column) : nullptr;
      if (column == nullptr) continue;
      const AttributeRow row{
          dictionary_.find_row(Catalog::kAttribute, row_key(oid_, static_cast<std::uint16_t>(column->number))).value()};
      const std::string when = row.identity == attidentity::kAlways ? "GENERATED ALWAYS" : "GENERATED BY DEFAULT";
      const SqlText name = writer_.name_of(ClassRow{dictionary_.row_in(Catalog::kClass, dependent)});
      // The clause gives the sequence its column's type, and takes no other.
      const SqlText options = sequence->type == row.type
                                  ? " " + sequence_options(*sequence) + ")"
                                  : "); ALTER SEQUENCE " + name + " AS " + writer_.type(sequence->type) + " " +
                                        sequence_options(*sequence) + " RESTART " + std::to_string(sequence->start);
      parts_.push_back({.kind = Part::Kind::kIdentity,
                        .id = dependent,
                        .name = column->name,
                        .definition = {when + " AS IDENTITY (SEQUENCE NAME " + name + options},
                        .columns = {column->number},
                        .source_form = when});
    }
  }

  void add_unchecked_not_null(const ConstraintRow& constraint) {
    Part& part = parts_.emplace_back(check_of(writer_, constraint));
    part.definition = derive([&] { return "NOT NULL " + writer_.column(constraint.columns.at(0)); });
  }

  void add_foreign_key(const ConstraintRow& key) {
    const std::string options =
        fmt::format("{} ON UPDATE {} ON DELETE {}", key.match == confmatchtype::kFull ? " MATCH FULL" : "",
                    action_named(key.on_update), action_named(key.on_delete));
    parts_.push_back({.kind = Part::Kind::kForeignKey,
                      .id = key.oid,
                      .name = std::string{key.name},
                      .definition = derive([&] {
                        if (key.over_period) throw Underivable{"a PERIOD"};
                        const ClassRow referenced{dictionary_.row_in(Catalog::kClass, key.referenced_table)};
                        const SqlWriter other{dictionary_, key.referenced_table, {}};
                        return "FOREIGN KEY " + writer_.columns(key.columns) + " REFERENCES " +
                               SqlText{writer_.name_of(referenced)} + " " + other.columns(key.referenced_columns) +
                               options +
                               (key.columns_set_on_delete.empty() ? "" : writer_.columns(key.columns_set_on_delete)) +
                               timing_of(key);
                      }),
                      .columns = key.columns,
                      .options = options + timing_of(key),
                      .inherited = key.parent != 0,
                      .validated = key.validated,
                      .referenced_table = key.referenced_table});
  }

  void add_index(const IndexRow& index, const ConstraintRow* constraint) {
    const ClassRow row{dictionary_.row_in(Catalog::kClass, index.index)};
    const bool is_plain = index.expressions.empty() && index.predicate.empty();
    Part part{.kind = constraint != nullptr ? Part::Kind::kKey : Part::Kind::kIndex,
              .id = constraint != nullptr ? constraint->oid : index.index,
              .name = std::string{row.name},
              .columns = index.key_columns,
              .source_form = fingerprint_of(index.expressions) + fingerprint_of(index.predicate),
              .inherited = row.is_partition,
              .index = writer_.name_of(row),
              .key_kind = index.primary ? "PRIMARY KEY" : "UNIQUE",
              .unique = index.unique && index.immediate,
              .plain_key = is_plain ? index.key_columns : std::vector<std::int16_t>{}};
    for (const auto& more :
         {index.included_columns, columns_in_tree(index.expressions), columns_in_tree(index.predicate)})
      part.columns.insert(part.columns.end(), more.begin(), more.end());
    part.is_incomplete = !index.valid;
    for (const InheritsRow& link : dictionary_.parents_of(index.index)) {
      part.parent_index = writer_.name_of(ClassRow{dictionary_.row_in(Catalog::kClass, link.parent)});
      for (const Oid table : dictionary_.referring_to(Catalog::kIndex, link.parent))
        part.parent_is_incomplete =
            !IndexRow{dictionary_.find_row(Catalog::kIndex, row_key(table, link.parent)).value()}.valid;
    }
    if (constraint != nullptr) part.options = timing_of(*constraint);
    part.definition = derive([&] { return index_text(index, row, constraint) + part.options; });
    parts_.push_back(std::move(part));
  }

  SqlText index_text(const IndexRow& index, const ClassRow& row, const ConstraintRow* constraint) {
    const std::string included =
        index.included_columns.empty() ? "" : " INCLUDE " + writer_.columns(index.included_columns);
    const std::string nulls = index.nulls_not_distinct ? " NULLS NOT DISTINCT" : "";
    if (constraint != nullptr && constraint->over_period) throw Underivable{"WITHOUT OVERLAPS"};
    if (constraint != nullptr && constraint->kind != contype::kExclusion)
      return (index.primary ? "PRIMARY KEY " : "UNIQUE" + nulls + ' ') + writer_.columns(index.key_columns) + included;

    for (const AttributeRow& column : dictionary_.columns_of(index.index)) {
      const Bytes whole =
          dictionary_.find_row(Catalog::kAttribute, row_key(index.index, static_cast<std::uint16_t>(column.number)))
              .value();
      if (field_of(Catalog::kAttribute, whole, "attoptions").present())
        throw Underivable{"the options of an operator class"};
    }
    if (row.access_method >= kFirstUserOid) throw Underivable{"its access method"};

    // By the bits INDOPTION_DESC (1) and INDOPTION_NULLS_FIRST (2).
    constexpr std::array kOrders{"", " DESC NULLS LAST", " NULLS FIRST", " DESC"};
    std::vector<SqlText> elements = element_texts(
        dictionary_, writer_, oid_, {index.key_columns, index.operator_classes, index.collations, index.expressions});
    for (std::size_t place = 0; place < elements.size(); ++place) {
      elements[place] += kOrders.at(index.options.at(place) & 3);
      if (constraint != nullptr)
        elements[place] += " WITH " + writer_.operator_name(constraint->exclusion_operators.at(place));
    }
    const Bytes method = NamedRow{dictionary_.row_in(Catalog::kAccessMethod, row.access_method)}.name;
    const SqlText body = "USING " + sql_name(method) + " (" + join_sql(elements) + ")" + included + nulls +
                         (index.predicate.empty() ? "" : " WHERE (" + writer_.whole_expression(index.predicate) + ")");
    if (constraint != nullptr) return "EXCLUDE " + body;
    return (index.unique ? "CREATE UNIQUE INDEX " : "CREATE INDEX ") + SqlText{sql_name(row.name)} +
           (index.valid ? " ON " : " ON ONLY ") + table_.name + " " + body;
  }

  void add_attachments(Catalog catalog, Part::Kind kind) {
    for (const AttachmentRow& row : dictionary_.rows_of<AttachmentRow>(oid_, catalog)) {
      const Bytes whole = dictionary_.find_row(catalog, row_key(oid_, row.oid)).value();
      if ((kind == Part::Kind::kRule && row.name == "_RETURN") || (kind == Part::Kind::kTrigger && row.derived) ||
          is_in_work_schema(number_in_field(catalog, whole, "tgfoid")))
        continue;
      parts_.push_back(
          {.kind = kind,
           .id = row.oid,
           .name = std::string{row.name},
           .definition = {{}, "code of its own"},
           .options = std::string{row.name},  // One that is renamed is dropped, and owed under its new name.
           .is_permissive = number_in_field(catalog, whole, "polpermissive") != 0});
    }
  }

  // Such a function's triggers are the extension's, as pg_repack puts one on the table that it works on.
  bool is_in_work_schema(Oid function) const {
    const auto row = dictionary_.find<FunctionRow>(function);
    return row && is_work_schema(dictionary_, dictionary_.schema_name(row->schema));
  }

  const Dictionary& dictionary_;
  SqlWriter& writer_;
  const Object& table_;
  Oid oid_;
  std::vector<Part> parts_;
};

}  // namespace

std::vector<Part> read_table_parts(const Dictionary& dictionary, SqlWriter& writer, const Object& table) {
  return TableParts{dictionary, writer, table}.read();
}

std::vector<Part> read_domain_parts(const Dictionary& dictionary, SqlWriter& writer, const TypeRow& domain) {
  std::vector<Part> parts;
  if (!domain.default_value.empty()) {
    parts.push_back({.kind = Part::Kind::kDefault,
                     .id = domain.oid,
                     .name = "",
                     .definition = derive([&] { return writer.whole_expression(domain.default_value, true); }),
                     .options = std::string{domain.default_value}});
  }
  for (const ConstraintRow& constraint : dictionary.rows_of<ConstraintRow>(0)) {
    if (constraint.domain == domain.oid && constraint.kind == contype::kCheck)
      parts.push_back(check_of(writer, constraint));
  }
  return parts;
}

SqlText partitioning_of(const Dictionary& dictionary, SqlWriter& writer, Oid table) {
  const PartitionKeyRow key{dictionary.row_in(Catalog::kPartitionKey, table)};
  const char* strategy = "RANGE";
  if (key.strategy == 'h') strategy = "HASH";  // PARTITION_STRATEGY_HASH
  if (key.strategy == 'l') strategy = "LIST";  // PARTITION_STRATEGY_LIST
  return fmt::format(" PARTITION BY {} (", strategy) +
         join_sql(element_texts(dictionary, writer, table,
                                {key.columns, key.operator_classes, key.collations, key.expressions})) +
         ")";
}

std::string sequence_options(const SequenceRow& sequence) {
  return fmt::format("INCREMENT {} MINVALUE {} MAXVALUE {} START {} CACHE {} {}CYCLE", sequence.increment,
                     sequence.least, sequence.most, sequence.start, sequence.cache, sequence.cycles ? "" : "NO ");
}

}  // namespace redogate::extract
