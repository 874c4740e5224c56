#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/schema/life_cycle.h"
#include "core/table/row_store.h"

namespace edl {

/// One step's gradient of one embedding table.
struct TableGradient {
  FoundRows found;                        // The step's ids, with their row numbers in the table.
  std::span<const float> values;          // [ids, dim]
  std::span<const uint32_t> occurrences;  // Per id. Empty unless the table's `min_count` is over 1.
};

/// Counts the occurrences of ids that have no row in an embedding table. Such an id waits,
/// untrained, until it has occurred `min_count` times, and then gets a row.
class Admission {
 public:
  /// `life_cycle` gives `min_count`, and the number of steps after which an unused id expires.
  Admission(LifeCycle life_cycle, int64_t dim);

  /// The waiting ids. Each is stored with its count and the model version that last raised it.
  [[nodiscard]] const RowStore& waiting() const { return waiting_; }
  [[nodiscard]] RowStore& waiting() { return waiting_; }

  /// Adds the step's occurrences to the counts. Returns the gradient without the ids that must
  /// still wait. The result is valid until the next call. `before_change` is called with the rows
  /// of `waiting()` that are about to change.
  TableGradient admit(const TableGradient& gradient, int64_t version,
                      const BeforeChange& before_change);

 private:
  /// Ids with their row numbers and some floats each. The memory is kept from step to step.
  struct IdRows {
    std::vector<uint64_t> ids;
    std::vector<int64_t> rows;
    std::vector<float> values;

    void clear();
    void add(uint64_t id, int64_t row, std::span<const float> floats);
  };

  void find_waiting(const FoundRows& found);

  int64_t min_count_;
  size_t dim_;
  RowStore waiting_;

  IdRows rowless_;        // The step's ids that have no row, as found in `waiting_`.
  IdRows still_waiting_;  // The rowless ids that stay below `min_count_`, with new counts.
  IdRows trained_;        // The step's other ids, as found in the table, with their gradients.
  std::vector<int64_t> changed_rows_;
};

}  // namespace edl
