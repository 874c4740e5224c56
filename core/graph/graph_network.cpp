// Runs a model's graph as three compiled programs: one computes embedding ids, one infers and one
// trains. In this file a step is one operation of a program, and a root is one of its outputs.
// `weights.dense` holds the weight tensors, and `weights.rows` the minibatch's embedding rows.
// `gradients` has the same two parts.
#include "core/graph/graph_network.h"

#include <algorithm>
#include <numeric>

#include "core/graph/compiled_graph.h"
#include "core/graph/data_feeds.h"
#include "core/ops/lookup.h"
#include "core/schema/label_weight.h"
#include "core/tensor/elementwise.h"
#include "core/tensor/parallel.h"

namespace edl {
namespace {

class GraphNetwork final : public Network {
 public:
  GraphNetwork(std::shared_ptr<const Graph> graph, const NetworkOptions& options)
      : graph_(std::move(graph)),
        options_(options),
        feeds_(*graph_),
        lookup_(graph_->layout.tables, graph_->table_uses),
        id_program_(plan_ids(*graph_, options.max_records)),
        inference_(plan_inference(*graph_, options.max_records)) {
    int64_t bytes = std::max(id_program_.plan().arena_bytes, inference_.plan().arena_bytes);
    if (options.training) {
      TrainingPlan plan = plan_training(*graph_, options.max_records, options.bfloat16);
      bytes = std::max(bytes, plan.memory.arena_bytes);
      training_.emplace(std::move(plan.memory));
      root_of_tensor_ = std::move(plan.root_of_tensor);
      forward_nodes_ = plan.forward_nodes;
    }
    arena_ = allocate_floats((bytes / static_cast<int64_t>(sizeof(float))) + 1);
    id_program_.bind_arena(arena_.data());
    inference_.bind_arena(arena_.data());
    if (training_) training_->bind_arena(arena_.data());
    for (const GraphLayer& layer : graph_->layers) times_.push_back({layer.name});
    loss_shares_.reserve(options.max_records);
  }

  const TableIds& collect_ids(const Minibatch& minibatch) override {
    // Most ids come in the minibatch. `computed_ids` are those that the model derives itself.
    if (graph_->computed_ids.empty()) return lookup_.gather(minibatch, {});
    const ComputeScope scope(options_.threads);
    feeds_.bind_data(minibatch, id_program_);
    id_program_.run(context_of(minibatch));
    return lookup_.gather(minibatch, feeds_.take_computed_ids(id_program_));
  }

  double train(const Minibatch& minibatch, RandomKey key, const WeightsView& weights,
               const GradientsView& gradients) override {
    const Schema& schema = graph_->schema;
    // In place of labels, a retrieval model is given each item's log frequency in the training set.
    const std::vector<float>& truths =
        schema.is_retrieval() ? minibatch.item_log_shares : minibatch.labels;
    EDL_ASSERT(training_ && std::ssize(truths) == std::ssize(schema.targets) * minibatch.records);
    EDL_ASSERT(gradients.dense.size() == weights.dense.size());
    EDL_ASSERT(gradients.rows.size() == weights.rows.size());
    const ComputeScope scope(options_.threads);
    Executable& executable = *training_;
    RunContext context = start_run(executable, minibatch, weights);
    context.training = true;
    context.random_key = key;
    context.row_gradients = gradients.rows;
    bind_gradients(minibatch, gradients.dense);

    const size_t steps = executable.plan().steps.size();
    size_t pending_tensors = root_of_tensor_.size();
    fill_zeros(gradients.rows);
    for (size_t step = 0; step < steps;) {
      step = run_layer(executable, step, steps, context);
      finish_gradients(step, pending_tensors, gradients);
    }
    finish_gradients(steps, pending_tensors, gradients);
    lookup_.clear_frozen(gradients.rows);
    return mean_loss(minibatch, executable.result(0).floats());  // Output 0: each record's loss.
  }

