#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/base/shape.h"
#include "core/store/order.h"
#include "core/store/read_options.h"

namespace edl {

/// Chooses the records of each minibatch from `selection`, the data set's subset of a file's
/// records. With `shuffle`, each training pass (epoch) has its own order.
class MinibatchOrder {
 public:
  MinibatchOrder(Selection selection, const ReadOptions& read, bool shuffle)
      : selection_(std::move(selection)),
        minibatch_size_(read.minibatch_size),
        shuffles_(shuffle && read.use == ReadOptions::Use::train),
        key_(RandomKey(read.seed).with("shuffle")) {}

  [[nodiscard]] bool has(int64_t index) const {
    return index >= 0 && index < ceil_div(selection_.size(), minibatch_size_);
  }

  /// The minibatch's record numbers in the file, valid until the next call.
  std::span<const int64_t> records(int64_t pass, int64_t index) {
    EDL_ASSERT(has(index));
    const int64_t first = index * minibatch_size_;
    numbers_.resize(std::min(minibatch_size_, selection_.size() - first));
    if (shuffles_) {
      // Fills `numbers_` from this pass's permutation, starting at its position `first`.
      shuffled_numbers(selection_.size(), key_.with(pass), first, numbers_);
    } else {
      std::iota(numbers_.begin(), numbers_.end(), first);
    }
    if (selection_.held_out > 0) {  // Some of the file's records are held out for validation.
      for (int64_t& number : numbers_) number = selection_(number);
    }
    return numbers_;
  }

 private:
  Selection selection_;
  int64_t minibatch_size_;
  bool shuffles_;
  RandomKey key_;
  std::vector<int64_t> numbers_;
};

}  // namespace edl
