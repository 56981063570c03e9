// The bytes of a trail: file names, the file header, block headers and records. docs/trail-format.md describes them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/byte_reader.h"
#include "common/base/file_system.h"
#include "common/change/change.h"

namespace redogate::trail {

inline constexpr std::uint32_t kLastSequence = 999'999'999;
inline constexpr std::size_t kLargestRowBytes = 2 * kGiB;  // Both images together.

// A trail is named by a path that ends in the prefix of its files: dirdat/aa.
Path file_path(const Path& trail, std::uint32_t sequence);
std::vector<std::uint32_t> list_files(FileSystem& files, const Path& trail);  // Ascending.
std::string describe(const Path& trail, TrailPosition position);              // "dirdat/aa000000003, RBA 1210"

// The same in all files of a trail.
struct Identity {
  std::uint64_t trail_id = 0;  // Random, so that a trail made anew under an old name is told apart.
  std::uint64_t system_id = 0;
  std::string database;
  std::uint16_t source_version = 0;  // The major one, as in Environment.

  friend bool operator==(const Identity&, const Identity&) = default;
};

struct FileHeader {
  Identity identity;
  std::uint32_t sequence = 0;
  Csn last_commit{};                   // In the files before this one.
  bool begins_in_transaction = false;  // The file before ends inside one.
  std::uint32_t link = 0;              // The header checksum of the last block of the file before.
};

inline constexpr std::size_t kLargestFileHeaderBytes = 4 * kKiB;
std::string encode(const FileHeader& header);
FileHeader decode_file_header(ByteReader& reader, const Path& file);

enum class BlockKind : std::uint8_t {
  kDefinitions = 1,
  kCommitted = 2,  // Records that end with a commit.
  kOpen = 3,       // Records of one transaction, without its commit.
  kEndOfFile = 4,
  kHeartbeat = 5,  // Only between transactions. It is never encrypted, as it has only times and groups' names.
};

struct BlockHeader {
  static constexpr std::size_t kBytes = 36;

  BlockKind kind = BlockKind::kCommitted;
  std::uint32_t payload_bytes = 0;
  std::uint32_t payload_crc = 0;
  Csn last_commit{};       // In the trail up to the end of this block.
  std::uint32_t run = 0;   // Random for each start of the writer, so that a rewritten block differs from the old.
  std::uint32_t link = 0;  // The checksum of the block header, or file header, before this one.
  bool is_encrypted = false;
  bool is_revised = true;  // Its records may have what release 0.1.0 would misread. That stops at this flag.
};

void encode(const BlockHeader& header, char* to);
BlockHeader decode_block_header(Bytes bytes);
std::string cipher_context(BlockHeader header);  // Ties an encrypted payload to its kind and its place.

// Both kinds of header end with their checksum.
inline std::uint32_t checksum_of_header(Bytes header) { return load<std::uint32_t>(header.end() - 4); }

// Kinds 1 to 4 are the values of Operation, and 5 to 7 are in object_format.h.
enum class RecordKind : std::uint8_t {
  kBegin = 16,
  kResume = 17,  // Repeats kBegin at the start of each further block of a transaction.
  kCommit = 18,
};

void put_transaction(ByteBuffer& out, RecordKind kind, const Transaction& transaction);
void read_transaction(ByteReader& reader, Transaction& transaction);

void put_change(ByteBuffer& out, std::uint32_t table_number, const Change& change);
// Fills in all but the table, whose number it returns.
std::uint64_t read_change(ByteReader& reader, std::uint8_t kind, Change& change);

void put_name(ByteBuffer& out, const TableName& name);
TableName read_name(ByteReader& reader);
void put_definition(ByteBuffer& out, const TableDefinition& table);
TableDefinition read_definition(ByteReader& reader);

}  // namespace redogate::trail
