#pragma once

#include <chrono>
#include <string>

#include "cli/terminal/console.h"

namespace edl {

/// A line of progress. On a terminal it is redrawn in place and removed at the end. In a pipe it is
/// printed now and then as a plain line.
class StatusLine {
 public:
  explicit StatusLine(Console& console) : console_(console) {}
  ~StatusLine() { console_.set_status(""); }
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;

  /// Whether enough time has passed for another `show`.
  [[nodiscard]] bool is_due() const { return Clock::now() - shown_ >= interval(); }

  void show(std::string line) {
    shown_ = Clock::now();
    if (console_.can_draw_status()) {
      console_.set_status(std::move(line));
    } else {
      console_.say(line);
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] std::chrono::milliseconds interval() const {
    if (console_.can_draw_status()) return std::chrono::milliseconds(100);
    return std::chrono::seconds(console_.verbose() ? 1 : 10);
  }

  Console& console_;
  Clock::time_point shown_ = Clock::now();
};

}  // namespace edl
