#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/store/order.h"

namespace edl {

/// Where a data set's records are, and which of them are selected.
struct Locator {
  Selection selection;

  bool synthetic = false;
  int64_t synthetic_stream = 0;  // All streams share a labelling rule, but no record.

  // A store that has left the cache is imported again from `paths`.
  std::string cache_folder;
  std::string store;
  std::vector<std::string> paths;

  [[nodiscard]] std::string to_text() const;
  static Locator from_text(const std::string& text);
};

}  // namespace edl
