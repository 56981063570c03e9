#include "replicat/targets/kafka/format.h"

#include <fmt/core.h>
#include <openssl/evp.h>

#include "common/base/text.h"

namespace redogate::replicat::kafka {
namespace {

constexpr std::size_t kBytesOfFraming = 256;  // With the position's header.
constexpr std::size_t kLongestTopic = 249;

}  // namespace

std::string Topic::name_for(NameTemplate::Word word, const Options& options) const {
  switch (word) {
    using enum NameTemplate::Word;
    case kGroup: return to_upper(options.group);
    case kDatabase: return database;
    case kSchema: return name.schema;
    case kTable: return name.table;
    default: return name.schema + '.' + name.table;
  }
}

void Outbox::check_size(std::size_t bytes) const {
  if (bytes + kBytesOfFraming <= largest_bytes_) return;
  throw Refusal{fmt::format("its message would have {} bytes, and the limit is {}. That is producer.message.max.bytes, "
                            "which must not be above the topic's max.message.bytes",
                            bytes + kBytesOfFraming, largest_bytes_),
                false, "54000"};
}

void Outbox::add(Message message) {
  std::size_t bytes = (message.key ? message.key->size() : 0) + (message.value ? message.value->size() : 0);
  for (const auto& header : message.headers) bytes += header.second.size();
  check_size(bytes);
  messages_.push_back(std::move(message));
}

// As Debezium does, one underscore for each character that Kafka does not take.
std::string legal_topic(std::string name) {
  std::erase_if(name, continues_utf8_character);
  std::ranges::replace_if(name, [](char c) { return !is_word_character(c) && c != '.' && c != '-'; }, '_');
  if (name.size() <= kLongestTopic && name != "." && name != ".." && !name.empty()) return name;
  throw Error{Code::kTargetUnfit, fmt::format("Kafka takes no topic called {}", name),
              "Choose a template that gives from 1 to 249 characters."};
}

std::string base64(Bytes bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

}  // namespace redogate::replicat::kafka
