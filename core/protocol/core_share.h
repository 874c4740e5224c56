#pragma once

#include <algorithm>
#include <cstdint>

#include "core/protocol/message.h"

namespace edl {

/// How many of its host's `cores` a worker gets, at least 1. `share` holds the number of workers on
/// the host, and this one's rank among them, from 0. They divide the cores evenly, and those with
/// the lowest ranks take the remainder.
inline int64_t cores_of_share(const wire::CoreShare& share, int64_t cores) {
  const int64_t workers = std::max<int64_t>(1, share.workers());
  return std::max<int64_t>(1, (cores / workers) + (share.rank() < cores % workers ? 1 : 0));
}

}  // namespace edl
