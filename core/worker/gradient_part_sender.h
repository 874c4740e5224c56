#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/protocol/shard_map.h"
#include "core/worker/exchange.h"

namespace edl {

/// Sends the later layers' gradients, in ranges called parts, while the backward pass is still at
/// the earlier layers. The push, the message that delivers the gradient after the pass, then
/// carries only the unsent floats. Parts go only to distant shards: the parameter servers that
/// share no memory with this worker.
class GradientPartSender {
 public:
  GradientPartSender(const ShardLinks& links, const ShardMap& map, int64_t least_floats);

  /// Not to be called during a backward pass.
  void set_distant_shards(std::vector<int> shards) { distant_shards_ = std::move(shards); }

  /// Called before each backward pass.
  void begin();
  /// Called during the backward pass, when `dense`, the gradient of all dense weights as one array,
  /// is final from index `first` on.
  void send(const Blob& dense, int64_t first);

  /// The push without the parts already sent, or nothing if none was sent.
  [[nodiscard]] std::optional<Message> remainder(int shard, const Message& push) const;

 private:
  const ShardLinks& links_;
  const ShardMap& map_;
  std::vector<int> distant_shards_;
  int64_t least_floats_;  // No smaller part is sent.

  uint64_t number_ = 0;  // Counts backward passes. It ties the parts to their push.
  // Per shard: how many floats are unsent at the start of its slice of the dense gradient.
  std::vector<int64_t> unsent_;
};

}  // namespace edl
