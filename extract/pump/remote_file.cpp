#include "extract/pump/remote_file.h"

#include <fmt/core.h>

namespace redogate::extract {
namespace {

using namespace std::chrono_literals;

net::OpenRequest request_for_file(const LoadFileSettings& file, const trail::Identity& identity) {
  using enum net::EarlierLoads;
  if (file.append) return {file.path, identity, kAppendedTo};
  return {file.path, identity, file.purge ? kReplaced : kInTheWay};
}

}  // namespace

RemoteFile::RemoteFile(const Daemon& daemon, const trail::Identity& identity)
    : daemon_{daemon},
      host_{daemon.settings().extract.hosts.front()},
      request_{request_for_file(daemon.settings().load_file, identity)},
      network_{daemon.stop().fd()},
      link_{network_.connect(host_.name, host_.port,
                             host_.in_clear_text ? std::nullopt : std::optional{net::TlsFiles::of(daemon.home())})} {
  wait_until([&] { return start_.has_value(); });
}

void RemoteFile::keep_alive() {
  wait_until([&] { return link_->unsent_bytes() < 2 * kMiB; });
}

void RemoteFile::await_durability() {
  wait_until([&] { return acknowledged_ == sent_; });
}

void RemoteFile::write(std::uint64_t /*offset*/, Bytes bytes) {
  codec_.send(*link_, bytes, host_.compress);
  sent_ += bytes.size();
  keep_alive();
}

void RemoteFile::wait_until(const std::function<bool()>& condition) {
  const auto failure = [&](Code code, std::string_view why) {
    return Error{code, fmt::format("cannot send {} to {}:{}: {}", request_.trail, host_.name, host_.port, why),
                 code == Code::kLoad ? "Run the load again, with PURGE or APPEND." : ""};
  };
  try {
    for (Duration patience = 0ms; !daemon_.stop().raised(); patience = 250ms) {
      network_.wait(patience);
      while (const auto frame = link_->receive(host_.timeout)) take(*frame);
      if (condition()) return;
    }
  } catch (const Malformed& malformed) {
    throw failure(Code::kPeerMalformed, malformed.what());
  } catch (const Error& error) {
    throw failure(error.code() == Code::kConnectionLost ? Code::kLoad : error.code(), error.what());
  }
  throw failure(Code::kLoad, "the load was stopped before its end");
}

void RemoteFile::take(const net::Link::Frame& frame) {
  switch (net::Say{frame.kind}) {
    case net::Say::kRefusal: throw net::read_refusal(frame.payload);
    case net::Say::kGreeting: net::check_greeting(frame.payload); return net::send_open(*link_, request_);
    case net::Say::kTrailId: request_.identity.trail_id = net::read_trail_id(frame.payload); return;
    case net::Say::kReady: start_ = net::read_ready(frame.payload); return;
    case net::Say::kAcknowledged: acknowledged_ = net::read_acknowledgement(frame.payload); return;
    default: throw Malformed{fmt::format("a frame of kind {} is out of place", frame.kind)};
  }
}

}  // namespace redogate::extract
