// core/job: the job file's keys, and the plan made from them: model, data, optimizer and the
// minibatches of each step. This folder may include the model and data folders. It knows nothing of
// network messages, or of the master, servers and workers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/config/keys.h"
#include "core/config/node.h"
#include "core/features/data_options.h"
#include "core/job/cluster_options.h"
#include "core/model/model.h"

namespace edl {

struct TrainOptions {
  std::string mode = "sync";
  std::string precision = "float32";
  int64_t minibatch_size = 64;
  int64_t grads_to_wait = 2;    // Minibatches per step. 1 in async mode.
  int64_t get_model_steps = 1;  // Minibatches between a worker's weight pulls. 1 in sync mode.
  int64_t epochs = 1;
  int64_t steps_per_epoch = -1;  // -1 makes an epoch one pass over all the data.
  std::optional<int64_t> max_steps;
  std::optional<int64_t> minibatches_per_task;  // How many a worker is given at once.
  // Async mode only. A gradient's staleness is the number of steps that its weights are behind.
  std::optional<int64_t> max_staleness;  // A staler gradient is computed again.
  bool lr_staleness_modulation = false;  // Divides the learning rate by the staleness.
  int64_t max_minibatch_retry_num = 64;  // The most recomputations of one stale minibatch.

  [[nodiscard]] bool is_async() const { return mode == "async"; }
  [[nodiscard]] bool is_bfloat16() const { return precision == "bfloat16"; }
};

struct EvaluationOptions {
  std::optional<int64_t> every_steps;  // Unset: after each epoch. The end is always evaluated.
  std::optional<int64_t> max_minibatches;
  std::string monitor = "loss";
  std::optional<int64_t> patience;
};

struct PredictOptions {
  std::string processor;            // Names a plug-in's consumer of the predictions.
  std::optional<double> threshold;  // The positive class is predicted above this probability.
  std::optional<int64_t> max_minibatches;
};

struct CheckpointOptions {
  // If neither is set, the interval is a multiple of the last checkpoint's duration, within bounds.
  std::optional<int64_t> every_steps;
  std::optional<double> every_seconds;
  int64_t keep = 3;    // How many of the newest stay on disk. 0 keeps all.
  std::string mirror;  // A folder or an S3 prefix that receives each checkpoint, or empty.
};

struct Job {
  std::string name;
  int64_t seed = 0;
  ModelOptions model;
  DataOptions data;
  TrainOptions train;
  std::optional<config::Node> optimizer;  // Kept as written, since its keys depend on its `name`.
  EvaluationOptions evaluation;
  PredictOptions predict;
  CheckpointOptions checkpoint;
  ClusterOptions cluster;
};

/// Declares every key of a job file.
void declare(config::Keys& keys, Job& job);

/// Reads a job file's TOML table and checks its keys against each other. The model and the
/// optimizer are not checked here.
Job read_job(const config::Node& table, Problems& problems);

/// Chooses the number of workers, if the job leaves it open.
void resolve_cluster(Job& job, int64_t usable_cores);

/// Chooses the number of workers again, if the job left it open, once their hosts are known.
/// `cores` has each host's usable cores.
void fit_cluster_to_hosts(Job& job, const std::vector<int64_t>& cores);

/// Returns a TOML table of every job key that has a value. Reading the table gives the same job.
config::Node to_node(Job job);

/// Reads what `to_node` and `to_toml` wrote. `origin` names the text in a UserError.
Job job_from_toml(std::string_view text, const std::string& origin);

}  // namespace edl
