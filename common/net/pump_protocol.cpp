#include "common/net/pump_protocol.h"

#include <fmt/core.h>
#include <zstd.h>

#include "common/base/stored_time.h"
#include "common/base/text.h"

namespace redogate::net {
namespace {

constexpr std::string_view kMagic = "RGPUMP\r\n";
constexpr std::size_t kLongestName = 1024;
constexpr std::size_t kLongestRefusal = 4096;

void say(Link& link, Say kind, Bytes payload) { link.send(static_cast<std::uint8_t>(kind), payload); }

ByteBuffer introduction() {
  ByteBuffer out;
  out.append(kMagic);
  out.put(kProtocolVersion);
  return out;
}

std::uint32_t read_version(ByteReader& reader) {
  if (reader.take(kMagic.size(), "the magic number") != kMagic)
    throw Malformed{"it does not speak Redogate's protocol"};
  return reader.read<std::uint32_t>("the protocol's version");
}

std::string read_name(ByteReader& reader) {
  const Bytes name = reader.read_string("a name");
  if (name.size() > kLongestName || name.find('\0') != Bytes::npos)
    throw Malformed{"a name is too long, or has a zero byte"};
  return std::string{name};
}

void put_identity(ByteBuffer& out, const trail::Identity& identity) {
  out.put(identity.trail_id);
  out.put(identity.system_id);
  out.put_string(identity.database);
  out.put(identity.source_version);
}

trail::Identity read_identity(ByteReader& reader) {
  return {reader.read<std::uint64_t>("the trail's id"), reader.read<std::uint64_t>("the source's id"),
          read_name(reader), reader.read<std::uint16_t>("the source's version")};
}

}  // namespace

void send_greeting(Link& link) { say(link, Say::kGreeting, introduction().view()); }

// It has the manager's newest version, and a manager also speaks the earlier ones.
void check_greeting(Bytes payload) {
  ByteReader reader{payload};
  if (read_version(reader) < kProtocolVersion)
    throw Malformed{"it speaks no version of the protocol that this program does"};
}

void send_open(Link& link, const OpenRequest& request) {
  ByteBuffer out = introduction();
  out.put_string(request.trail);
  put_identity(out, request.identity);
  out.put(static_cast<std::uint8_t>(request.earlier_loads));
  say(link, Say::kOpen, out.view());
}

OpenRequest read_open(Bytes payload) {
  ByteReader reader{payload};
  if (const std::uint32_t version = read_version(reader); version != kProtocolVersion)
    throw Malformed{
        fmt::format("it asks for version {} of the protocol, and this program speaks {}", version, kProtocolVersion)};
  OpenRequest request{read_name(reader), read_identity(reader),
                      EarlierLoads{reader.read<std::uint8_t>("the choice for earlier loads")}};
  if (request.earlier_loads > EarlierLoads::kAppendedTo) throw Malformed{"its choice for earlier loads is unknown"};
  reader.expect_end("the request");
  return request;
}

void send_command(Link& link, const CommandRequest& request) {
  ByteBuffer out;
  out.append(kMagic);
  out.put(kCommandVersion);
  out.put_string(request.trail);
  put_identity(out, request.identity);
  out.put_string(request.replicat);
  say(link, Say::kCommand, out.view());
}

CommandRequest read_command(Bytes payload) {
  ByteReader reader{payload};
  if (const std::uint32_t version = read_version(reader); version != kCommandVersion)
    throw Malformed{fmt::format("its commands are of version {}, and this program's of {}", version, kCommandVersion)};
  CommandRequest request{read_name(reader), read_identity(reader), read_name(reader)};
  reader.expect_end("the request");
  return request;
}

void send_admission(Link& link) { say(link, Say::kAdmitted, ""); }

void send_trail_id(Link& link, std::uint64_t id) {
  ByteBuffer out;
  out.put(id);
  say(link, Say::kTrailId, out.view());
}

std::uint64_t read_trail_id(Bytes payload) { return ByteReader{payload}.read<std::uint64_t>("the trail's id"); }

void send_ready(Link& link, const trail::Mark& end) {
  ByteBuffer out;
  out.put(end.end.sequence);
  out.put(end.end.offset);
  out.put(end.checksum);
  put_csn(out, end.last_commit);
  say(link, Say::kReady, out.view());
}

trail::Mark read_ready(Bytes payload) {
  ByteReader reader{payload};
  const trail::Mark end{.end = {reader.read<std::uint32_t>("a sequence number"), reader.read<std::uint64_t>("an RBA")},
                        .checksum = reader.read<std::uint32_t>("a checksum"),
                        .last_commit = read_csn(reader)};
  reader.expect_end("the position");
  return end;
}

void send_acknowledgement(Link& link, std::uint64_t bytes) {
  ByteBuffer out;
  out.put(bytes);
  say(link, Say::kAcknowledged, out.view());
}

std::uint64_t read_acknowledgement(Bytes payload) {
  ByteReader reader{payload};
  const auto bytes = reader.read<std::uint64_t>("a count of bytes");
  reader.expect_end("the acknowledgement");
  return bytes;
}

void ask_clock(Link& link) { say(link, Say::kAskClock, ""); }

void send_clock(Link& link, Timestamp now) {
  ByteBuffer out;
  put_time(out, now);
  say(link, Say::kClock, out.view());
}

Timestamp read_clock(Bytes payload) {
  ByteReader reader{payload};
  const Timestamp now = read_time(reader, "the manager's clock");
  reader.expect_end("the manager's clock");
  return now;
}

void send_refusal(Link& link, const Error& error) {
  ByteBuffer out;
  out.put(error.code() == Code::kDiskFull || error.code() == Code::kConnectionLost ||
          error.code() == Code::kPeerMalformed);
  out.append(std::string_view{error.what()}.substr(0, kLongestRefusal));
  say(link, Say::kRefusal, out.view());
}

Error read_refusal(Bytes payload) {
  ByteReader reader{payload};
  const bool may_pass = reader.read<std::uint8_t>("a flag") != 0;
  return {may_pass ? Code::kConnectionLost : Code::kPeerRefused,
          "its manager says: " + printable(reader.rest().substr(0, kLongestRefusal)), ""};
}

struct DataCodec::State {
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> compressor{ZSTD_createCCtx(), &ZSTD_freeCCtx};
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> decompressor{ZSTD_createDCtx(), &ZSTD_freeDCtx};
  ByteBuffer buffer;
};

DataCodec::DataCodec() : state_{std::make_unique<State>()} { state_->buffer.extend(kLargestDataBytes); }
DataCodec::~DataCodec() = default;

// What would not shrink goes as it is.
void DataCodec::send(Link& link, Bytes bytes, bool compress) {
  for (Bytes piece; !(piece = bytes.substr(0, kLargestDataBytes)).empty(); bytes.remove_prefix(piece.size())) {
    const std::size_t size = compress ? ZSTD_compressCCtx(state_->compressor.get(), state_->buffer.data(), piece.size(),
                                                          piece.data(), piece.size(), 1)
                                      : 0;
    !compress || ZSTD_isError(size) != 0 ? say(link, Say::kData, piece)
                                         : say(link, Say::kCompressedData, state_->buffer.view().substr(0, size));
  }
}

Bytes DataCodec::read(const Link::Frame& frame) {
  if (Say{frame.kind} == Say::kData) return frame.payload;
  if (Say{frame.kind} != Say::kCompressedData)
    throw Malformed{fmt::format("a frame of kind {} is out of place", frame.kind)};
  const std::size_t size = ZSTD_decompressDCtx(state_->decompressor.get(), state_->buffer.data(), kLargestDataBytes,
                                               frame.payload.data(), frame.payload.size());
  if (ZSTD_isError(size) != 0)
    throw Malformed{fmt::format("a frame cannot be decompressed: {}", ZSTD_getErrorName(size))};
  return state_->buffer.view().substr(0, size);
}

}  // namespace redogate::net
