// What both ends of a shared pull use. shared_pull.proto describes the exchange.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "core/protocol/message.h"
#include "transport/shared_pull.pb.h"

namespace edl {

using SocketSend = std::function<void(NodeId peer, Message message)>;

/// The message that carries `note`. It has the carried request's number, by which a socket's queue
/// drops repeats.
inline Message to_message(const wire::SharedPull& note, uint64_t run, NodeId sender) {
  Message message{.frames = {HeapAllocator().allocate(note.ByteSizeLong())}};
  note.SerializeWithCachedSizesToArray(message.frames[0].as<uint8_t>().data());
  message.header.set_run(run);
  message.header.set_sender(static_cast<uint64_t>(sender));
  message.header.set_request(note.carried().request());
  return message;
}

/// Nothing for any other message, and for one of another run.
inline std::optional<wire::SharedPull> shared_pull_in(const Message& message, uint64_t run) {
  if (message.header.body_case() != wire::Envelope::BODY_NOT_SET || message.header.run() != run ||
      message.frames.empty() || message.frames[0].size() > INT32_MAX) {
    return std::nullopt;
  }
  wire::SharedPull note;
  const Blob& frame = message.frames[0];
  if (!note.ParseFromArray(frame.data(), static_cast<int>(frame.size()))) return std::nullopt;
  return note;
}

}  // namespace edl
