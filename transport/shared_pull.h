// In a shared pull, the workers of one host share one transfer of a remote parameter server's dense
// weights. shared_pull.proto describes the exchange. Both ends pack and unpack its messages here.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "core/protocol/message.h"
#include "transport/shared_pull.pb.h"

namespace edl {

using SocketSend = std::function<void(NodeId peer, Message message)>;

/// Packs `shared` into a message. `shared` wraps a pull or its answer, and the message takes that
/// pull's request number. A resent pull keeps its number, which lets a socket's send queue drop
/// duplicates. `run` is the id of this run of the job.
inline Message to_message(const wire::SharedPull& shared, uint64_t run, NodeId sender) {
  Message message{.frames = {HeapAllocator().allocate(shared.ByteSizeLong())}};
  shared.SerializeWithCachedSizesToArray(message.frames[0].as<uint8_t>().data());
  message.header.set_run(run);
  message.header.set_sender(static_cast<uint64_t>(sender));
  message.header.set_request(shared.carried().request());
  return message;
}

/// Unpacks what `to_message` made. Returns nothing for any other message, or if the message is
/// from another run of a job.
inline std::optional<wire::SharedPull> shared_pull_in(const Message& message, uint64_t run) {
  if (message.header.body_case() != wire::Envelope::BODY_NOT_SET || message.header.run() != run ||
      message.frames.empty() || message.frames[0].size() > INT32_MAX) {
    return std::nullopt;
  }
  wire::SharedPull shared;
  const Blob& frame = message.frames[0];
  if (!shared.ParseFromArray(frame.data(), static_cast<int>(frame.size()))) return std::nullopt;
  return shared;
}

}  // namespace edl
