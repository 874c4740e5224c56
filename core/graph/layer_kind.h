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
  refuses,     // The layer would mistake the padding for items.
  keeps_mask,  // The layer treats each position alone, so its output keeps the padding mask.
  reads_mask,  // The layer reads the padding masks, and gives a mask to a sequence output.
};

struct LayerKind {
  std::string name;
  std::vector<Param> settings;  // Declares the options that a user may give such a layer.
  /// Adds the layer's operations to the graph, and returns its output. An empty Var leaves the
  /// layer out, and is an *absent* input to later layers. An OperandError that this throws is
  /// reported as the user's mistake.
  std::function<Var(const LayerScope&)> build;
  int least_inputs = 1;
  int most_inputs = 1;
  bool skips_absent_inputs = false;  // If false, one absent input leaves this layer out too.
  bool from_plugin = false;
  OnSequence on_sequence = OnSequence::refuses;
};

}  // namespace edl
