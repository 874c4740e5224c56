#pragma once

#include <cstdint>

namespace edl {

/// How a data set's records are read into minibatches, and for what purpose.
struct ReadOptions {
  enum class Use : uint8_t { train, evaluate, predict };

  Use use = Use::train;  // Only training shuffles and augments.
  int64_t minibatch_size = 64;
  uint64_t seed = 0;
};

}  // namespace edl
