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
  std::string cache_folder;  // Made when needed.
  std::function<void(const Diagnostic&)> warn;
  /// Called on the caller's thread. It may throw to give up.
  std::function<void(std::string_view what, int64_t done_bytes, int64_t total_bytes)> progress;
  /// If set, fitting features leaves its pass over the files here, and a second fit uses it again.
  std::shared_ptr<LastScan> last_scan;
};

}  // namespace edl
