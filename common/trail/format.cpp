#include "common/trail/format.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/crc32c.h"
#include "common/base/sealed.h"
#include "common/base/stored_time.h"
#include "common/base/text.h"
#include "common/change/nested_text.h"
#include "common/change/origin.h"

namespace redogate::trail {
namespace {

constexpr Bytes kUpgradeMark = "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF";  // As a time it is before any server's start.
constexpr SealedFormat kFormat{.magic = "RGTRAIL\n", .version = 1, .name = "trail file"};
constexpr std::size_t kSequenceDigits = 9;
constexpr std::uint32_t kEncrypted = 0x100;  // Beside a block's kind.
constexpr std::uint32_t kRevised = kEncrypted << 1;

constexpr std::uint8_t kHasAlwaysFiring = 64;
constexpr std::uint8_t kHasOtherUnique = 128;  // These two are beside a table's kind of old row.
constexpr std::uint8_t kKeyColumn = 1;
constexpr std::uint8_t kNotNullColumn = 2;
constexpr std::uint8_t kGeneratedColumn = 4;
constexpr std::uint8_t kTransientColumn = 8;
constexpr std::uint8_t kRankedColumn = 16;
constexpr std::uint8_t kConvertedColumn = 32;  // Release 0.1.0 never sets these three.
constexpr std::uint8_t kFiniteColumn = 64;
constexpr std::uint8_t kShapedColumn = 128;
constexpr std::uint8_t kStatementContinues = 1;
constexpr std::uint8_t kReloads = 2;
constexpr std::uint8_t kHasTokens = 0x04;
constexpr std::uint8_t kMayBeAbsent = 0x08;  // The four bits above them count truncated ancestors.
constexpr std::uint8_t kHasLabels = 0x80;    // These two are added to a type's kind.

void put_shape(ByteBuffer& out, const TypeShape& shape) {
  out.put_varint(shape.size());
  for (const TypeNode& type : shape) {
    out.put(static_cast<std::uint8_t>(static_cast<int>(type.kind) | (type.labels.empty() ? 0 : kHasLabels)));
    put_name(out, {type.schema, type.name});
    out.put(type.delimiter);
    out.put_varint(type.parts.size());
    for (const TypeNode::Part& part : type.parts) {
      out.put_string(part.name);
      out.put(part.type);
      out.put(part.modifier);
    }
    if (!type.labels.empty()) out.put_varint(type.labels.size());
    for (const std::string& label : type.labels) out.put_string(label);
  }
}

TypeNode read_type(ByteReader& reader) {
  const auto flags = reader.read<std::uint8_t>("a type's kind");
  const auto kind = static_cast<TypeKind>(flags & ~kHasLabels);
  TableName name = read_name(reader);
  TypeNode type{kind, std::move(name.table), std::move(name.schema), reader.read<char>("a type's delimiter")};
  for (std::size_t left = reader.read_count("a type's parts"); left > 0; --left) {
    type.parts.push_back({std::string{reader.read_string("a field's name")},
                          reader.read<std::uint32_t>("a part's type"), reader.read<std::int32_t>("a part's modifier")});
  }
  for (std::size_t left = (flags & kHasLabels) != 0 ? reader.read_count("an enum's labels") : 0; left > 0; --left)
    type.labels.emplace_back(reader.read_string("a label"));
  if (kind > TypeKind::kMultirange || (kind != TypeKind::kComposite && type.parts.size() != (has_parts(type) ? 1 : 0)))
    throw Malformed{"a type is of an unknown kind"};
  return type;
}

TypeShape read_shape(ByteReader& reader) {
  TypeShape shape;
  std::vector<std::size_t> depths;
  for (std::size_t left = reader.read_count("a column's types"); left > 0; --left) {
    std::size_t depth = 1;
    for (const TypeNode::Part& part : shape.emplace_back(read_type(reader)).parts) {
      if (part.type >= depths.size()) throw Malformed{"a type comes before its part"};
      depth = std::max(depth, depths[part.type] + 1);
    }
    if (depth > kDeepestShape) throw Malformed{"a type is nested too deeply"};
    depths.push_back(depth);
  }
  return shape;
}

ColumnDefinition read_column(ByteReader& reader) {
  ColumnDefinition column{.name = std::string{reader.read_string("a column's name")}};
  const auto type = reader.read<std::uint32_t>("a column's type");
  if (!is_value_type(type)) throw Malformed{fmt::format("column {} has the unknown type {}", column.name, type)};
  column.type = static_cast<ValueType>(type);
  const Bytes names = reader.read_string("a column's type name");
  column.type_name = names.substr(0, names.find('\0'));
  column.mysql_type = names.substr(std::min(column.type_name.size() + 1, names.size()));
  column.type_modifier = reader.read<std::int32_t>("a column's type modifier");
  column.number = reader.read<std::uint16_t>("a column's number");
  const auto flags = reader.read<std::uint8_t>("a column's flags");
  column.key = (flags & kKeyColumn) != 0;
  column.not_null = (flags & kNotNullColumn) != 0;
  column.generated = (flags & kGeneratedColumn) != 0;
  column.transient = (flags & kTransientColumn) != 0;
  if ((flags & kRankedColumn) != 0) column.key_rank = reader.read<std::uint8_t>("a column's place in the key");
  column.converted = (flags & kConvertedColumn) != 0;
  column.finite = (flags & kFiniteColumn) != 0;
  if ((flags & kShapedColumn) != 0) column.shape = read_shape(reader);
  return column;
}

}  // namespace

Path file_path(const Path& trail, std::uint32_t sequence) {
  return Path{trail} += fmt::format("{:0{}}", sequence, kSequenceDigits);
}

std::vector<std::uint32_t> list_files(FileSystem& files, const Path& trail) {
  const std::string prefix = trail.filename();
  std::vector<std::uint32_t> sequences;
  for (const std::string& name : files.list(trail.parent_path())) {
    if (name.size() != prefix.size() + kSequenceDigits || !name.starts_with(prefix)) continue;
    const std::string digits = name.substr(prefix.size());
    if (std::ranges::all_of(digits, is_digit)) sequences.push_back(static_cast<std::uint32_t>(std::stoul(digits)));
  }
  return sequences;
}

std::string describe(const Path& trail, TrailPosition position) {
  return fmt::format("{}, RBA {}", file_path(trail, position.sequence).string(), position.offset);
}

std::string encode(const FileHeader& header) {
  ByteBuffer body;
  body.put(header.identity.trail_id);
  body.put(header.identity.system_id);
  body.put_string(header.identity.database);
  body.put(header.identity.source_version);
  body.put(header.sequence);
  put_csn(body, header.last_commit);
  body.put(header.begins_in_transaction);
  body.put(header.link);
  return seal(kFormat, body.view());
}

FileHeader decode_file_header(ByteReader& reader, const Path& file) {
  ByteReader body{unseal(kFormat, reader, file)};
  FileHeader header;
  header.identity.trail_id = body.read<std::uint64_t>("the trail's id");
  header.identity.system_id = body.read<std::uint64_t>("the source's id");
  header.identity.database = body.read_string("the database's name");
  header.identity.source_version = body.read<std::uint16_t>("the source's version");
  header.sequence = body.read<std::uint32_t>("the sequence number");
  header.last_commit = read_csn(body, "the last commit");
  header.begins_in_transaction = body.read<std::uint8_t>("the flags") != 0;
  header.link = body.read<std::uint32_t>("the link");
  body.expect_end("the file header");
  return header;
}

void encode(const BlockHeader& header, char* to) {
  store(to, static_cast<std::uint32_t>(header.kind) | (header.is_encrypted ? kEncrypted : 0) |
                (header.is_revised ? kRevised : 0));
  store(to + 4, header.payload_bytes);
  store(to + 8, header.payload_crc);
  store_csn(to + 12, header.last_commit);
  store(to + 24, header.run);
  store(to + 28, header.link);
  store(to + 32, crc32c({to, 32}));
}

BlockHeader decode_block_header(Bytes bytes) {
  if (crc32c(bytes.substr(0, 32)) != checksum_of_header(bytes)) throw Malformed{"a block header's checksum is wrong"};
  const char* from = bytes.data();
  const auto kind = load<std::uint32_t>(from) & ~(kEncrypted | kRevised);
  if (kind < static_cast<std::uint32_t>(BlockKind::kDefinitions) ||
      kind > static_cast<std::uint32_t>(BlockKind::kHeartbeat)) {
    throw Malformed{fmt::format("a block has the unknown kind {:#x}", kind)};
  }
  return {.kind = static_cast<BlockKind>(kind),
          .payload_bytes = load<std::uint32_t>(from + 4),
          .payload_crc = load<std::uint32_t>(from + 8),
          .last_commit = load_csn(from + 12),
          .run = load<std::uint32_t>(from + 24),
          .link = load<std::uint32_t>(from + 28),
          .is_encrypted = (load<std::uint32_t>(from) & kEncrypted) != 0,
          .is_revised = (load<std::uint32_t>(from) & kRevised) != 0};
}

std::string cipher_context(BlockHeader header) {
  std::string context(BlockHeader::kBytes, '\0');
  header.payload_bytes = header.payload_crc = 0;
  encode(header, context.data());
  return context;
}

void put_transaction(ByteBuffer& out, RecordKind kind, const Transaction& transaction) {
  out.put(static_cast<std::uint8_t>(kind));
  put_csn(out, transaction.csn);
  out.put(transaction.xid);
  put_time(out, transaction.commit_time);
  const bool is_upgraded = transaction.upgraded_system_id != 0;
  if (transaction.server_started == Timestamp{} && transaction.origins.empty() && !is_upgraded)
    return out.put_string(transaction.tag);
  const std::size_t upgrade_bytes =
      kUpgradeMark.size() + sizeof transaction.upgraded_system_id + sizeof transaction.earlier_timelines;
  // No tag has a zero byte.
  out.put_varint(transaction.tag.size() + 1 + (is_upgraded ? upgrade_bytes : 0) + sizeof(std::int64_t) +
                 transaction.origins.size());
  out.append(transaction.tag);
  out.push_back('\0');
  if (is_upgraded) {
    out.append(kUpgradeMark);
    out.put(transaction.upgraded_system_id);
    out.put(transaction.earlier_timelines);
  }
  put_time(out, transaction.server_started);
  out.append(transaction.origins);
}

void read_transaction(ByteReader& reader, Transaction& transaction) {
  transaction.csn = read_csn(reader, "a CSN");
  transaction.xid = reader.read<std::uint64_t>("a transaction id");
  transaction.commit_time = read_time(reader, "a commit time");
  const Bytes writer = reader.read_string("a tag");
  transaction.tag = writer.substr(0, writer.find('\0'));
  transaction.server_started = {};
  transaction.origins.clear();
  transaction.upgraded_system_id = transaction.earlier_timelines = 0;
  if (transaction.tag.size() == writer.size()) return;
  ByteReader more{writer.substr(transaction.tag.size() + 1)};
  if (more.rest().starts_with(kUpgradeMark)) {
    more.skip(kUpgradeMark.size(), "a mark");
    transaction.upgraded_system_id = more.read<std::uint64_t>("the upgraded source's id");
    transaction.earlier_timelines = more.read<std::uint32_t>("the earlier timelines");
  }
  transaction.server_started = read_time(more, "a server's start");
  transaction.origins = more.rest();
  if (!transaction.origins.empty()) decode_origins(transaction.origins);  // So that damage shows here.
}

void put_change(ByteBuffer& out, std::uint32_t table_number, const Change& change) {
  const Bytes copied = change.huge_new_image == nullptr ? change.new_image : Bytes{};
  char* to = out.extend(2 + varint_size(table_number) + string_size(change.old_image) +
                        varint_size(change.new_image.size()) + copied.size());
  *to = static_cast<char>(change.operation);
  to = store_varint(to + 1, table_number);
  *to = static_cast<char>(change.ancestors_truncated << 4 | (change.statement_continues ? kStatementContinues : 0) |
                          (change.reloads ? kReloads : 0) | (change.tokens.empty() ? 0 : kHasTokens) |
                          (change.may_be_absent || change.spares_children ? kMayBeAbsent : 0));
  to = store_varint(store_string(to + 1, change.old_image), change.new_image.size());
  copied.copy(to, copied.size());
  if (change.huge_new_image != nullptr) out.absorb(*change.huge_new_image);
  if (!change.tokens.empty()) out.put_string(change.tokens);
}

std::uint64_t read_change(ByteReader& reader, std::uint8_t kind, Change& change) {
  if (kind < static_cast<std::uint8_t>(Operation::kInsert) || kind > static_cast<std::uint8_t>(Operation::kTruncate)) {
    throw Malformed{fmt::format("a record has the unknown kind {}", kind)};
  }
  change.operation = static_cast<Operation>(kind);
  const std::uint64_t table_number = reader.read_varint("a table number");
  const auto flags = reader.read<std::uint8_t>("a change's flags");
  // For a truncate this bit has another meaning.
  change.may_be_absent = (flags & kMayBeAbsent) != 0 && change.operation != Operation::kTruncate;
  change.spares_children = (flags & kMayBeAbsent) != 0 && change.operation == Operation::kTruncate;
  change.statement_continues = (flags & kStatementContinues) != 0;
  change.reloads = (flags & kReloads) != 0;
  change.ancestors_truncated = flags >> 4;
  change.old_image = reader.read_string("an old row");
  change.new_image = reader.read_string("a new row");
  change.tokens = (flags & kHasTokens) != 0 ? reader.read_string("a change's tokens") : Bytes{};
  return table_number;
}

void put_name(ByteBuffer& out, const TableName& name) {
  out.put_string(name.schema);
  out.put_string(name.table);
}

TableName read_name(ByteReader& reader) {
  return {std::string{reader.read_string("a schema's name")}, std::string{reader.read_string("a table's name")}};
}

void put_definition(ByteBuffer& out, const TableDefinition& table) {
  put_name(out, table.name);
  out.put(table.source_id);
  out.put(static_cast<std::uint8_t>(static_cast<std::uint8_t>(table.old_row) |
                                    (table.other_unique.empty() ? 0 : kHasOtherUnique) |
                                    (table.always_firing.empty() ? 0 : kHasAlwaysFiring)));
  if (!table.other_unique.empty()) out.put_varint(table.other_unique.size());
  for (const std::uint32_t digest : table.other_unique) out.put(digest);
  if (!table.always_firing.empty()) out.put_varint(table.always_firing.size());
  for (const std::string& name : table.always_firing) out.put_string(name);
  out.put_varint(table.ancestors.size());
  for (std::size_t level = 0; level < table.ancestors.size(); ++level) {
    put_name(out, table.ancestors[level]);
    out.put(table.bounds.at(level));
  }
  out.put_varint(table.columns.size());
  for (const ColumnDefinition& column : table.columns) {
    out.put_string(column.name);
    out.put(static_cast<std::uint32_t>(column.type));
    out.put_string(column.mysql_type.empty() ? column.type_name : column.type_name + '\0' + column.mysql_type);
    out.put(column.type_modifier);
    out.put(column.number);
    out.put(static_cast<std::uint8_t>(
        (column.key ? kKeyColumn : 0) | (column.not_null ? kNotNullColumn : 0) |
        (column.generated ? kGeneratedColumn : 0) | (column.transient ? kTransientColumn : 0) |
        (column.key_rank != 0 ? kRankedColumn : 0) | (column.converted ? kConvertedColumn : 0) |
        (column.finite ? kFiniteColumn : 0) | (column.shape.empty() ? 0 : kShapedColumn)));
    if (column.key_rank != 0) out.put(column.key_rank);
    if (!column.shape.empty()) put_shape(out, column.shape);
  }
}

TableDefinition read_definition(ByteReader& reader) {
  TableDefinition table;
  table.name = read_name(reader);
  table.source_id = reader.read<std::uint32_t>("a table's id");
  auto old_row = reader.read<std::uint8_t>("a table's kind of old row");
  if ((old_row & kHasOtherUnique) != 0) {
    old_row ^= kHasOtherUnique;
    table.other_unique.resize(reader.read_count("a table's unique indexes"));
    for (std::uint32_t& digest : table.other_unique) digest = reader.read<std::uint32_t>("a unique index");
  }
  if ((old_row & kHasAlwaysFiring) != 0) {
    old_row ^= kHasAlwaysFiring;
    table.always_firing.resize(reader.read_count("a table's triggers"));
    for (std::string& name : table.always_firing) name = reader.read_string("a trigger's name");
  }
  if (old_row > static_cast<std::uint8_t>(OldRow::kWhole)) throw Malformed{"a table has an unknown kind of old row"};
  table.old_row = static_cast<OldRow>(old_row);
  table.ancestors.resize(reader.read_count("a table's ancestors"));
  for (TableName& ancestor : table.ancestors) {
    ancestor = read_name(reader);
    table.bounds.push_back(reader.read<std::uint32_t>("a partition's bound"));
  }
  for (std::size_t left = reader.read_count("a table's columns"); left > 0; --left) {
    table.columns.push_back(read_column(reader));
  }
  return table;
}

}  // namespace redogate::trail
