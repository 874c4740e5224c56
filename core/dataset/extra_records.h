#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/dataset/locator.h"
#include "core/features/features.h"
#include "core/store/record.h"

namespace edl {

/// Finds the records of the minibatches that `edl evaluate` scores after the data itself: the
/// records of each value of a column, and samples with one column shuffled.
class ExtraRecords {
 public:
  /// `locator` and `features` must outlive this object.
  ExtraRecords(const Locator& locator, const Features& features, int64_t minibatch_size)
      : locator_(locator), inputs_(features.parts().inputs), minibatch_size_(minibatch_size) {}

  [[nodiscard]] bool has(int64_t index) const {
    return !locator_.passes.empty() && index >= locator_.passes.front().first_minibatch();
  }

  /// Fills `records` for minibatch `index`, and returns their numbers in the files. Both are valid
  /// until the next call.
  std::span<const int64_t> find(const OpenRecords& data, int64_t index,
                                std::vector<RecordCursor>& records);

 private:
  void shuffle_column(const OpenRecords& data, const ExtraPass& pass,
                      std::vector<RecordCursor>& records);

  const Locator& locator_;
  const std::vector<Feature>& inputs_;
  int64_t minibatch_size_;
  std::vector<int64_t> indices_;  // The minibatch's records, as indices into `data.selection`.
  std::vector<int64_t> numbers_;
  RecordBytes spliced_;  // Copies of the records, with one column taken from other records.
};

}  // namespace edl
