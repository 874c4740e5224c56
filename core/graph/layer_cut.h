// The part of a graph that leads to one of its layers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/graph/graph.h"

namespace edl {

/// The index of the layer `name`. If the layer has an activation, returns the activation's index,
/// since other layers read the activated value.
std::optional<int> find_layer(const Graph& graph, const std::string& name);

/// The inputs and embedding tables that a layer's value depends on.
struct LayerReads {
  std::vector<bool> ids;             // One for each id input of the model.
  std::vector<bool> numeric_floats;  // One for each float of the model's numeric input.
  std::vector<bool> tables;          // One for each embedding table.
};

LayerReads layer_dependencies(const Graph& graph, int layer);

/// A graph whose logits and predictions are the layer's values, as one vector per record, with
/// zeros in a sequence's padding. It has no loss. Throws an OperandError if the layer's values
/// cannot be reshaped to one vector per record.
Graph cut_after(Graph graph, int layer);

}  // namespace edl
