#pragma once

#include <algorithm>
#include <cstdint>

namespace edl {

/// Numbers the master's reports, and knows which have reached the supervisor, the process that
/// replaces a dead master. A new master starts from the state in the latest report, so the master
/// waits for a report to arrive before it does anything that its successor would have to know of.
class ReportSerials {
 public:
  /// Asks for a report at once. Returns its serial, for `has_arrived`.
  [[nodiscard]] uint64_t request() { return requested_ = sent_ + 1; }
  [[nodiscard]] bool is_due() const { return requested_ > sent_; }
  /// The serial of the report that is being sent.
  [[nodiscard]] uint64_t next() { return ++sent_; }

  void confirm(uint64_t serial) { arrived_ = std::max(arrived_, serial); }
  /// Whether the report `serial`, or a later one, has arrived. True for 0.
  [[nodiscard]] bool has_arrived(uint64_t serial) const { return arrived_ >= serial; }
  /// Whether the next report should ask the supervisor for a confirmation, because the report last
  /// requested has had none yet.
  [[nodiscard]] bool wants_answer() const { return !has_arrived(requested_); }

 private:
  uint64_t sent_ = 0;
  uint64_t requested_ = 0;
  uint64_t arrived_ = 0;
};

}  // namespace edl
