#include "common/base/patched_file.h"

#include <zstd.h>

#include <bit>
#include <memory>

#include "common/base/error.h"

namespace redogate {
namespace {

constexpr SealedFormat kPatchFormat{.magic = "RGPATCH\n", .version = 1, .name = "patch file"};
constexpr std::size_t kSmallestPatchedBytes = 16 * kKiB;
constexpr std::size_t kLargestPatchedBytes = 512 * kMiB;  // Twice this has to fit Zstandard's window.

struct Patch {
  std::string applies_to;         // The checksum with which that file ends.
  std::uint64_t bytes_spent = 0;  // On all patches of that file.
  std::uint64_t size = 0;         // Of the result.
  std::string frame;              // Zstandard, with that file as its prefix.
};

Path patch_of(const Path& file) { return file.string() + ".patch"; }

Bytes checksum_in(Bytes sealed) { return sealed.substr(sealed.size() - std::min<std::size_t>(sealed.size(), 4)); }

void replace_file(FileSystem& files, const Path& file, Bytes content, Durably durably) {
  durably == Durably::kYes ? files.replace_durably(file, content) : files.replace(file, content);
}

std::optional<Patch> read_patch(FileSystem& files, const Path& file) {
  const std::string next_step = "Remove it. That takes " + file.string() + " back to when it was last written whole.";
  std::optional<Patch> patch;
  read_sealed_file(files, patch_of(file), kPatchFormat, next_step, [&](ByteReader& body) {
    patch = {std::string{body.read_string("a checksum")}, body.read_varint("a count of bytes"),
             body.read_varint("a size"), std::string{body.read_string("the patch")}};
    if (patch->size > kLargestPatchedBytes) throw Malformed{"its result is too large"};
  });
  return patch;
}

// Nothing if it would take more than `most_bytes`.
std::optional<std::string> difference(Bytes earlier, Bytes later, std::size_t most_bytes) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context{ZSTD_createCCtx(), &ZSTD_freeCCtx};
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_enableLongDistanceMatching, 1);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_windowLog,
                         static_cast<int>(std::bit_width(earlier.size() + later.size())));
  ZSTD_CCtx_refPrefix(context.get(), earlier.data(), earlier.size());
  std::string frame(most_bytes, '\0');
  const std::size_t size = ZSTD_compress2(context.get(), frame.data(), frame.size(), later.data(), later.size());
  if (ZSTD_isError(size) != 0) return std::nullopt;
  frame.resize(size);
  return frame;
}

std::string patched(Bytes earlier, const Patch& patch) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context{ZSTD_createDCtx(), &ZSTD_freeDCtx};
  ZSTD_DCtx_refPrefix(context.get(), earlier.data(), earlier.size());
  std::string later(patch.size, '\0');
  if (ZSTD_decompressDCtx(context.get(), later.data(), later.size(), patch.frame.data(), patch.frame.size()) !=
      later.size())
    throw Malformed{"its patch does not fit it"};
  return later;
}

std::uint64_t bytes_spent_on(FileSystem& files, const Path& file, Bytes content) {
  try {
    const std::optional<Patch> patch = read_patch(files, file);
    return patch && patch->applies_to == checksum_in(content) ? patch->bytes_spent : 0;
  } catch (const Error& error) {
    if (error.code() != Code::kCheckpointDamaged) throw;
    return content.size();
  }
}

}  // namespace

void patch_file(FileSystem& files, const Path& file, Bytes sealed, Durably durably) {
  const bool is_worth_it = sealed.size() >= kSmallestPatchedBytes && sealed.size() <= kLargestPatchedBytes;
  const std::string earlier = is_worth_it ? files.read_whole(file, kLargestSealedFile).value_or("") : "";
  const std::uint64_t spent = is_whole_envelope(earlier) ? bytes_spent_on(files, file, earlier) : sealed.size();
  const auto frame = spent < sealed.size() ? difference(earlier, sealed, sealed.size() / 16) : std::nullopt;
  if (!frame) return replace_patched_file(files, file, sealed, durably);
  ByteBuffer body;
  body.put_string(checksum_in(earlier));
  body.put_varint(spent + frame->size());
  body.put_varint(sealed.size());
  body.put_string(*frame);
  replace_file(files, patch_of(file), seal(kPatchFormat, body.view()), durably);
}

void replace_patched_file(FileSystem& files, const Path& file, Bytes sealed, Durably durably) {
  replace_file(files, file, sealed, durably);
  files.remove(patch_of(file));
}

void remove_patched_file(FileSystem& files, const Path& file) {
  files.remove(file);
  files.remove(patch_of(file));
}

// The patch is read first. If the file is replaced in between, it is newer than that patch.
bool read_patched_file(FileSystem& files, const Path& file, const SealedFormat& format, std::string_view next_step,
                       const std::function<void(ByteReader&)>& parse) {
  const std::optional<Patch> patch = read_patch(files, file);
  std::optional<std::string> content = files.read_whole(file, kLargestSealedFile);
  if (!content) return false;
  const bool applies = patch && patch->applies_to == checksum_in(*content) && is_whole_envelope(*content);
  parse_sealed(
      file, format, next_step, [&] { return applies ? patched(*content, *patch) : std::move(*content); }, parse);
  return true;
}

}  // namespace redogate
