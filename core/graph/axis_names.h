// Follows the data's columns through a model's graph, to learn which weights belong to which
// column. Each index along an axis gets a "name": a hash of what it stands for. A column gives the
// same names in any graph, whatever the other columns, so a warm start can match weights by name.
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
  /// Whether the value at this index comes from embedding rows that are initialised to 0. A warm
  /// start must not zero the new weights that multiply it, or neither would get a gradient.
  bool starts_at_zero = false;

  bool operator==(const IndexName&) const = default;
};

using AxisNames = std::vector<IndexName>;

/// The names of the model's numeric input, which the caller derives from the data's columns.
struct NumericInputNames {
  AxisNames per_float;          // One per float of the numeric input.
  AxisNames per_binned_column;  // One per numeric column, if the model cuts those into bins.
};

struct TensorAxis {
  AxisNames names;
  bool is_summed = false;  // Whether the layer adds up its input along this axis.
};

struct GraphNames {
  /// The axes of each weight tensor, by the tensor's name.
  /// An axis without names does not depend on the columns.
  std::map<std::string, std::vector<TensorAxis>> tensors;
  /// A layer is opaque if the columns cannot be followed through it. Maps (an opaque layer, one of
  /// its input layers) to a hash of the input's names. A warm start is refused if a hash changes.
  std::map<std::pair<std::string, std::string>, uint64_t> opaque_inputs;
};

GraphNames name_axes(const Graph& graph, const NumericInputNames& numbers);

}  // namespace edl
