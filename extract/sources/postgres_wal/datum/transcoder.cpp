#include "extract/sources/postgres_wal/datum/transcoder.h"

#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <array>

#include "common/base/byte_reader.h"

namespace redogate::extract {
namespace {

struct Encoding {
  std::string_view name;
  const char* system_name;  // Null if its text is taken as it stands.
};

constexpr auto kEncodings = std::to_array<Encoding>({
    {"UTF8", nullptr},
    {"SQL_ASCII", nullptr},
    {"LATIN1", "ISO-8859-1"},
    {"LATIN2", "ISO-8859-2"},
    {"LATIN3", "ISO-8859-3"},
    {"LATIN4", "ISO-8859-4"},
    {"LATIN5", "ISO-8859-9"},
    {"LATIN6", "ISO-8859-10"},
    {"LATIN7", "ISO-8859-13"},
    {"LATIN8", "ISO-8859-14"},
    {"LATIN9", "ISO-8859-15"},
    {"LATIN10", "ISO-8859-16"},
    {"ISO_8859_5", "ISO-8859-5"},
    {"ISO_8859_6", "ISO-8859-6"},
    {"ISO_8859_7", "ISO-8859-7"},
    {"ISO_8859_8", "ISO-8859-8"},
    {"KOI8R", "KOI8-R"},
    {"KOI8U", "KOI8-U"},
    {"WIN866", "CP866"},
    {"WIN874", "CP874"},
    {"WIN1250", "CP1250"},
    {"WIN1251", "CP1251"},
    {"WIN1252", "CP1252"},
    {"WIN1253", "CP1253"},
    {"WIN1254", "CP1254"},
    {"WIN1255", "CP1255"},
    {"WIN1256", "CP1256"},
    {"WIN1257", "CP1257"},
    {"WIN1258", "CP1258"},
    {"EUC_JP", "EUC-JP-MS"},
    {"EUC_JIS_2004", "EUC-JISX0213"},
    {"EUC_KR", "EUC-KR"},
    {"EUC_CN", "EUC-CN"},
    {"EUC_TW", "EUC-TW"},
});

// Where the server and iconv differ.
struct Exception {
  std::string_view encoding;
  std::string_view character;
  std::string_view text;
};

constexpr auto kExceptions = std::to_array<Exception>({
    {"EUC_JIS_2004", "\xA1\xB1", "\u203E"},
    {"EUC_JIS_2004", "\xA1\xEF", "\u00A5"},
});

// In every encoding that a database can have, ASCII stands for itself and is part of no other character.
std::size_t character_bytes(std::string_view encoding, std::uint8_t first) {
  constexpr std::uint8_t kSecondSet = 0x8E;  // SS2
  constexpr std::uint8_t kThirdSet = 0x8F;   // SS3
  if (!encoding.starts_with("EUC_")) return 1;
  if (first == kThirdSet) return 3;
  return first == kSecondSet && encoding == "EUC_TW" ? 4 : 2;
}

}  // namespace

bool is_supported_encoding(std::string_view encoding) {
  return std::ranges::count(kEncodings, encoding, &Encoding::name) != 0;
}

std::shared_ptr<const Transcoder> Transcoder::from(std::string_view encoding) {
  const auto* known = std::ranges::find(kEncodings, encoding, &Encoding::name);
  if (known == kEncodings.end()) throw Malformed{fmt::format("the encoding {} is not supported", encoding)};
  return known->system_name == nullptr ? nullptr : std::make_shared<const Transcoder>(encoding, known->system_name);
}

Transcoder::Transcoder(std::string_view encoding, const char* system_name)
    : encoding_{encoding}, converter_{::iconv_open("UTF-8", system_name)} {
  if (reinterpret_cast<std::intptr_t>(converter_) == -1)
    throw Malformed{fmt::format("this machine's iconv cannot convert from {}", system_name)};
}

Transcoder::~Transcoder() { ::iconv_close(converter_); }

// A character at a time, as the server does: iconv would join a letter and the accent after it.
void Transcoder::convert(std::string& text, std::size_t start) const {
  const auto is_ascii = [](char c) { return (c & 0x80) == 0; };
  const auto first = std::find_if_not(text.begin() + static_cast<std::ptrdiff_t>(start), text.end(), is_ascii);
  if (first == text.end()) return;
  const std::lock_guard lock{converter_mutex_};
  std::string rest{first, text.end()};
  text.erase(first, text.end());
  for (char* in = rest.data(), *end = in + rest.size(); in < end;) {
    if (is_ascii(*in)) {
      text += *in++;
      continue;
    }
    const auto lead = static_cast<std::uint8_t>(*in);
    std::size_t left = std::min(character_bytes(encoding_, lead), static_cast<std::size_t>(end - in));
    const auto* exception = std::ranges::find_if(kExceptions, [&](const Exception& known) {
      return known.character == std::string_view{in, left} && known.encoding == encoding_;
    });
    if (exception != kExceptions.end()) {
      text += exception->text;
      in += left;
      continue;
    }
    std::array<char, 16> converted;
    char* out = converted.data();
    std::size_t room = converted.size();
    if (::iconv(converter_, &in, &left, &out, &room) != 0 || ::iconv(converter_, nullptr, nullptr, &out, &room) != 0) {
      throw UnfitValue{
          fmt::format("the {} character that begins with byte {:#x} has no equivalent in UTF-8", encoding_, lead)};
    }
    text.append(converted.data(), out);
  }
}

}  // namespace redogate::extract
