#include "core/graph/graph_network.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "core/base/hash.h"
#include "core/graph/lookup.h"
#include "core/graph/memory_plan.h"
#include "core/graph/operation.h"
#include "core/tensor/elementwise.h"
#include "core/tensor/functions.h"

namespace edl {
namespace {

class GraphNetwork final : public Network {
 public:
  GraphNetwork(std::shared_ptr<const Graph> graph, Loss loss, const NetworkOptions& options)
      : graph_(std::move(graph)),
        loss_(std::move(loss)),
        options_(options),
        plan_(plan_memory(*graph_, options.max_records, options.training)),
        arena_(allocate_floats(plan_.floats)),
        lookup_(*graph_),
        uses_(graph_->layout.tensors.size()) {
    for (const GraphNode& node : graph_->nodes) {
      name_hashes_.push_back(hash_text(node.name));
      for (const int tensor : node.tensors) ++uses_[tensor];
    }
    for (const PlannedOperation& step : plan_.steps)
      times_.push_back({graph_->nodes[step.node].name});
    times_.push_back({"loss"});
    work_.scratch = &scratch_;
    work_.spare_pass = &spare_pass_;
    work_.lookup = &lookup_;
    work_.max_records = options.max_records;
    logits_.reserve(options.max_records * graph_->schema.output_width());
  }

  const TableIds& ids(const Minibatch& minibatch) override { return lookup_.gather(minibatch); }

  double train(const Minibatch& minibatch, RandomKey key, const WeightsView& weights,
               const GradientsView& gradients) override {
    EDL_ASSERT(options_.training && std::ssize(minibatch.labels) == minibatch.records);
    EDL_ASSERT(gradients.dense.size() == weights.dense.size());
    EDL_ASSERT(gradients.rows.size() == weights.rows.size());
    const ComputeScope scope(options_.threads);
    key_ = key;
    work_.training = true;
    forward(minibatch, weights);
    const double loss = mean_loss(minibatch);

    work_.row_gradients = gradients.rows;
    fill_zeros(gradients.rows);
    size_t open_tensors = uses_.size();
    for (size_t index = plan_.steps.size(); index-- > 0;) {
      const PlannedOperation& step = plan_.steps[index];
      if (step.backward) backward(step, gradients.dense);
      end_lap(times_[index].backward_seconds);
      if (open_tensors == step.tensors_before) continue;
      while (open_tensors > step.tensors_before) complete(--open_tensors, gradients.dense);
      if (gradients.ready != nullptr)
        (*gradients.ready)(graph_->layout.tensors[open_tensors].offset);
      start_lap();
    }
    lookup_.clear_frozen(gradients.rows);
    return loss;
  }

  Inference infer(const Minibatch& minibatch, const WeightsView& weights) override {
    const ComputeScope scope(options_.threads);
    work_.training = false;
    forward(minibatch, weights);
    const double loss = minibatch.labels.empty() ? 0 : mean_loss(minibatch);

    const Schema& schema = graph_->schema;
    const Floats outputs = at(plan_.steps.back().output);
    if (schema.task == Task::regression)
      return {.outputs = outputs, .logits = outputs, .loss = loss};
    logits_.assign(outputs.begin(), outputs.end());
    if (schema.task == Task::multiclass) {
      softmax_rows(outputs, schema.output_width(), outputs);
    } else {
      // The vectorised sigmoid is coarse in its tails, where the probabilities of rare events lie.
      for (float& x : outputs) x = static_cast<float>(1 / (1 + std::exp(-double{x})));
    }
    return {.outputs = outputs, .logits = logits_, .loss = loss};
  }

  void set_threads(int threads) override { options_.threads = threads; }

  std::vector<LayerTime> take_layer_times() override {
    std::vector<LayerTime> taken = times_;
    for (LayerTime& time : times_) time.forward_seconds = time.backward_seconds = 0;
    return taken;
  }

 private:
  void start_lap() {
    if (options_.clock != nullptr) lap_start_ = options_.clock();
  }

  /// Adds the time since `start_lap` to `seconds`, and starts a new lap.
  void end_lap(double& seconds) {
    const double start = lap_start_;
    start_lap();
    seconds += lap_start_ - start;
  }

  [[nodiscard]] Floats at(const Region& region) const {
    return arena_.as<float>().subspan(region.offset, region.size(work_.records));
  }

  template <typename Span>
  [[nodiscard]] Span tensor_in(Span dense, int index) const {
    const TensorSpec& tensor = graph_->layout.tensors[index];
    return dense.subspan(tensor.offset, tensor.size());
  }

  /// Points `work_` at the buffers of one planned step.
  void bind(const PlannedOperation& step) {
    scratch_.release();
    work_.seed = key_.bits(name_hashes_[step.node]);
    work_.relu = step.relu;
    work_.output = at(step.output);
    work_.saved = at(step.saved);
    work_.inputs.clear();
    for (const PlannedInput& input : step.inputs) work_.inputs.emplace_back(at(input.value));
    work_.weights.clear();
    work_.frozen.clear();
    for (const int tensor : graph_->nodes[step.node].tensors) {
      work_.weights.push_back(tensor_in(weights_, tensor));
      work_.frozen.push_back(graph_->layout.tensors[tensor].frozen);
    }
  }

