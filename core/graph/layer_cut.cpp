#include "core/graph/layer_cut.h"

#include <algorithm>

#include "core/ops/ops.h"
#include "core/schema/tower_name.h"

namespace edl {
namespace {

void note_bags(const Graph& graph, const GraphLayer& layer, LayerReads& reads) {
  for (const Bag& bag : layer.bags) {
    reads.ids[graph.table_uses[bag.table].fields[bag.field]] = true;
    reads.tables[bag.table] = true;
  }
}

/// `input` is `image`, `numeric`, or a tower's part of that.
void note_numbers(const Schema& schema, const std::string& input, LayerReads& reads) {
  for (size_t place = 0; place < reads.numbers.size(); ++place) {
    const std::vector<Tower>& towers = schema.dense.back().towers;
    if (input == "numeric" || (!towers.empty() && input == numeric_input_of(towers[place])))
      reads.numbers[place] = true;
  }
}

}  // namespace

std::optional<int> find_layer(const Graph& graph, const std::string& name) {
  const auto layer = std::ranges::find(graph.layers, name, &GraphLayer::name);
  if (layer == graph.layers.end() || layer->value < 0) return std::nullopt;
  const auto index = static_cast<int>(layer - graph.layers.begin());
  const GraphLayer& next = graph.layers[index + 1];  // There is one, as the loss has no value.
  return next.name == name + '.' + next.type && next.inputs == std::vector{index} ? index + 1
                                                                                  : index;
}

LayerReads reads_of(const Graph& graph, int layer) {
  const Schema& schema = graph.schema;
  const bool has_numbers = !schema.dense.empty() && schema.dense.back().name == "numeric";
  // An imported model's inputs mix the columns, so it reads all of them.
  const bool is_imported = !schema.input_parts.empty();
  LayerReads reads{
      .ids = std::vector<bool>(schema.ids.size(), is_imported),
      .numbers = std::vector<bool>(has_numbers ? schema.dense.back().shape[0] : 0, is_imported),
      .tables = std::vector<bool>(graph.layout.tables.size(), is_imported)};
  std::vector<bool> leads_there(layer + 1);
  leads_there[layer] = !is_imported;
  for (int index = layer; index >= 0; --index) {
    if (!leads_there[index]) continue;
    const GraphLayer& source = graph.layers[index];
    note_bags(graph, source, reads);
    if (source.type == "input") {
      note_numbers(schema, source.name, reads);
      continue;
    }
    for (const int input : source.inputs) leads_there[input] = true;
  }
  return reads;
}

Graph cut_after(Graph graph, int layer) {
  Program& program = graph.program;
  program.set_layer(layer);
  Var values = ops::cast(program.var(graph.layers[layer].value), ElementType::float32);
  if (const int mask = graph.layers[layer].mask; mask >= 0) {
    values = ops::where(ops::unsqueeze(program.var(mask), 2), values, ops::scalar_like(values, 0));
  }
  values = ops::reshape(values, batched({element_count(record_shape(values.dims()))}));
  graph.logits = graph.predictions = graph.losses = values.id;
  graph.task_losses.clear();
  return graph;
}

}  // namespace edl
