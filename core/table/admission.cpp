// Gives an id a row in an embedding table only once it has occurred `min_count` times. Until then
// the id is "waiting": its gradient is dropped, and `waiting_` holds its count as one float.
// `slabs()` is the memory of its rows, each stamped with the step that last changed it.
// `before_change` is told of the rows that are about to change, so that snapshots can copy them.
#include "core/table/admission.h"

#include "core/base/error.h"

namespace edl {

void Admission::IdRows::clear() {
  ids.clear();
  rows.clear();
  values.clear();
}

void Admission::IdRows::add(uint64_t id, int64_t row, std::span<const float> floats) {
  ids.push_back(id);
  rows.push_back(row);
  values.insert(values.end(), floats.begin(), floats.end());
}

Admission::Admission(LifeCycle life_cycle, int64_t dim)
    : min_count_(life_cycle.min_count),
      dim_(dim),
      waiting_({.dim = 1}, life_cycle.expire_after_steps) {}

// `found` is the result of looking ids up in the embedding table. Fills `rowless_` with the ids
// that the table lacks, and their row numbers in `waiting_`.
void Admission::find_waiting(const FoundRows& found) {
  rowless_.clear();
  for (size_t i = 0; i < found.ids.size(); ++i) {
    if (found.rows[i] == RowIndex::absent) rowless_.add(found.ids[i], RowIndex::absent, {});
  }
  waiting_.find(rowless_.ids, rowless_.rows);
}

// Returns the gradient of the ids that have a row or now earn one. `version` is the training step.
TableGradient Admission::admit(const TableGradient& gradient, int64_t version,
                               const BeforeChange& before_change) {
  const auto& [ids, rows] = gradient.found;
  EDL_ASSERT(gradient.occurrences.size() == ids.size());
  find_waiting(gradient.found);
  still_waiting_.clear();
  trained_.clear();
  std::vector<int64_t> admitted;  // Row numbers in `waiting_`.
  for (size_t i = 0, next_rowless = 0; i < ids.size(); ++i) {
    if (rows[i] == RowIndex::absent) {
      const int64_t waiting_row = rowless_.rows[next_rowless++];
      const bool has_waited = waiting_row != RowIndex::absent;
      const double count = (has_waited ? double{*waiting_.slabs().values(waiting_row)} : 0) +
                           gradient.occurrences[i];
      if (count < static_cast<double>(min_count_)) {
        still_waiting_.add(ids[i], waiting_row, {{static_cast<float>(count)}});
        continue;
      }
      if (has_waited) admitted.push_back(waiting_row);
    }
    trained_.add(ids[i], rows[i], gradient.values.subspan(i * dim_, dim_));
  }

  waiting_.find_or_add({still_waiting_.ids, still_waiting_.rows}, changed_rows_, before_change,
                       [](size_t /*index*/, float* /*count*/) {});
  for (size_t i = 0; i < changed_rows_.size(); ++i) {
    *waiting_.slabs().values(changed_rows_[i]) = still_waiting_.values[i];
    waiting_.slabs().version(changed_rows_[i]) = version;
  }
  waiting_.remove(admitted, before_change);
  waiting_.expire(version, before_change);
  return {.found = {trained_.ids, trained_.rows}, .values = trained_.values};
}

}  // namespace edl
