// A trail that a pump writes: it checks the stream of blocks, and appends it.
#pragma once

#include "common/trail/output.h"

namespace redogate::admin {

class IncomingTrail {
 public:
  // Throws if the trail exists, and has another identity.
  static void check_is_own(FileSystem& files, const Path& trail, const trail::Identity& identity);

  // Creates it, or cuts an unfinished transaction off. What is left is durable.
  IncomingTrail(FileSystem& files, const Path& trail, const trail::Identity& identity);

  void append(Bytes bytes);        // Throws Malformed. A reader never sees the whole of a block that is wrong.
  void sync() { output_.sync(); }  // Any thread may call it.
  const trail::Mark& end() const { return end_; }  // Of the last whole block.

 private:
  void begin_block();
  void end_block();

  trail::LocalOutput output_;
  trail::Mark end_ = output_.start();
  bool in_transaction_ = false;
  std::string encoded_header_;  // Of the block in hand.
  trail::BlockHeader header_;
  std::uint64_t payload_bytes_ = 0;  // That have come.
  std::uint32_t crc_ = 0;
};

}  // namespace redogate::admin
