// The RMTFILE of an initial load. A snapshot cannot be resumed, so a link that breaks is an abend.
#pragma once

#include "common/daemon/daemon.h"
#include "common/net/pump_protocol.h"
#include "common/trail/output.h"

namespace redogate::extract {

class RemoteFile final : public trail::Output {
 public:
  RemoteFile(const Daemon& daemon, const trail::Identity& identity);

  const trail::Identity& identity() const { return request_.identity; }  // With APPEND, that of the earlier loads.
  const trail::Mark& start() const { return start_.value(); }
  void keep_alive();
  void await_durability();

  void write(std::uint64_t offset, Bytes bytes) override;
  void begin_file(const trail::FileHeader& /*header*/) override {}  // The receiver makes the same header.

 private:
  void wait_until(const std::function<bool()>& condition);
  void take(const net::Link::Frame& frame);

  const Daemon& daemon_;
  const RemoteHost& host_;
  net::OpenRequest request_;
  net::Network network_;
  std::unique_ptr<net::Link> link_;
  net::DataCodec codec_;
  std::optional<trail::Mark> start_;
  std::uint64_t sent_ = 0;
  std::uint64_t acknowledged_ = 0;
};

}  // namespace redogate::extract
