#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace edl {

/// Numbers the distinct ids of several lists from 0, in order of first appearance. Unlike Abseil's
/// maps it keeps its memory when cleared, so that training steps do not allocate.
class DistinctIds {
 public:
  static constexpr uint32_t unnumbered = UINT32_MAX;

  /// Forgets all ids, and makes room for lists of `total` ids in all.
  void begin(size_t total);
  /// Writes each id's number to `numbers`, or `unnumbered` for the `skipped` id.
  void add(std::span<const uint64_t> ids, std::span<uint32_t> numbers,
           std::optional<uint64_t> skipped = std::nullopt);

  [[nodiscard]] std::span<const uint64_t> ids() const { return {ids_.data(), count_}; }

 private:
  std::vector<uint64_t> ids_;
  uint32_t count_ = 0;
  /// A hash table with open addressing. A bucket holds `base_` plus an id's number, and a value
  /// below `base_` means empty. So raising `base_` empties all buckets.
  std::vector<uint32_t> buckets_;
  uint32_t base_ = 1;
  size_t mask_ = 0;  // The number of buckets in use, minus one.
};

}  // namespace edl
