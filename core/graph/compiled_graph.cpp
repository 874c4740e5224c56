// Compiles a model's graph into programs with memory plans: for the embedding ids that the model
// computes, for inference, and for training. A program's roots are its outputs, and a feed says
// what one of its inputs is given. A `value` of type int is the id of a tensor in the program.
#include "core/graph/compiled_graph.h"

#include "core/graph/gradients.h"
#include "core/graph/passes.h"
#include "core/graph/training_rewrites.h"
#include "core/ops/ops.h"

namespace edl {
namespace {

/// If one minibatch needs more memory than this, the backward pass recomputes cheap activations.
/// That takes a little time, and saves about a fifth of the memory.
constexpr int64_t most_bytes_without_recomputing = int64_t{512} << 20U;

MemoryPlan plan_forward(const Graph& graph, const std::vector<int>& values, int64_t max_records) {
  Program program = graph.program;
  choose_mode(program, /*training=*/false);
  fuse(program, values);
  std::vector<Root> roots;
  roots.reserve(values.size());
  for (const int value : values) roots.push_back({value});
  return plan_memory(program, roots, max_records);
}

/// Sets the entry in `by_tensor` of each running statistic, such as batch norm's mean, to the
/// minibatch value that it moves towards. A statistic that no layer measures keeps its value.
void add_statistics(const Graph& graph, Program& program, Vars& by_tensor) {
  std::vector<Vars> measurements(by_tensor.size());
  for (const Statistic& statistic : graph.statistics) {
    measurements[statistic.tensor].push_back(program.var(statistic.value));
  }
  for (const Feed& feed : graph.feeds) {
    if (feed.kind != Feed::Kind::weight_tensor) continue;
    const TensorSpec& tensor = graph.layout.tensors[feed.index];
    if (!tensor.momentum || tensor.frozen) continue;  // Only running statistics have a momentum.
    const Vars& values = measurements[feed.index];
    Var sum = values.empty() ? program.var(feed.value) : values[0];
    for (size_t i = 1; i < values.size(); ++i) sum = sum + values[i];
    by_tensor[feed.index] = values.size() > 1 ? sum / static_cast<double>(values.size()) : sum;
  }
}

}  // namespace

MemoryPlan plan_ids(const Graph& graph, int64_t max_records) {
  return plan_forward(graph, graph.computed_ids, max_records);
}

MemoryPlan plan_inference(const Graph& graph, int64_t max_records) {
  std::vector<int> values = {graph.logits, graph.predictions, graph.losses};
  values.insert(values.end(), graph.task_losses.begin(), graph.task_losses.end());
  return plan_forward(graph, values, max_records);
}

TrainingPlan plan_training(const Graph& graph, int64_t max_records, bool bfloat16) {
  TrainingProgram training{graph.program};
  Program& program = training.program;
  choose_mode(program, /*training=*/true);
  Vars by_tensor(graph.layout.tensors.size());  // Each one's gradient, or minibatch statistic.
  add_statistics(graph, program, by_tensor);
  std::vector<int> kept = {graph.losses};
  for (const Var statistic : by_tensor) {
    if (statistic) kept.push_back(statistic.id);
  }
  fuse(program, kept);

  Vars parameters;
  std::vector<int> tensors;
  for (const Feed& feed : graph.feeds) {
    if (feed.kind != Feed::Kind::weight_tensor) continue;
    const TensorSpec& tensor = graph.layout.tensors[feed.index];
    const bool is_running_statistic = tensor.momentum.has_value();
    if (is_running_statistic || tensor.frozen) continue;
    parameters.push_back(program.var(feed.value));
    tensors.push_back(feed.index);
  }
  const Var shares = program.input({.dims = {batch_size}});  // Each record's share of the loss.
  // The nodes so far are the forward pass.
  training.forward_nodes = static_cast<int>(program.nodes().size());
  const Vars gradients = add_gradients(program.var(graph.losses), shares, parameters);
  for (size_t i = 0; i < tensors.size(); ++i) by_tensor[tensors[i]] = gradients[i];

  TrainingPlan plan;
  training.roots = {{graph.losses}};
  for (const Var value : by_tensor) {
    plan.root_of_tensor.push_back(value ? training.roots.size() : 0);  // 0 means no gradient.
    // A root with a destination is written to the caller's memory.
    if (value) training.roots.push_back({value.id, /*has_destination=*/true});
  }
  const auto plan_for = [&](TrainingProgram chosen) {
    if (bfloat16) chosen = with_bfloat16_factors(chosen);  // The factors of matrix products.
    plan.memory = plan_memory(chosen.program, chosen.roots, max_records);
    plan.forward_nodes = chosen.forward_nodes;
  };
  plan_for(training);
  if (plan.memory.arena_bytes > most_bytes_without_recomputing)
    plan_for(with_recomputation(training));
  return plan;
}

int64_t arena_bytes(const Graph& graph, const NetworkOptions& options) {
  return options.training
             ? plan_training(graph, options.max_records, options.bfloat16).memory.arena_bytes
             : plan_inference(graph, options.max_records).arena_bytes;
}

}  // namespace edl
