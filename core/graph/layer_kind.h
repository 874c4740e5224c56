// What the graph builder knows of a type of layer.
#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "core/graph/node_setup.h"
#include "core/graph/operation.h"

namespace edl {

using OperationPtr = std::shared_ptr<const Operation>;

inline constexpr int any_input_count = std::numeric_limits<int>::max();

struct LayerKind {
  std::string name;
  std::vector<Param> settings;
  /// Returns null for a layer that only changes the shape. A layer that has no inputs and sets no
  /// output is left out of the graph (see `Value::absent`).
  std::function<OperationPtr(NodeSetup&)> make;
  int least_inputs = 1;
  int most_inputs = 1;
  bool skips_absent_inputs = false;
  bool from_plugin = false;
};

}  // namespace edl
