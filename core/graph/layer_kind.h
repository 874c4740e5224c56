// What the graph builder knows of a type of layer.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "core/graph/layer_scope.h"

namespace edl {

inline constexpr int any_input_count = std::numeric_limits<int>::max();

/// What a type of layer does with an input that is a padded sequence.
enum class OnSequence : uint8_t {
  refuses,     // It would mistake the padding for items.
  keeps_mask,  // It treats each place alone, so its output is a sequence too.
  reads_mask,  // It looks at the masks, and gives its output one if that is a sequence.
};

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
  OnSequence on_sequence = OnSequence::refuses;
};

}  // namespace edl
