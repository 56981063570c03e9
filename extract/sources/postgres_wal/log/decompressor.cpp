#include "extract/sources/postgres_wal/log/decompressor.h"

#define ZLIB_CONST
#include <bzlib.h>
#include <lz4frame.h>
#include <zlib.h>
#include <zstd.h>

#include <new>

#include "common/base/byte_reader.h"

namespace redogate::extract {
namespace {

class Gzip final : public Decompressor {
 public:
  Gzip() {
    constexpr int kGzipWrapper = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kGzipWrapper) != Z_OK) throw std::bad_alloc{};
  }
  Gzip(const Gzip&) = delete;
  ~Gzip() override { inflateEnd(&stream_); }

  std::size_t expand(Bytes& input, std::span<char> into) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = static_cast<uInt>(input.size());
    stream_.next_out = reinterpret_cast<Bytef*>(into.data());
    stream_.avail_out = static_cast<uInt>(into.size());
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
      throw Malformed{std::string{"gzip: "} + (stream_.msg != nullptr ? stream_.msg : zError(status))};
    }
    input.remove_prefix(input.size() - stream_.avail_in);
    const std::size_t written = into.size() - stream_.avail_out;
    if (status == Z_STREAM_END) inflateReset(&stream_);  // Parallel tools write several members.
    return written;
  }

 private:
  z_stream stream_{};
};

class Bzip2 final : public Decompressor {
 public:
  Bzip2() { begin(); }
  Bzip2(const Bzip2&) = delete;
  ~Bzip2() override { BZ2_bzDecompressEnd(&stream_); }

  std::size_t expand(Bytes& input, std::span<char> into) override {
    stream_.next_in = const_cast<char*>(input.data());
    stream_.avail_in = static_cast<unsigned>(input.size());
    stream_.next_out = into.data();
    stream_.avail_out = static_cast<unsigned>(into.size());
    const int status = BZ2_bzDecompress(&stream_);
    if (status != BZ_OK && status != BZ_STREAM_END) throw Malformed{"bzip2: error " + std::to_string(status)};
    input.remove_prefix(input.size() - stream_.avail_in);
    const std::size_t written = into.size() - stream_.avail_out;
    if (status == BZ_STREAM_END) {  // Parallel tools write several streams.
      BZ2_bzDecompressEnd(&stream_);
      begin();
    }
    return written;
  }

 private:
  void begin() {
    if (BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK) throw std::bad_alloc{};
  }

  bz_stream stream_{};
};

class Lz4 final : public Decompressor {
 public:
  Lz4() {
    if (LZ4F_isError(LZ4F_createDecompressionContext(&context_, LZ4F_VERSION)) != 0) throw std::bad_alloc{};
  }
  Lz4(const Lz4&) = delete;
  ~Lz4() override { LZ4F_freeDecompressionContext(context_); }

  std::size_t expand(Bytes& input, std::span<char> into) override {
    std::size_t taken = input.size();
    std::size_t written = into.size();
    const std::size_t status = LZ4F_decompress(context_, into.data(), &written, input.data(), &taken, nullptr);
    if (LZ4F_isError(status) != 0) throw Malformed{std::string{"lz4: "} + LZ4F_getErrorName(status)};
    input.remove_prefix(taken);
    return written;
  }

 private:
  LZ4F_dctx* context_ = nullptr;
};

class Zstd final : public Decompressor {
 public:
  Zstd() {
    if (!stream_) throw std::bad_alloc{};
  }

  std::size_t expand(Bytes& input, std::span<char> into) override {
    ZSTD_inBuffer in{.src = input.data(), .size = input.size(), .pos = 0};
    ZSTD_outBuffer out{.dst = into.data(), .size = into.size(), .pos = 0};
    const std::size_t status = ZSTD_decompressStream(stream_.get(), &out, &in);
    if (ZSTD_isError(status) != 0) throw Malformed{std::string{"zstd: "} + ZSTD_getErrorName(status)};
    input.remove_prefix(in.pos);
    return out.pos;
  }

 private:
  std::unique_ptr<ZSTD_DStream, decltype(&ZSTD_freeDStream)> stream_{ZSTD_createDStream(), &ZSTD_freeDStream};
};

}  // namespace

std::unique_ptr<Decompressor> Decompressor::for_file_beginning(Bytes start) {
  if (start.starts_with("\x1F\x8B")) return std::make_unique<Gzip>();
  if (start.starts_with("\x04\x22\x4D\x18")) return std::make_unique<Lz4>();
  if (start.starts_with("\x28\xB5\x2F\xFD")) return std::make_unique<Zstd>();
  if (start.starts_with("BZh")) return std::make_unique<Bzip2>();
  return nullptr;
}

}  // namespace redogate::extract
