// The master, servers and workers are handed the time with each event, and never read a clock.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace edl {

using Seconds = std::chrono::duration<double>;

/// Seconds since 1970: the host's clock at the start of the process, plus monotonic time since.
using Instant = Seconds;

inline constexpr Seconds tick_interval{0.05};  // The period of a process's timer events.

/// When to repeat a request: soon at first, then less and less often.
class Retry {
 public:
  /// `bytes` is the size of the request and its answer. The wait allows for sending them slowly.
  void start(Instant now, int64_t bytes = 0) {
    wait_ = first_wait + Seconds(static_cast<double>(bytes) / slow_bytes_per_second);
    longest_ = std::max(wait_, longest_wait);
    due_ = now + wait_;
  }

  /// True when it is time to send again.
  [[nodiscard]] bool expired(Instant now) {
    if (now < due_) return false;
    wait_ = std::min(wait_ * 1.5, longest_);
    due_ = now + wait_;
    return true;
  }

 private:
  static constexpr Seconds first_wait{0.1};
  static constexpr Seconds longest_wait{0.5};
  static constexpr double slow_bytes_per_second = 50e6;

  Seconds wait_{};
  Seconds longest_{};
  Instant due_{};
};

}  // namespace edl
