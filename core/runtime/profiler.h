#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "core/runtime/role.h"

namespace edl {

/// Adds up a process's time by named part of its work, such as "apply", and sends the totals to the
/// supervisor process. If the job is traced, each timed interval is also recorded as a span.
class Profiler {
 public:
  /// The most spans that one process records. A trace of this size opens in a few seconds.
  static constexpr int64_t max_spans = 50'000;

  /// `launch` is the process's start-up settings.
  Profiler(const wire::Launch& launch, Outbox& outbox);

  /// Adds an interval of `seconds` to the total of `part`. `began` is its start time, in seconds.
  /// Returns its end time, which can serve as the start of the next interval.
  double add(std::string_view part, double began, double seconds);

  /// Sends the totals and the new spans, if anything has changed.
  void report();

 private:
  Outbox& outbox_;
  wire::Profile profile_;
  std::map<std::string, int, std::less<>> part_numbers_;  // Each part's index in `profile_`.
  int64_t spans_left_;
  bool changed_ = false;
};

}  // namespace edl
