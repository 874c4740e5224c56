#include "core/metrics/external_sort.h"

#include <fmt/core.h>

#include "core/base/error.h"

namespace edl {

// Appends `bytes` to the scratch file of an on-disk sort, and returns their offset in it.
int64_t SortSpace::write(std::span<const std::byte> bytes) {
  try {
    if (!file_) file_ = files_.create_scratch(folder_);
    file_->append(bytes);
  } catch (const IoError& error) {
    throw IoError(
        fmt::format("the evaluation has too many scores to sort in memory, and {}; set "
                    "EDL_CACHE_DIR to a folder with more room",
                    error.what()));
  }
  return std::exchange(file_bytes_, file_bytes_ + std::ssize(bytes));
}

}  // namespace edl
