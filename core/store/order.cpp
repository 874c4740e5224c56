// Computes the shuffled order of records, and their split into training and validation, from record
// numbers and a random key.
#include "core/store/order.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/shape.h"
#include "core/base/text.h"
#include "core/store/record_list.h"

namespace edl {
namespace {

/// A Feistel network over very few bits reaches only some of the permutations.
constexpr unsigned min_permutation_bits = 6;

/// floor(a * b / c) without overflow.
int64_t scaled_down(int64_t a, int64_t b, int64_t c) {
  return static_cast<int64_t>(static_cast<__int128_t>(a) * b / c);
}

/// The Feistel round function: hashes one half of a number to `bits` bits.
uint64_t round_bits(uint64_t half, uint64_t key, unsigned bits) {
  return mix_bits(half + key) >> (64U - bits);
}

}  // namespace

Permutation::Permutation(int64_t size, RandomKey key) : size_(size) {
  const unsigned bits = std::max<unsigned>(min_permutation_bits, std::bit_width(size_ - 1));
  low_bits_ = bits / 2;
  high_bits_ = bits - low_bits_;
  for (size_t round = 0; round < round_keys_.size(); ++round) round_keys_[round] = key.bits(round);
}

// A Feistel network permutes a range whose size is a power of two. It is applied repeatedly until
// the number falls below `size_` (cycle walking).
int64_t Permutation::operator()(int64_t position) const {
  uint64_t number = position;
  for (;;) {
    uint64_t low = number & ((uint64_t{1} << low_bits_) - 1);
    uint64_t high = number >> low_bits_;
    for (size_t round = 0; round < round_keys_.size(); round += 2) {
      high ^= round_bits(low, round_keys_[round], high_bits_);
      low ^= round_bits(high, round_keys_[round + 1], low_bits_);
    }
    number = (high << low_bits_) | low;
    if (number < size_) return static_cast<int64_t>(number);
  }
}

// Fills `numbers` with a shuffle of [0, records), from position `first` on. A large data set is cut
// into blocks of consecutive records, the blocks are spread at random over windows that fit in
// memory, and each window is shuffled on its own.
void shuffled_numbers(int64_t records, RandomKey key, int64_t first, std::span<int64_t> numbers) {
  EDL_ASSERT(first >= 0 && first + std::ssize(numbers) <= records);
  if (records <= shuffle_window_records) {
    const Permutation shuffle(records, key);
    for (int64_t& number : numbers) number = shuffle(first++);
    return;
  }
  const int64_t window_size =
      round_up(ceil_div(records, ceil_div(records, shuffle_window_records)), shuffle_block_records);
  const int64_t whole_blocks = records / shuffle_block_records;
  const Permutation block_order(whole_blocks, key.with("blocks"));
  while (!numbers.empty()) {
    const int64_t start = first / window_size * window_size;
    const int64_t size = std::min(window_size, records - start);
    const Permutation shuffle(size, key.with(start));
    const int64_t count = std::min(std::ssize(numbers), start + size - first);
    for (int64_t& number : numbers.first(count)) {
      number = start + shuffle(first++ - start);
      const int64_t block = number / shuffle_block_records;
      if (block < whole_blocks) number += (block_order(block) - block) * shuffle_block_records;
    }
    numbers = numbers.subspan(count);
  }
}

// Returns the number, among all `total` records, of the `index`-th selected record. The selection
// is the `held_out` held-out records if `selects_held_out`, and else all the others.
// `split_list`, if set, lists the numbers of the training records and then of the held-out ones.
// Without it, one record is held out from each of `held_out` equal stretches of the records.
int64_t Selection::operator()(int64_t index) const {
  if (held_out == 0) return index;
  if (split_list)
    return listed_record(*split_list, selects_held_out ? total - held_out + index : index);
  // Stretch s starts at floor(s * total / held_out), and s records before it are held out.
  const int64_t stretch =
      selects_held_out
          ? index
          : static_cast<int64_t>(((static_cast<__int128_t>(index + 1) * held_out) - 1) / size());
  const int64_t start = scaled_down(stretch, total, held_out);
  const int64_t length = scaled_down(stretch + 1, total, held_out) - start;
  // `below(i, n)` is the key's i-th random number in [0, n).
  const int64_t chosen = start + static_cast<int64_t>(RandomKey(~seed).below(stretch, length));
  if (selects_held_out) return chosen;
  return index + stretch + (index + stretch >= chosen ? 1 : 0);
}

int64_t held_out_count(int64_t total, double fraction) {
  if (total < 2) {
    throw UserError({.code = "invalid_data",
                     .message = fmt::format("{} cannot be split into training and validation",
                                            counted(total, "record")),
                     .hint = "remove `data.validation_fraction`, or give more data",
                     .key = "data.validation_fraction"});
  }
  return std::clamp<int64_t>(std::llround(static_cast<double>(total) * fraction), 1, total - 1);
}

}  // namespace edl
