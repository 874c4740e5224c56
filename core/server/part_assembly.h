#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

#include "core/protocol/message.h"
#include "core/protocol/shard_map.h"

namespace edl {

/// Puts together the dense gradients that workers send in parts, from the end to the start. It
/// holds at most one per worker, and a part has no effect until its push arrives.
class PartAssembly {
 public:
  void take(const Message& message, FloatRange range, Allocator& allocator) {
    const wire::PushPart& part = message.header.push_part();
    Unfinished& gradient = unfinished_[message.sender()];
    if (part.parts() > gradient.number) {
      gradient = {.number = part.parts(),
                  .dense = allocator.allocate(range.bytes()),
                  .missing = range.count};
    }
    if (part.parts() == gradient.number && message.frames.size() == 1) {
      prepend(gradient, part.first(), message.frames[0]);
    }
  }

  /// Gives a push its whole dense frame. False when one of its parts has been lost.
  [[nodiscard]] bool complete(Message& push) {
    const uint64_t number = push.header.push().parts();
    if (number == 0) return true;
    Unfinished& gradient = unfinished_[push.sender()];
    if (gradient.number != number || push.frames.empty()) return false;
    if (!prepend(gradient, 0, push.frames[0])) return false;
    push.frames[0] = std::exchange(gradient.dense, {});
    return true;
  }

  void forget(NodeId worker) { unfinished_.erase(worker); }

 private:
  struct Unfinished {
    uint64_t number = 0;  // Shared by one gradient's parts and its push. Later ones are higher.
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
