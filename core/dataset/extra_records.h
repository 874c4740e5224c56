#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/dataset/locator.h"
#include "core/features/features.h"
#include "core/store/record.h"

namespace edl {

/// Finds the records of the extra passes that `edl evaluate` scores after the data itself. A pass
/// is the records with one value of a column (`--by`), or a random sample, which may have one
/// column shuffled to measure that column's permutation importance (`--importance`).
class ExtraRecords {
 public:
  /// `locator` describes the data set and its extra passes. It and `features` must outlive this.
  ExtraRecords(const Locator& locator, const Features& features, int64_t minibatch_size)
      : locator_(locator), inputs_(features.spec().inputs), minibatch_size_(minibatch_size) {}

  /// Whether minibatch `index` belongs to an extra pass.
  [[nodiscard]] bool has(int64_t index) const {
    return !locator_.passes.empty() && index >= locator_.passes.front().first_minibatch();
  }

  /// Fills `records` for minibatch `index`, and returns each record's position in the data files.
  /// `data` is the data set's imported records, opened for reading. `records` and the positions are
  /// valid until the next call.
  std::span<const int64_t> find(const OpenRecords& data, int64_t index,
                                std::vector<RecordCursor>& records);

 private:
  void shuffle_column(const OpenRecords& data, const ExtraPass& pass,
                      std::vector<RecordCursor>& records);

  const Locator& locator_;
  const std::vector<Feature>& inputs_;
  int64_t minibatch_size_;
  /// The minibatch's records, as indices among those that the data set selects from its files.
  std::vector<int64_t> selection_indices_;
  std::vector<int64_t> positions_;  // The positions that `find` returns.
  RecordBytes spliced_;             // Copies of the records, with one column from other records.
};

}  // namespace edl
