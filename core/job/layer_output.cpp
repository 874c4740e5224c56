// Implements `--layer` for `edl predict` and `edl export`: makes a layer's values the output.
#include "core/job/layer_output.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/graph/layer_cut.h"

namespace edl {
namespace {

[[noreturn]] void refuse_layer(const Graph& graph, const std::string& name) {
  std::vector<std::string> names;
  for (const GraphLayer& layer : graph.layers) {
    if (layer.output_id >= 0) names.push_back(layer.name);  // Only layers with a single output.
  }
  // The hint cuts a long list short, so the likeliest layers, those near the output, come first.
  std::ranges::reverse(names);
  throw command_error(
      fmt::format("`--layer` names {}, which the model does not have", backticked(name)),
      suggestion(name, names));
}

/// Marks the features that the chosen layer does not depend on, so that they read as missing.
/// `reads` flags what the layer uses: each float of the model's numeric input, and each id input.
void mark_unread(const LayerReads& reads, Features::Spec& spec) {
  // An image must always be read, since a record without its image is rejected.
  if (!spec.image.shape.empty()) return;
  int64_t next_float = 0;
  int64_t next_id_field = 0;
  // Tells whether any of the `count` flags from `next` on is set, and moves `next` past them.
  const auto reads_any = [](const std::vector<bool>& is_read, int64_t& next, int64_t count) {
    const auto first = is_read.begin() + std::exchange(next, next + count);
    return std::find(first, first + count, true) != first + count;
  };
  for (Feature& input : spec.inputs) {
    input.is_unused_by_output =
        input.dense_width > 0 ? !reads_any(reads.numeric_floats, next_float, input.dense_width)
                              : !reads_any(reads.ids, next_id_field, input.id_field_count);
  }
  for (Feature& cross : spec.crosses) {  // A cross that is read needs the inputs it combines.
    cross.is_unused_by_output = !reads.ids[next_id_field++];
    for (const std::string& name : cross.crossed_inputs) {
      std::ranges::find(spec.inputs, name, &Feature::name)->is_unused_by_output &=
          cross.is_unused_by_output;
    }
  }
}

}  // namespace

void cut_plan_after_layer(const std::string& name, Plan& plan) {
  const Model whole = plan.model;
  const std::optional<int> layer = find_layer(whole.graph(), name);
  if (!layer) refuse_layer(whole.graph(), name);
  try {
    plan.model = whole.cut_after(name);
  } catch (const OperandError&) {
    throw command_error(fmt::format("the layer {} has no values for each record", backticked(name)),
                        "name a layer whose first axis is the records");
  }
  const Graph& cut = plan.model.graph();
  Features::Spec spec = plan.features.spec();
  mark_unread(layer_dependencies(cut, *layer), spec);
  plan.features = Features(std::move(spec));
  plan.features.set_only_target(
      {.name = name, .layer_width = cut.program.value(cut.predictions).type.dims[1].fixed()});
  plan.output.layer = name;
}

}  // namespace edl
