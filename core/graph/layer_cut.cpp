// Cuts a model's graph after one layer, so that this layer's values become the outputs, and finds
// the inputs and embedding tables that the layer depends on. A layer's `output_id` and `mask` are
// the ids of its output and of its padding mask in the graph's program, or -1.
#include "core/graph/layer_cut.h"

#include <algorithm>

#include "core/ops/ops.h"
#include "core/schema/tower_name.h"

namespace edl {
namespace {

/// A bag is an embedding lookup, which reads one id field from one table.
void mark_bag_reads(const Graph& graph, const GraphLayer& layer, LayerReads& reads) {
  for (const Bag& bag : layer.bags) {
    reads.ids[graph.table_uses[bag.table].fields[bag.field]] = true;
    reads.tables[bag.table] = true;
  }
}

/// Marks the numeric features that the model input `input` holds. The input is `image`, `numeric`,
/// or the part of `numeric` that feeds one tower of a two-tower retrieval model.
void mark_numeric_reads(const Schema& schema, const std::string& input, LayerReads& reads) {
  for (size_t i = 0; i < reads.numeric_floats.size(); ++i) {
    // `schema.dense` lists the float inputs, with `numeric` last. For retrieval, `towers` has the
    // tower of each of its floats.
    const std::vector<Tower>& towers = schema.dense.back().towers;
    if (input == "numeric" || (!towers.empty() && input == numeric_input_of(towers[i])))
      reads.numeric_floats[i] = true;
  }
}

}  // namespace

std::optional<int> find_layer(const Graph& graph, const std::string& name) {
  const auto layer = std::ranges::find(graph.layers, name, &GraphLayer::name);
  if (layer == graph.layers.end() || layer->output_id < 0) return std::nullopt;
  const auto index = static_cast<int>(layer - graph.layers.begin());
  // A next layer exists, since the last layer is the loss, which has no `output_id`. If the next
  // layer is this layer's activation, it is returned instead, because that is what other layers
  // read.
  const GraphLayer& next = graph.layers[index + 1];
  return next.name == name + '.' + next.type && next.inputs == std::vector{index} ? index + 1
                                                                                  : index;
}

LayerReads layer_dependencies(const Graph& graph, int layer) {
  const Schema& schema = graph.schema;
  const bool has_numbers = !schema.dense.empty() && schema.dense.back().name == "numeric";
  // An imported ONNX model's inputs mix the columns, so every layer counts as reading all columns.
  const bool is_imported = !schema.onnx_input_parts.empty();
  LayerReads reads{.ids = std::vector<bool>(schema.ids.size(), is_imported),
                   .numeric_floats = std::vector<bool>(
                       has_numbers ? schema.dense.back().shape[0] : 0, is_imported),
                   .tables = std::vector<bool>(graph.layout.tables.size(), is_imported)};
  std::vector<bool> feeds_layer(layer + 1);
  feeds_layer[layer] = !is_imported;
  for (int index = layer; index >= 0; --index) {
    if (!feeds_layer[index]) continue;
    const GraphLayer& source = graph.layers[index];
    mark_bag_reads(graph, source, reads);
    if (source.type == "input") {
      mark_numeric_reads(schema, source.name, reads);
      continue;
    }
    for (const int input : source.inputs) feeds_layer[input] = true;
  }
  return reads;
}

Graph cut_after(Graph graph, int layer) {
  Program& program = graph.program;
  program.set_layer(layer);
  Var values = ops::cast(program.var(graph.layers[layer].output_id), ElementType::float32);
  if (const int mask = graph.layers[layer].mask; mask >= 0) {
    values = ops::where(ops::unsqueeze(program.var(mask), 2), values, ops::scalar_like(values, 0));
  }
  values = ops::reshape(values, with_batch_axis({element_count(record_shape(values.dims()))}));
  // The cut graph has no softmax and no loss, so all of its outputs are the layer's values.
  graph.logits = graph.predictions = graph.losses = values.id;
  graph.task_losses.clear();
  return graph;
}

}  // namespace edl
