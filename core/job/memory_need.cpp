// Estimates the least memory that a job needs on this host. `layout().size` counts the model's
// dense weights. A shard is one server's part of them, and a replica is a standby copy of a shard.
#include "core/job/memory_need.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/graph/compiled_graph.h"
#include "core/job/schedule.h"

namespace edl {
namespace {

double bytes_of_floats(int64_t floats) { return static_cast<double>(floats) * sizeof(float); }

std::string rough_size(double bytes) {
  return byte_size(static_cast<int64_t>(std::min(bytes, 1e18)));
}

/// A worker's activations and its input, for minibatches of `records`.
double minibatch_bytes(const Plan& plan, int64_t records) {
  const NetworkOptions options{.max_records = records,
                               .training = plan.purpose == Purpose::train,
                               .bfloat16 = plan.job.train.is_bfloat16()};
  auto bytes = static_cast<double>(arena_bytes(plan.model.graph(), options));
  for (const DenseField& field : plan.features.schema().dense) {
    bytes += bytes_of_floats(records * element_count(field.shape));
  }
  return bytes;
}

/// Saving and loading convert one tensor at a time, and hold that tensor twice: in the
/// checkpoint's layout and in the in-memory layout.
double conversion_bytes(const StateLayout& layout) {
  int64_t largest = 0;
  for (const TensorSpec& tensor : layout.tensors) largest = std::max(largest, tensor.size());
  return 2 * bytes_of_floats(largest);
}

int64_t optimizer_variables(const Plan& plan) {
  return std::ssize(plan.optimization.dense.stored_variables());
}

/// How many times the dense weights' size a job holds at once, if it runs wholly on this host.
int64_t weight_copies(const Plan& plan, int64_t busy_workers) {
  const ClusterOptions& cluster = plan.job.cluster;
  const int64_t shards = cluster.is_allreduce() ? cluster.workers : cluster.servers;
  // Each worker pulls a copy, unless it can read a single shard's weights in shared memory.
  const int64_t pulled = shards == 1 && cluster.shared_memory ? 0 : busy_workers;
  // The shards hold the optimizer's state even when the job does not train.
  const int64_t held = 1 + optimizer_variables(plan) + pulled;
  if (plan.purpose != Purpose::train) return held;

  // If a step sums the gradients of several minibatches, even a lone worker needs room for two: it
  // computes the second while the shards keep the first.
  const int64_t minibatches_per_step =
      Schedule(plan.job.train, plan.train.records).max_minibatches_per_step();
  const int64_t gradients = std::max(busy_workers, std::min<int64_t>(minibatches_per_step, 2));
  const int64_t previous_version = 1;                  // The weights before the last step.
  const int64_t snapshot = optimizer_variables(plan);  // The copies made for a checkpoint.
  // A replica holds two versions of the weights, the optimizer's state and a checkpoint snapshot.
  const int64_t replica = cluster.replicas.value_or(0) * (2 + optimizer_variables(plan) + snapshot);
  return held + previous_version + gradients + snapshot + replica;
}

}  // namespace

MemoryNeed memory_need(const Plan& plan) {
  const Job& job = plan.job;
  const bool training = plan.purpose == Purpose::train;
  const auto with_copies = [&layout = plan.model.layout()](int64_t copies) {
    return (static_cast<double>(copies) * bytes_of_floats(layout.size)) + conversion_bytes(layout);
  };
  // A Slurm job may be checked on a login node, where none of its processes run.
  if (job.cluster.launcher == "slurm") return {};
  // With ssh or pods only the master runs on this host, where it gathers each checkpoint.
  if (!job.cluster.is_local()) {
    return {.weights = training ? with_copies(1 + optimizer_variables(plan)) : 0};
  }

  const int64_t records =
      std::max(plan.train.records, plan.scoring_data ? plan.scoring_data->records : 1);
  const int64_t full_size = job.train.minibatch_size;
  int64_t busy_workers = std::min(job.cluster.workers, ceil_div(records, full_size));
  if (training && !job.train.is_async()) {  // A step then has `grads_to_wait` minibatches.
    busy_workers = std::min(busy_workers, job.train.grads_to_wait);
  }
  // A data set smaller than a minibatch leaves part of each worker's buffers untouched, and those
  // pages take no RAM. But the buffers for one full minibatch must still be allocatable.
  const double touched =
      static_cast<double>(busy_workers) * minibatch_bytes(plan, std::min(full_size, records));
  return {.weights = with_copies(weight_copies(plan, busy_workers)),
          .minibatches = std::max(touched, minibatch_bytes(plan, full_size))};
}

void expect_to_fit_in_memory(const Plan& plan, int64_t memory_bytes) {
  const MemoryNeed need = memory_need(plan);
  if (need.total() <= static_cast<double>(memory_bytes)) return;
  const bool weights_dominate = need.weights >= need.minibatches;
  const std::string smaller_model =
      plan.purpose == Purpose::train ? "make the model smaller" : "use a larger machine";
  throw UserError(
      {.code = "out_of_memory",
       .message = fmt::format(
           "the job needs at least {} of memory, and this machine has {}: {} for {} with their "
           "copies and optimizer state, and {} for minibatches of {}",
           rough_size(need.total()), byte_size(memory_bytes), rough_size(need.weights),
           counted(plan.model.layout().size, "weight"), rough_size(need.minibatches),
           counted(plan.job.train.minibatch_size, "record")),
       .hint = weights_dominate ? smaller_model + ", or spread the job over more hosts"
                                : "lower `train.minibatch_size` or `cluster.workers`; more "
                                  "`train.grads_to_wait` keeps the size of a step",
       .key = weights_dominate ? "model.params" : "train.minibatch_size"});
}

}  // namespace edl
