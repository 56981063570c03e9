#include "replicat/targets/postgres/binary_form.h"

#include <arpa/inet.h>

#include <array>
#include <charconv>
#include "common/base/text.h"

namespace redogate::replicat {
namespace {

template <std::integral Number>
bool append_parsed(std::string_view text, ByteBuffer& out) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  out.put_big_endian(number);
  return error == std::errc{} && end == text.data() + text.size();
}

// As inet_send writes it. The server ignores the byte that tells an inet from a cidr.
bool append_network_address(std::string_view text, ByteBuffer& out) {
  constexpr std::uint8_t kIpv4Family = 2;  // PGSQL_AF_INET; the next is PGSQL_AF_INET6.
  const bool is_ipv6 = text.find(':') != std::string_view::npos;
  const std::uint8_t size = is_ipv6 ? 16 : 4;
  const std::size_t slash = text.find('/');
  out.put(static_cast<std::uint8_t>(kIpv4Family + is_ipv6));
  if (slash == std::string_view::npos) {
    out.put(static_cast<std::uint8_t>(size * 8));
  } else if (!append_parsed<std::uint8_t>(text.substr(slash + 1), out)) {
    return false;
  }
  out.put(std::uint8_t{0});
  out.put(size);
  return ::inet_pton(is_ipv6 ? AF_INET6 : AF_INET, std::string{text.substr(0, slash)}.c_str(), out.extend(size)) == 1;
}

}  // namespace

BinaryForm::BinaryForm(const ColumnDefinition& source) {
  using enum ValueType;
  constexpr std::array<std::pair<std::string_view, ValueType>, 5> kArrays{
      {{"text[]", kText}, {"varchar[]", kVarchar}, {"int2[]", kInt2}, {"int4[]", kInt4}, {"int8[]", kInt8}}};
  if (source.type != kOutputText || source.shape.empty()) return;
  if (source.shape.back().kind == TypeKind::kEnum) kind_ = Kind::kEnum;
  if (!source.shape.back().schema.empty()) return;
  if (source.type_name == "inet" || source.type_name == "cidr") kind_ = Kind::kAddress;
  for (const auto& [name, element] : kArrays) {
    if (source.type_name != name) continue;
    kind_ = Kind::kArray;
    element_ = element;
  }
}

bool BinaryForm::append(std::string_view text, ByteBuffer& out) const {
  if (kind_ == Kind::kAddress) return append_network_address(text, out);
  if (kind_ == Kind::kArray) return append_array(text, out);
  out.append(text);
  return true;
}

// As array_send writes it: the dimensions, whether it may have NULLs, the element type, the length, the lower bound.
bool BinaryForm::append_array(std::string_view text, ByteBuffer& out) const {
  if (!text.starts_with('{')) return false;
  std::string_view rest = text.substr(1);
  for (const std::uint32_t word : {rest == "}" ? 0U : 1U, 1U, static_cast<std::uint32_t>(element_)})
    out.put_big_endian(word);
  if (rest == "}") return true;
  const std::size_t count_at = out.size();
  for (const std::uint32_t word : {0U, 1U}) out.put_big_endian(word);
  for (std::uint32_t count = 1; append_element(rest, out); ++count) {
    store(out.data() + count_at, swap_bytes(count));
    if (!rest.starts_with(',')) return rest == "}";
    rest.remove_prefix(1);
  }
  return false;
}

bool BinaryForm::append_element(std::string_view& rest, ByteBuffer& out) const {
  const bool is_text = element_ == ValueType::kText || element_ == ValueType::kVarchar;
  const std::size_t size_at = out.size();
  out.put(std::int32_t{-1});
  if (is_text && rest.starts_with('"')) {
    std::size_t at = 1;
    for (; at + 1 < rest.size() && rest[at] != '"'; ++at) out.push_back(rest[at] == '\\' ? rest[++at] : rest[at]);
    if (at >= rest.size() || rest[at] != '"') return false;
    rest.remove_prefix(at + 1);
  } else {
    const std::string_view word = rest.substr(0, rest.find_first_of(",{}\"\\ \t\n\r\v\f"));
    rest.remove_prefix(word.size());
    if (word == "NULL") return true;
    if (word.empty() || (word.size() == 4 && to_lower(word) == "null")) return false;
    if (is_text) {
      out.append(word);
    } else if (!(element_ == ValueType::kInt2   ? append_parsed<std::int16_t>(word, out)
                 : element_ == ValueType::kInt4 ? append_parsed<std::int32_t>(word, out)
                                                : append_parsed<std::int64_t>(word, out))) {
      return false;
    }
  }
  store(out.data() + size_at, swap_bytes(static_cast<std::int32_t>(out.size() - size_at - sizeof(std::int32_t))));
  return true;
}

}  // namespace redogate::replicat
