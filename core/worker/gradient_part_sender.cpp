// Overlaps sending with the backward pass, which fills the dense gradient's array from back to
// front. Each finished range (a part) goes early to the distant shards: the parameter servers that
// share no memory with this worker. The push, the message that delivers the gradient after the
// pass, carries only the rest. A message's `frames` are its blobs of data.
#include "core/worker/gradient_part_sender.h"

#include <algorithm>

#include "core/base/finite.h"

namespace edl {

GradientPartSender::GradientPartSender(const ShardLinks& links, const ShardMap& map,
                                       int64_t least_floats)
    : links_(links), map_(map), least_floats_(least_floats), unsent_(map.shards()) {}

void GradientPartSender::begin() {
  ++number_;  // Numbers the gradients, to tie the parts to their push.
  for (int shard = 0; shard < map_.shards(); ++shard) unsent_[shard] = map_.range(shard).count;
}

// `dense` is finished from index `first` on. `unsent_` counts the floats at the start of each
// shard's range that have not been sent.
void GradientPartSender::send(const Blob& dense, int64_t first) {
  if (first == 0) return;  // The backward pass is over, so a part would gain no time.
  for (const int shard : distant_shards_) {
    const int64_t shard_start = map_.range(shard).first;
    const int64_t from = std::max<int64_t>(0, first - shard_start);
    const FloatRange piece{.first = shard_start + from, .count = unsent_[shard] - from};
    if (piece.count < least_floats_) continue;

    Message part{.frames = {piece.of(dense)}};  // `of` cuts the range out of a blob.
    if (!all_finite(part.frames[0].as<float>())) return;
    part.header.mutable_push_part()->set_gradient_number(number_);
    part.header.mutable_push_part()->set_first(from);
    links_.outbox.send_from_work_thread(links_.servers[shard], std::move(part));
    unsent_[shard] = from;
  }
}

std::optional<Message> GradientPartSender::remainder(int shard, const Message& push) const {
  if (unsent_[shard] == map_.range(shard).count) return std::nullopt;
  Message rest = push;
  rest.header.mutable_push()->set_gradient_number(number_);
  rest.frames[0] = FloatRange{.count = unsent_[shard]}.of(push.frames[0]);
  return rest;
}

}  // namespace edl
