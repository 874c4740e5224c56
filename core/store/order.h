// The shuffled order of records, and their split into training and validation. Both are computed
// from record numbers and a random key, with no table in memory. Changing what these functions
// return changes the data that a training run sees when it resumes from an older checkpoint.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>

#include "core/base/random.h"

namespace edl {

class Store;

/// A keyed bijection of [0, size): a Feistel network on a number's low and high bits.
class Permutation {
 public:
  Permutation(int64_t size, RandomKey key);

  [[nodiscard]] int64_t operator()(int64_t position) const;

 private:
  uint64_t size_;
  unsigned low_bits_;
  unsigned high_bits_;
  std::array<uint64_t, 6> round_keys_{};
};

/// Up to this many records are shuffled as a whole. More are cut into blocks, which are spread at
/// random over windows of at most this size, and each window's records are shuffled. Only one
/// window at a time needs to fit in memory, and the disk is read a block at a time.
inline constexpr int64_t shuffle_window_records = 1 << 21;
inline constexpr int64_t shuffle_block_records = 512;

/// Fills `numbers` with a slice of a shuffle of [0, records), starting at position `first`.
void shuffled_numbers(int64_t records, RandomKey key, int64_t first, std::span<int64_t> numbers);

/// The records of a file that one data set takes. To hold out `held_out` records, the file is cut
/// into that many equal ranges and one record is drawn from each, so even a sorted file is sampled
/// fairly.
struct Selection {
  int64_t total = 0;
  int64_t held_out = 0;
  bool selects_held_out = false;  // Whether the held-out records are selected, or all the others.
  uint64_t seed = 0;
  /// Set when the split is by `data.validation_time` or `data.validation_group`: a cached list of
  /// the numbers of the training records, and then those of the held-out records.
  std::shared_ptr<const Store> split_list;

  [[nodiscard]] int64_t size() const { return selects_held_out ? held_out : total - held_out; }
  /// The number in the file of the selection's `index`-th record. It rises with `index`.
  [[nodiscard]] int64_t operator()(int64_t index) const;
};

/// How many of `total` records a validation `fraction` holds out. Throws when there are too few.
int64_t held_out_count(int64_t total, double fraction);

}  // namespace edl
