#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

#include "core/protocol/message.h"
#include "core/protocol/shard_map.h"

namespace edl {

/// Reassembles dense gradients on a parameter server. A worker may send a gradient in parts during
/// its backward pass, the last floats first. Its final message, the push, brings the first floats,
/// and the parts have no effect until then. At most one unfinished gradient is kept per worker.
class PartAssembly {
 public:
  /// Adds a part. `shard` is this server's range of the dense weights.
  void take(const Message& message, FloatRange shard, Allocator& allocator) {
    const wire::PushPart& part = message.header.push_part();
    Unfinished& gradient = unfinished_[message.sender()];
    if (part.gradient_number() > gradient.number) {
      gradient = {.number = part.gradient_number(),
                  .dense = allocator.allocate(shard.bytes()),
                  .missing = shard.count};
    }
    if (part.gradient_number() == gradient.number && message.frames.size() == 1) {
      prepend(gradient, part.first(), message.frames[0]);
    }
  }

  /// Replaces the push's first frame (data blob) with the whole dense gradient. Returns false if a
  /// part has been lost.
  [[nodiscard]] bool complete(Message& push) {
    const uint64_t number = push.header.push().gradient_number();
    if (number == 0) return true;  // The gradient was not sent in parts.
    Unfinished& gradient = unfinished_[push.sender()];
    if (gradient.number != number || push.frames.empty()) return false;
    if (!prepend(gradient, 0, push.frames[0])) return false;
    push.frames[0] = std::exchange(gradient.dense, {});
    return true;
  }

  void forget(NodeId worker) { unfinished_.erase(worker); }

 private:
  struct Unfinished {
    /// The gradient's serial number, which its parts and its push carry as `gradient_number`.
    uint64_t number = 0;
    Blob dense;
    int64_t missing = 0;  // The floats [0, missing) have not arrived.
  };

  static bool prepend(Unfinished& gradient, int64_t first, const Blob& frame) {
    const std::span<const float> floats = frame.as<float>();
    if (gradient.dense.empty() || first < 0 || gradient.missing - first != std::ssize(floats)) {
      return false;
    }
    std::copy_n(floats.data(), floats.size(), gradient.dense.as<float>().data() + first);
    gradient.missing = first;
    return true;
  }

  std::map<NodeId, Unfinished> unfinished_;
};

}  // namespace edl
