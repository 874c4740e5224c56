// What the graph builder knows of a type of layer.
#pragma once

#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "core/graph/layer_scope.h"

namespace edl {

inline constexpr int any_input_count = std::numeric_limits<int>::max();

struct LayerKind {
  std::string name;
  std::vector<Param> settings;
  /// Adds the layer's primitives. A layer that returns no value is left out of the graph, and its
  /// output is called absent. An OperandError is reported as the user's mistake.
  std::function<Var(const LayerScope&)> build;
  int least_inputs = 1;
  int most_inputs = 1;
  bool skips_absent_inputs = false;  // If false, one absent input leaves this layer out too.
  bool from_plugin = false;
};

}  // namespace edl
