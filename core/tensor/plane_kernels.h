// Elementwise loops over a plane: a 2-D slice of the result (`views[0]`) and of each operand.
// `Lanes` is a SIMD vector of floats.
#pragma once

#include <utility>

#include "core/tensor/lanes.h"
#include "core/tensor/planes.h"

namespace edl {

/// Sets each result to `formula(operands...)`, one element at a time and for any strides.
template <auto formula, typename Result, typename... Operands>
[[gnu::noinline]] void map_elements(const Plane& callers_plane) {
  const Plane plane = callers_plane;  // A copy, whose strides no store of an integer can alias.
  [&]<size_t... k>(std::index_sequence<k...>) {
    for (int64_t row = 0; row < plane.rows; ++row) {
      for (int64_t i = 0; i < plane.columns; ++i) {
        plane.views[0].row<Result>(row)[i * plane.views[0].column_stride] =
            formula(plane.views[k + 1].template row<Operands>(
                row)[i * plane.views[k + 1].column_stride]...);
      }
    }
  }(std::index_sequence_for<Operands...>());
}

/// Reads a plane of floats whose columns have the stride 0 if `broadcast`, and otherwise 1.
template <bool broadcast>
struct LaneReader {
  const float* first_row;
  int64_t row_stride;

  template <typename Value>
  [[nodiscard]] Value at(int64_t row_index, int64_t column) const {
    const float* first = first_row + (row_index * row_stride);
    return broadcast ? in_every_lane<Value>(*first) : load_as<Value>(first + column);
  }
};

/// The body of `map_lanes`, below. Each level of recursion adds the reader of one operand.
template <auto formula, typename... Operands, typename... Readers>
[[gnu::always_inline]] inline void map_with_readers(const Plane& plane, Readers... readers) {
  if constexpr (sizeof...(Readers) == sizeof...(Operands)) {
    const PlaneView result = plane.views[0];
    const int64_t columns = plane.columns;
    for (int64_t row = 0, rows = plane.rows; row < rows; ++row) {
      auto* to = result.row<float>(row);
      // `Value` is `Lanes`, and then `float` for the columns that are left over.
      in_lanes(columns, [&]<typename Value>(int64_t i) {
        store_at<Value>(to + i, formula(readers.template at<Value>(row, i)...));
      });
    }
  } else {
    const PlaneView& view = plane.views[sizeof...(Readers) + 1];
    const auto* first = view.row<float>(0);
    if (view.column_stride == 1) {
      map_with_readers<formula, Operands...>(plane, readers...,
                                             LaneReader<false>{first, view.row_stride});
    } else if (view.column_stride == 0) {
      map_with_readers<formula, Operands...>(plane, readers...,
                                             LaneReader<true>{first, view.row_stride});
    } else {
      map_elements<formula, float, Operands...>(plane);
    }
  }
}

/// Like `map_elements` for floats, and vectorised where the strides allow. `formula` takes floats
/// or `Lanes`.
template <auto formula, typename... Operands>
void map_lanes(const Plane& plane) {
  if (plane.views[0].column_stride == 1) {
    map_with_readers<formula, Operands...>(plane);
  } else {
    map_elements<formula, float, Operands...>(plane);
  }
}

}  // namespace edl
