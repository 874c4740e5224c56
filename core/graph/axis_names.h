// Follows the data's columns through a graph, to learn which weights belong to which column. The
// same column gives the same names in any graph, whichever other columns lie beside it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "core/graph/graph.h"

namespace edl {

/// What one index along an axis stands for.
struct IndexName {
  uint64_t hash = 0;
  /// Whether the value there comes from embedding rows that start as 0.
  bool starts_at_zero = false;

  bool operator==(const IndexName&) const = default;
};

using AxisNames = std::vector<IndexName>;

struct NumberNames {
  AxisNames places;  // One per float of the numeric input.
  AxisNames bins;    // One per entry of the numeric input's `DenseField::bins`.
};

struct TensorAxis {
  AxisNames names;
  bool is_summed = false;  // Whether the layer adds up its input along this axis.
};

struct GraphNames {
  /// By the tensor's name. An axis without names does not depend on the columns.
  std::map<std::string, std::vector<TensorAxis>> tensors;
  /// For each layer through which the columns cannot be followed, and each layer that it reads: a
  /// hash of that input's names.
  std::map<std::pair<std::string, std::string>, uint64_t> opaque_inputs;
};

GraphNames name_axes(const Graph& graph, const NumberNames& numbers);

}  // namespace edl
