// What `PreparedData::locator` holds.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/store/order.h"

namespace edl {

struct Locator {
  Selection selection;

  bool synthetic = false;
  int64_t synthetic_stream = 0;  // Streams follow one rule and have no record in common.

  // The store is named by the fingerprint, and can be made again from the paths.
  std::string cache_folder;
  std::string store;
  std::vector<std::string> paths;

  [[nodiscard]] std::string to_text() const;
  static Locator from_text(const std::string& text);
};

}  // namespace edl