  void forward(const Minibatch& minibatch, const WeightsView& weights) {
    EDL_ASSERT(minibatch.records > 0 && minibatch.records <= options_.max_records);
    EDL_ASSERT(std::ssize(weights.dense) == graph_->layout.size);
    EDL_ASSERT(std::ssize(weights.rows) == lookup_.row_floats());
    lookup_.attach(minibatch);
    weights_ = weights.dense;
    work_.rows = weights.rows;
    work_.records = minibatch.records;
    start_lap();
    for (size_t index = 0; index < plan_.steps.size(); ++index) {
      const GraphNode& node = graph_->nodes[plan_.steps[index].node];
      bind(plan_.steps[index]);
      if (node.dense_field) {
        // Inputs are copied, so that no kernel's code path depends on the minibatch's address.
        const std::vector<float>& values = minibatch.dense.at(*node.dense_field).values;
        EDL_ASSERT(values.size() == work_.output.size());
        copy_floats(values, work_.output);
      } else {
        node.operation->forward(work_);
      }
      end_lap(times_[index].forward_seconds);
    }
  }

  /// The data's labels have been checked, but a plug-in's transform may have changed them since.
  void check_label(float label) const {
    const Schema& schema = graph_->schema;
    if (schema.task != Task::multiclass) return;
    if (label >= 0 && label < static_cast<float>(schema.output_width())) return;
    throw UserError(
        {.code = "invalid_data",
         .message = fmt::format("the label {} is not the index of one of the {} classes", label,
                                schema.output_width()),
         .key = "data.transform"});
  }

  /// Also writes the loss's gradient, from which the backward pass starts.
  double mean_loss(const Minibatch& minibatch) {
    const auto weight_of = [&](int64_t record) {
      return minibatch.weights.empty() ? 1.0 : minibatch.weights[record];
    };
    double total_weight = 0;
    for (int64_t record = 0; record < minibatch.records; ++record)
      total_weight += weight_of(record);

    const int64_t width = graph_->schema.output_width();
    const Floats outputs = at(plan_.steps.back().output);
    const Floats gradients = at(plan_.steps.back().output_gradient);
    double mean = 0;
    for (int64_t record = 0; record < minibatch.records; ++record) {
      check_label(minibatch.labels[record]);
      const double share = total_weight > 0 ? weight_of(record) / total_weight : 0;
      const Floats gradient = gradients.subspan(record * width, width);
      mean +=
          share * loss_(outputs.subspan(record * width, width), minibatch.labels[record], gradient);
      for (float& value : gradient) value *= static_cast<float>(share);
    }
    end_lap(times_.back().forward_seconds);
    return mean;
  }

  /// The buffer for a gradient bound for `place`: `place` itself, or scratch that is added later.
  Floats target(GradientWrite gradient_write, Floats place) {
    if (gradient_write == GradientWrite::replace) return place;
    return additions_.emplace_back(scratch_.take(std::ssize(place)), place).first;
  }

  void backward(const PlannedOperation& step, Floats dense) {
    const GraphNode& node = graph_->nodes[step.node];
    bind(step);
    additions_.clear();
    work_.output_gradient = at(step.output_gradient);
    work_.input_gradients.assign(step.inputs.size(), {});
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const PlannedInput& input = step.inputs[i];
      if (input.gradient_write == GradientWrite::none) continue;
      work_.input_gradients[i] = target(input.gradient_write, at(input.gradient));
    }
    work_.weight_gradients.assign(step.tensors.size(), {});
    for (size_t i = 0; i < step.tensors.size(); ++i) {
      if (step.tensors[i] == GradientWrite::none) continue;
      work_.weight_gradients[i] = target(step.tensors[i], tensor_in(dense, node.tensors[i]));
    }
    node.operation->backward(work_);
    for (const auto& [part, sum] : additions_) add_floats(part, sum);
  }

  /// Finishes a tensor's gradient: zeros its padding (all of it, if frozen), and averages a running
  /// statistic over the layers that share it.
  void complete(size_t index, Floats dense) const {
    const TensorSpec& tensor = graph_->layout.tensors[index];
    const Floats padded = dense.subspan(tensor.offset, round_up(tensor.size(), tensor_alignment));
    fill_zeros(padded.subspan(tensor.frozen ? 0 : tensor.size()));
    if (tensor.momentum && uses_[index] > 1) {
      for (float& value : padded) value /= static_cast<float>(uses_[index]);
    }
  }

  std::shared_ptr<const Graph> graph_;
  Loss loss_;
  NetworkOptions options_;
  MemoryPlan plan_;
  Blob arena_;
  Scratch scratch_;
  Lookup lookup_;
  std::vector<int> uses_;              // Per tensor: how many layers use it.
  std::vector<uint64_t> name_hashes_;  // Per node.

  std::vector<LayerTime> times_;  // One per planned step, and then one for the loss.
  double lap_start_ = 0;

  RandomKey key_;
  ConstFloats weights_;
  std::vector<float> logits_;
  LayerWork work_;
  Pass spare_pass_;
  std::vector<std::pair<Floats, Floats>> additions_;  // Pairs of (gradient, sum to add it to).
};

}  // namespace

std::unique_ptr<Network> make_graph_network(std::shared_ptr<const Graph> graph, Loss loss,
                                            const NetworkOptions& options) {
  return std::make_unique<GraphNetwork>(std::move(graph), std::move(loss), options);
}

}  // namespace edl
