#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "core/base/error.h"

namespace edl {

struct LastScan;

/// What a pass over the data may use, and how it reports to the user.
struct PrepareContext {
  uint64_t seed = 0;
  int threads = 1;
  std::string cache_folder;  // Holds imported records. Created when needed.
  std::function<void(const Diagnostic&)> warn;
  /// Called on the thread that started the pass. It may throw to cancel the pass.
  std::function<void(std::string_view what, int64_t done_bytes, int64_t total_bytes)> progress;
  /// If set, keeps the result of the pass over the files that gathers the features' statistics.
  /// Automatic model selection needs them twice: to choose a job, and then for that job.
  std::shared_ptr<LastScan> last_scan;
};

}  // namespace edl
