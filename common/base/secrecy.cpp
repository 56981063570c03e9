#include "common/base/secrecy.h"

#include <fmt/core.h>
#include <openssl/evp.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "common/base/cipher.h"
#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/text.h"

namespace redogate::secrecy {
namespace {

constexpr std::string_view kOpening = "[encrypted ";
constexpr std::string_view kContext = "text";
constexpr std::size_t kBytesAtOnce = 3 * kMiB;  // OpenSSL's sizes are ints. Whole groups of three leave no padding.
constexpr Duration kLifeOfKey = std::chrono::seconds{10};  // Then it takes the master key's newest version.

struct State {
  std::mutex mutex;
  std::string master_key;
  std::optional<Encryptor> encryptor;
  Instant expiry{};
  std::set<std::string> tables;
};

State& state() {
  static State one;
  return one;
}

void append_base64(Bytes bytes, std::string& text) {
  for (std::size_t at = 0; at < bytes.size(); at += kBytesAtOnce) {
    const Bytes piece = bytes.substr(at, kBytesAtOnce);
    const std::size_t start = text.size();
    text.resize(start + (piece.size() + 2) / 3 * 4);
    EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data() + start),
                    reinterpret_cast<const unsigned char*>(piece.data()), static_cast<int>(piece.size()));
  }
}

std::string from_base64(std::string_view text) {
  if (text.empty() || text.size() % 4 != 0 || text.size() > INT32_MAX) throw Malformed{"encrypted text is cut short"};
  std::string bytes(text.size() / 4 * 3, '\0');
  if (EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size())) < 0)
    throw Malformed{"encrypted text was altered"};
  bytes.resize(bytes.size() - (text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0));
  return bytes;
}

bool is_base64(char c) { return is_letter(c) || is_digit(c) || c == '+' || c == '/' || c == '='; }

}  // namespace

void begin(const std::string& master_key) {
  const std::lock_guard lock{state().mutex};
  if (master_key.empty() || master_key == state().master_key) return;
  state().master_key = master_key;
  state().encryptor.reset();
}

void end() {
  const std::lock_guard lock{state().mutex};
  state().master_key.clear();
}

bool is_on() {
  const std::lock_guard lock{state().mutex};
  return !state().master_key.empty();
}

std::string conceal(Bytes text) {
  State& own = state();
  const std::lock_guard lock{own.mutex};
  if (own.master_key.empty() || text.empty()) return std::string{text};
  if (!own.encryptor || steady_clock() > own.expiry) {
    own.encryptor = Encryptor{own.master_key};
    own.expiry = steady_clock() + kLifeOfKey;
  }
  ByteBuffer envelope;
  own.encryptor->append(envelope, kContext, text);
  std::string concealed{kOpening};
  append_base64(envelope.view(), concealed);
  return concealed + ']';
}

std::string reveal(std::string_view text, const std::function<std::string(std::string_view)>& show) {
  std::string clear;
  Decryptor decryptor;
  for (std::size_t start = text.find(kOpening); start != std::string_view::npos; start = text.find(kOpening)) {
    clear += text.substr(0, start);
    text.remove_prefix(start + kOpening.size());
    const std::string_view encoded{text.begin(), std::ranges::find_if_not(text, is_base64)};
    try {
      if (!text.substr(encoded.size()).starts_with(']')) throw Malformed{"encrypted text has no end"};
      // A message may quote another that was concealed already.
      clear += reveal(show(decryptor.open(from_base64(encoded), kContext, "this text")), show);
      text.remove_prefix(encoded.size() + 1);
    } catch (const Error& error) {
      clear += show(fmt::format("[{}]", error.cause()));
      text.remove_prefix(encoded.size() + 1);
    } catch (const Malformed&) {
      clear += kOpening;  // It only looks like ours.
    }
  }
  return clear += text;
}

bool is_concealed(Bytes stored) { return stored.starts_with(kOpening) && stored.ends_with(']'); }

std::string reveal_whole(Bytes stored, std::string_view where) {
  if (!is_concealed(stored)) return std::string{stored};
  const std::string envelope = from_base64(stored.substr(kOpening.size(), stored.size() - kOpening.size() - 1));
  return std::string{Decryptor{}.open(envelope, kContext, where)};
}

void note_table(std::string name) {
  const std::lock_guard lock{state().mutex};
  state().tables.insert(std::move(name));
}

std::string tables_named_in(std::string_view text) {
  const std::lock_guard lock{state().mutex};
  std::vector<std::string> named;
  for (const std::string& name : state().tables) {
    const std::size_t at = text.find(name);
    if (at == std::string_view::npos) continue;
    const std::string_view rest = text.substr(at + name.size());
    if (rest.empty() || !is_word_character(rest.front())) named.push_back(name);
  }
  return join(named, ", ");
}

}  // namespace redogate::secrecy