  Inference infer(const Minibatch& minibatch, const WeightsView& weights) override {
    const ComputeScope scope(options_.threads);
    const RunContext context = start_run(inference_, minibatch, weights);
    // Roots (outputs): logits, predictions, losses, and then each task's losses.
    const MemoryPlan& plan = inference_.plan();
    const bool has_labels = !minibatch.labels.empty();
    const size_t steps =
        has_labels ? plan.steps.size()
                   : std::max(plan.roots[0].final_after_steps, plan.roots[1].final_after_steps);
    for (size_t step = 0; step < steps;) step = run_layer(inference_, step, steps, context);
    task_losses_.resize(has_labels ? graph_->task_losses.size() : 0);
    for (size_t i = 0; i < task_losses_.size(); ++i) {
      task_losses_[i] = mean_task_loss(minibatch, i, inference_.result(3 + i).floats());
    }
    return {.outputs = inference_.result(1).floats(),
            .logits = inference_.result(0).floats(),
            .loss = has_labels ? mean_loss(minibatch, inference_.result(2).floats()) : 0,
            .task_losses = task_losses_};
  }

  void set_threads(int threads) override { options_.threads = threads; }

  std::vector<LayerTime> take_layer_times() override {
    std::vector<LayerTime> taken;
    for (LayerTime& time : times_) {
      if (has_steps(static_cast<int>(&time - times_.data()))) taken.push_back(time);
      time.forward_seconds = time.backward_seconds = 0;
    }
    return taken;
  }

 private:
  [[nodiscard]] bool has_steps(int layer) const {
    const std::vector<PlannedStep>& steps = (training_ ? *training_ : inference_).plan().steps;
    return std::ranges::find(steps, layer, &PlannedStep::layer) != steps.end();
  }

  [[nodiscard]] bool is_backward(const PlannedStep& step) const {
    return step.node >= forward_nodes_;
  }

  RunContext context_of(const Minibatch& minibatch) {
    EDL_ASSERT(minibatch.records > 0 && minibatch.records <= options_.max_records);
    return {.records = minibatch.records,
            .max_records = options_.max_records,
            .scratch = &scratch_,
            .lookup = &lookup_};
  }

  RunContext start_run(Executable& executable, const Minibatch& minibatch,
                       const WeightsView& weights) {
    EDL_ASSERT(std::ssize(weights.rows) == lookup_.row_floats());
    RunContext context = context_of(minibatch);
    context.rows = weights.rows;
    lookup_.attach(minibatch);
    feeds_.bind_data(minibatch, executable);
    feeds_.bind_weights(weights.dense, executable);
    executable.start(minibatch.records);  // Sizes its tensors for this many records.
    return context;
  }

  /// Runs the steps from `first` on that belong to one layer's forward or backward pass. Returns
  /// the next step.
  size_t run_layer(Executable& executable, size_t first, size_t end, const RunContext& context) {
    const std::vector<PlannedStep>& steps = executable.plan().steps;
    const auto pass_of = [&](size_t step) {
      return std::pair(steps[step].layer, context.training && is_backward(steps[step]));
    };
    const double start = options_.clock == nullptr ? 0 : options_.clock();
    size_t step = first;
    for (; step < end && pass_of(step) == pass_of(first); ++step)
      executable.run_step(step, context);
    if (options_.clock != nullptr) {
      const auto [layer, backward] = pass_of(first);
      LayerTime& time = times_[layer];
      (backward ? time.backward_seconds : time.forward_seconds) += options_.clock() - start;
    }
    return step;
  }

  /// `minibatch.weights` has a weight per record, or is empty if all are 1.
  static double total_weight(const Minibatch& minibatch) {
    if (minibatch.weights.empty()) return static_cast<double>(minibatch.records);
    return std::accumulate(minibatch.weights.begin(), minibatch.weights.end(), 0.0);
  }

  static double share_of(const Minibatch& minibatch, int64_t record, double total) {
    if (minibatch.weights.empty()) return 1 / total;
    return total > 0 ? minibatch.weights[record] / total : 0;
  }

