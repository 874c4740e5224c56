#pragma once

#include <algorithm>
#include <cstdint>

#include "core/runtime/time.h"

namespace edl {

/// Measures how long a peer has not been heard from, by counting this process's timer ticks. Missed
/// ticks are not counted, so a process that was itself frozen does not time out its peers when it
/// wakes.
class SilenceTimer {
 public:
  void reset() {
    heard_ = true;
    ticks_ = 0;
  }

  void tick() { ++ticks_; }

  [[nodiscard]] bool heard() const { return heard_; }
  [[nodiscard]] Seconds time() const { return static_cast<double>(ticks_) * tick_interval; }

  /// A peer that has never been heard may still be starting, and gets a longer timeout.
  [[nodiscard]] bool exceeds(Seconds timeout) const {
    return time() > std::max(timeout, heard_ ? shortest_timeout : time_to_start);
  }

 private:
  static constexpr Seconds shortest_timeout{0.5};
  static constexpr Seconds time_to_start{30};

  bool heard_ = false;
  int64_t ticks_ = 0;
};

}  // namespace edl
