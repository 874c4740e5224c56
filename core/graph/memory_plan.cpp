// With n steps, step i runs forward at time i and backward at time 2n - i. The loss comes at n.
#include "core/graph/memory_plan.h"

#include <algorithm>

#include "core/graph/operation.h"

namespace edl {
namespace {

struct Lifetime {
  Region* region = nullptr;
  int64_t size = 0;
  int first = 0;
  int last = 0;
};

/// Places regions largest first, each at the lowest offset that is free for its whole lifetime.
/// Returns the size of the arena.
int64_t pack_regions(std::vector<Lifetime> lifetimes) {
  std::ranges::stable_sort(lifetimes, std::greater(), &Lifetime::size);
  std::vector<Lifetime> placed;  // Sorted by offset.
  int64_t top = 0;
  for (const Lifetime& life : lifetimes) {
    int64_t offset = 0;
    for (const Lifetime& other : placed) {
      if (other.last < life.first || life.last < other.first) continue;
      if (offset + life.size <= other.region->offset) break;
      offset = std::max(offset, other.region->offset + other.size);
    }
    life.region->offset = offset;
    const auto above = [&](const Lifetime& other) { return other.region->offset > offset; };
    placed.insert(std::ranges::find_if(placed, above), life);
    top = std::max(top, offset + life.size);
  }
  return top;
}

class MemoryPlanner {
 public:
  MemoryPlanner(const Graph& graph, bool training) : graph_(graph), training_(training) {}

  MemoryPlan plan(int64_t max_records) {
    choose_steps();
    if (training_) route_gradients();
    const int64_t floats = pack_regions(lifetimes(max_records));
    for (size_t step = 0; step < steps_.size(); ++step) {
      for (size_t i = 0; i < sources_[step].size(); ++i) {
        steps_[step].inputs[i].value = steps_[sources_[step][i]].output;
        steps_[step].inputs[i].gradient = steps_[sources_[step][i]].output_gradient;
      }
    }
    return {std::move(steps_), floats};
  }

 private:
  static OperationTraits traits_of(const GraphNode& node) {
    return node.operation ? node.operation->traits() : OperationTraits{};
  }

  /// Per node, how many nodes need its value. The loss counts as one.
  [[nodiscard]] std::vector<int> count_readers() const {
    std::vector<int> readers(graph_.nodes.size());
    readers.back() = 1;
    for (size_t index = readers.size(); index-- > 0;) {
      const GraphNode& node = graph_.nodes[index];
      if (readers[index] == 0 || !traits_of(node).reads_inputs) continue;
      for (const int source : node.inputs) ++readers[source];
    }
    return readers;
  }

  /// Gives each node a step, except a change of shape and a ReLU that fuses into its input.
  void choose_steps() {
    const std::vector<int> readers = count_readers();
    std::vector<int> step_of(graph_.nodes.size());
    size_t tensors_used = 0;
    for (int index = 0; index < std::ssize(graph_.nodes); ++index) {
      const GraphNode& node = graph_.nodes[index];
      if (readers[index] == 0) continue;
      const bool fused = node.type == "relu" && readers[node.inputs[0]] == 1 &&
                         traits_of(graph_.nodes[node.inputs[0]]).fuses_relu;
      if (fused || (!node.operation && !node.dense_field)) {
        step_of[index] = step_of[node.inputs[0]];
        steps_[step_of[index]].relu |= fused;
        continue;
      }
      step_of[index] = static_cast<int>(steps_.size());
      const OperationTraits traits = traits_of(node);
      std::vector<int>& sources = sources_.emplace_back();
      for (const int source : node.inputs) {
        if (traits.reads_inputs) sources.push_back(step_of[source]);
      }
      const Region value{.floats_per_record = element_count(node.shape)};
      steps_.push_back({.node = index,
                        .inputs = std::vector<PlannedInput>(sources.size()),
                        .tensors = std::vector(node.tensors.size(), GradientWrite::none),
                        .tensors_before = tensors_used,
                        .output = value,
                        .output_gradient = value,
                        .saved = {0, traits.saved_floats, traits.saved_floats_per_record}});
      for (const size_t tensor : node.tensors) tensors_used = std::max(tensors_used, tensor + 1);
    }
  }

  [[nodiscard]] bool learns(const GraphNode& node) const {
    const StateLayout& layout = graph_.layout;
    return std::ranges::any_of(node.tensors, [&](int i) { return !layout.tensors[i].frozen; }) ||
           std::ranges::any_of(node.bags, [&](Bag b) { return !layout.tables[b.table].frozen; });
  }

  /// The backward pass skips a step unless it, or a step that feeds it, has unfrozen weights.
  void route_gradients() {
    for (size_t step = 0; step < steps_.size(); ++step) {
      steps_[step].backward =
          learns(graph_.nodes[steps_[step].node]) ||
          std::ranges::any_of(sources_[step], [&](int source) { return steps_[source].backward; });
    }
    const auto deliver = [](std::vector<bool>& written, int index) {
      const GradientWrite gradient_write =
          written[index] ? GradientWrite::add : GradientWrite::replace;
      written[index] = true;
      return gradient_write;
    };
    std::vector<bool> steps_written(steps_.size());
    std::vector<bool> tensors_written(graph_.layout.tensors.size());
    for (size_t step = steps_.size(); step-- > 0;) {
      for (size_t i = 0; i < sources_[step].size(); ++i) {
        const int source = sources_[step][i];
        if (steps_[source].backward)
          steps_[step].inputs[i].gradient_write = deliver(steps_written, source);
      }
      const std::vector<int>& tensors = graph_.nodes[steps_[step].node].tensors;
      for (size_t i = 0; i < tensors.size(); ++i) {
        if (graph_.layout.tensors[tensors[i]].frozen) continue;
        steps_[step].tensors[i] = deliver(tensors_written, tensors[i]);
      }
    }
  }

  std::vector<Lifetime> lifetimes(int64_t max_records) {
    const int count = static_cast<int>(steps_.size());
    const auto backward_time = [&](int step) { return (2 * count) - step; };
    std::vector<int> last_read(count, 0);
    std::vector<int> first_gradient(count, 2 * count);
    last_read.back() = count;
    first_gradient.back() = count;
    for (int step = 0; step < count; ++step) {
      const OperationTraits traits = traits_of(graph_.nodes[steps_[step].node]);
      const int end = steps_[step].backward ? backward_time(step) : step;
      if (traits.backward_reads_output || steps_[step].relu) {
        last_read[step] = std::max(last_read[step], end);
      }
      for (const int source : sources_[step]) {
        last_read[source] = std::max(last_read[source], traits.backward_reads_inputs ? end : step);
        first_gradient[source] = std::min(first_gradient[source], backward_time(step));
      }
    }

    std::vector<Lifetime> all;
    const auto add = [&](Region& region, int first, int last) {
      all.push_back({&region, round_up(region.size(max_records), tensor_alignment), first, last});
    };
    for (int step = 0; step < count; ++step) {
      PlannedOperation& planned = steps_[step];
      add(planned.output, step, last_read[step]);
      add(planned.saved, step, planned.backward ? backward_time(step) : step);
      if (planned.backward || step == count - 1) {
        add(planned.output_gradient, first_gradient[step], backward_time(step));
      }
    }
    return all;
  }

  const Graph& graph_;
  bool training_;
  std::vector<PlannedOperation> steps_;
  std::vector<std::vector<int>> sources_;  // Per step and input: the step that produces it.
};

}  // namespace

MemoryPlan plan_memory(const Graph& graph, int64_t max_records, bool training) {
  return MemoryPlanner(graph, training).plan(max_records);
}

}  // namespace edl
