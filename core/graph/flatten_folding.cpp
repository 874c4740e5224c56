#include "core/graph/flatten_folding.h"

#include <algorithm>

namespace edl {
namespace {

/// The weights of the layers that read `source`. Empty unless all are dense with unshared weights.
std::vector<int> weights_of_dense_readers(const Graph& graph, int source) {
  std::vector<int> weights;
  for (const GraphNode& reader : graph.nodes) {
    if (std::ranges::count(reader.inputs, source) == 0) continue;
    if (reader.type != "dense") return {};
    const int weight = reader.tensors.front();
    const auto uses_it = [&](const GraphNode& node) {
      return std::ranges::count(node.tensors, weight) > 0;
    };
    if (std::ranges::count_if(graph.nodes, uses_it) > 1) return {};
    weights.push_back(weight);
  }
  return weights;
}

}  // namespace

void fold_flattens(Graph& graph) {
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    GraphNode& node = graph.nodes[index];
    if (node.type != "flatten" || !node.operation) continue;
    const Shape& image = graph.nodes[node.inputs.front()].shape;
    for (const int weight : weights_of_dense_readers(graph, index)) {
      TensorSpec& tensor = graph.layout.tensors[weight];
      tensor.stored_axes = {tensor.shape[0], image[2], image[0] * image[1]};
      tensor.memory_order = {2, 1, 0};
      node.operation = nullptr;
    }
  }
}

}  // namespace edl
