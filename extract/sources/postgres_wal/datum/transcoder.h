// From a database's encoding to UTF-8, which is that of the trail.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "extract/sources/postgres_wal/datum/text_limit.h"

namespace redogate::extract {

bool is_supported_encoding(std::string_view encoding);  // By PostgreSQL's name for it.

class Transcoder {
 public:
  // Null for an encoding that needs none. Throws Malformed for one that is not supported.
  static std::shared_ptr<const Transcoder> from(std::string_view encoding);

  Transcoder(std::string_view encoding, const char* system_name);
  Transcoder(const Transcoder&) = delete;
  ~Transcoder();

  // Converts what follows the first `start` bytes. Throws UnfitValue for a character that Unicode lacks.
  void convert(std::string& text, std::size_t start = 0) const;

 private:
  std::string encoding_;
  void* converter_;
  mutable std::mutex converter_mutex_;
};

}  // namespace redogate::extract
