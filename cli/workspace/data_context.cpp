#include "cli/workspace/data_context.h"

#include <memory>

#include <fmt/core.h>

#include "cli/terminal/formatting.h"
#include "cli/terminal/status_line.h"
#include "core/base/text.h"
#include "transport/machine.h"

namespace edl {

// The settings for reading and preparing a job's data on this machine, with warnings and a progress
// bar on the console.
PrepareContext data_context(Console& console, int64_t seed) {
  const auto draw = [status = std::make_shared<StatusLine>(console)](
                        std::string_view what, int64_t done_bytes, int64_t total_bytes) {
    if (!status->is_due() || total_bytes <= 0) return;
    const double fraction = static_cast<double>(done_bytes) / static_cast<double>(total_bytes);
    status->show(fmt::format("{} of {}  {}", progress_bar(fraction), byte_size(total_bytes),
                             printable(what)));
  };
  return {.seed = static_cast<uint64_t>(seed),
          .threads = static_cast<int>(usable_cores()),
          .cache_folder = cache_folder(),
          .warn = [&console](const Diagnostic& warning) { console.warn(warning); },
          .progress = draw};
}

}  // namespace edl