  static double mean_loss(const Minibatch& minibatch, ConstFloats losses) {
    const double total = total_weight(minibatch);
    double mean = 0;
    for (int64_t i = 0; i < minibatch.records; ++i)
      mean += share_of(minibatch, i, total) * losses[i];
    return mean;
  }

  /// `losses` have already been multiplied by `label_weight`, which is the weight of the label's
  /// class, or 0 for a missing label.
  [[nodiscard]] double mean_task_loss(const Minibatch& minibatch, size_t target,
                                      ConstFloats losses) const {
    const std::span<const float> labels = minibatch.labels_of(target);
    double sum = 0;
    double total = 0;
    for (int64_t i = 0; i < minibatch.records; ++i) {
      const double weight = minibatch.weights.empty() ? 1 : minibatch.weights[i];
      sum += weight * losses[i];
      total += weight * label_weight(graph_->schema.targets[target], labels[i]);
    }
    return total > 0 ? sum / total : 0;
  }

  void bind_gradients(const Minibatch& minibatch, Floats dense) {
    const double total = total_weight(minibatch);
    loss_shares_.resize(minibatch.records);
    for (int64_t i = 0; i < minibatch.records; ++i) {
      loss_shares_[i] = static_cast<float>(share_of(minibatch, i, total));
    }
    // The inputs before this one are the graph's `feeds`: its data and weights.
    training_->bind_input(static_cast<int>(graph_->feeds.size()), loss_shares_.data());
    for (size_t index = 0; index < root_of_tensor_.size(); ++index) {
      if (root_of_tensor_[index] == 0) continue;
      training_->bind_destination(root_of_tensor_[index],
                                  dense.data() + graph_->layout.tensors[index].offset);
    }
  }

  /// Going from the last tensor backwards, zeroes the padding of each gradient that is final once
  /// `steps` steps have run, and calls `gradients.ready` with the lowest such tensor's offset.
  /// `pending_tensors` counts the leading tensors that are not finished yet.
  void finish_gradients(size_t steps, size_t& pending_tensors,
                        const GradientsView& gradients) const {
    const size_t before = pending_tensors;
    for (; pending_tensors > 0; --pending_tensors) {
      const size_t root = root_of_tensor_[pending_tensors - 1];
      if (root != 0 && training_->plan().roots[root].final_after_steps > steps) break;
      const TensorSpec& tensor = graph_->layout.tensors[pending_tensors - 1];
      const Floats padded =
          gradients.dense.subspan(tensor.offset, round_up(tensor.size(), tensor_alignment));
      fill_zeros(padded.subspan(root == 0 ? 0 : tensor.size()));
    }
    if (pending_tensors == before || gradients.ready == nullptr) return;
    (*gradients.ready)(graph_->layout.tensors[pending_tensors].offset);
  }

  std::shared_ptr<const Graph> graph_;
  NetworkOptions options_;
  DataFeeds feeds_;  // Binds the programs' inputs to the minibatch and the weights.
  Lookup lookup_;    // Finds the minibatch's distinct embedding ids, and where their rows lie.
  Blob arena_;       // Working memory, which the three programs share: only one runs at a time.
  Scratch scratch_;

  Executable id_program_;
  Executable inference_;
  std::optional<Executable> training_;
  /// Per weight tensor: the root of `training_` that is its gradient, or 0 if the gradient is zero.
  std::vector<size_t> root_of_tensor_;
  int forward_nodes_ = 0;  // The forward pass's node count. Later nodes are the backward pass.
  /// Each record's share of the loss: the last input of `training_`.
  std::vector<float> loss_shares_;

  std::vector<double> task_losses_;  // Each task's mean loss in the last call of `infer`.
  std::vector<LayerTime> times_;     // Per layer.
};

}  // namespace

std::unique_ptr<Network> make_graph_network(std::shared_ptr<const Graph> graph,
                                            const NetworkOptions& options) {
  return std::make_unique<GraphNetwork>(std::move(graph), options);
}

}  // namespace edl
