#pragma once

#include <algorithm>
#include <utility>

namespace edl {

/// A factor on the straggler timeout. A straggler's work restarts on another worker, so work that
/// is slow everywhere would never finish. The factor therefore doubles when workers straggle twice
/// with no progress in between, and only progress lowers it.
class StragglerBackoff {
 public:
  void note_progress() { progressed_ = true; }

  /// Called on each timer tick. `straggled` is whether any worker began to straggle in it.
  void tick(bool straggled) {
    if (std::exchange(progressed_, false)) {
      factor_ = std::max(1.0, decay * factor_);
      straggled_since_progress_ = false;
    }
    if (straggled && std::exchange(straggled_since_progress_, true)) factor_ *= 2;
  }

  [[nodiscard]] double factor() const { return factor_; }

 private:
  static constexpr double decay = 0.9;

  double factor_ = 1;
  bool progressed_ = false;
  bool straggled_since_progress_ = false;
};

}  // namespace edl
