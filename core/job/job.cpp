// Reads and checks a job's options, and writes them back. A `table` here is the job's TOML table.
#include "core/job/job.h"

#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/features/task_options.h"

namespace edl {
namespace {

constexpr size_t max_job_name_bytes = 200;
constexpr int64_t default_async_workers = 2;

void check_job_name(const std::string& name, Problems& problems) {
  const bool is_folder_name = name != "." && name != ".." && name.find('/') == std::string::npos &&
                              printable(name, max_job_name_bytes) == name;
  if (is_folder_name) return;
  problems.add_key_error(
      "name", fmt::format("`name` cannot be {}, since it names a folder", backticked(name)),
      fmt::format("use up to {} characters and no `/`; `--run-dir` puts a run elsewhere",
                  max_job_name_bytes));
}

/// Resets the [train] keys that the job's mode (sync or async) cannot honour, so that any job runs
/// in either mode.
void fit_to_mode(const config::Node& table, TrainOptions& train, Problems& problems) {
  const auto reset = [&]<typename T>(const std::string& name, T& field, const T& neutral,
                                     std::string_view outcome) {
    if (field != neutral && config::find_dotted(table, "train." + name) != nullptr) {
      problems.warnings.push_back(
          {.code = "key_not_honoured",
           .message = fmt::format("`train.{}` has no meaning in {} mode, and is {}", name,
                                  train.mode, outcome),
           .key = "train." + name});
    }
    field = neutral;
  };
  const TrainOptions defaults;
  if (train.is_async()) {
    reset("grads_to_wait", train.grads_to_wait, int64_t{1}, "set to 1");
    return;
  }
  reset("get_model_steps", train.get_model_steps, int64_t{1}, "set to 1");
  reset("max_staleness", train.max_staleness, defaults.max_staleness, "not used");
  reset("lr_staleness_modulation", train.lr_staleness_modulation, false, "not used");
  reset("max_minibatch_retry_num", train.max_minibatch_retry_num, defaults.max_minibatch_retry_num,
        "not used");
}

void check_epoch_length(const TrainOptions& train, Problems& problems) {
  if (train.steps_per_epoch != 0) return;
  problems.add_key_error("train.steps_per_epoch", "`train.steps_per_epoch` cannot be 0",
                         "give a number of steps, or -1 for all the data");
}

}  // namespace

Job read_job(const config::Node& table, Problems& problems) {
  Job job;
  config::Keys keys;
  declare(keys, job);  // Binds each job key to its field of `job`.
  keys.read(table, "", problems);

  if (job.name.empty()) job.name = "job";
  if (config::find_dotted(table, "model.def") == nullptr) job.model.def = "auto";
  check_job_name(job.name, problems);
  check(job.data, problems);
  // A job is multi-task if its labels have names, from [task] tables or a multi-label column.
  job.model.has_tasks = has_named_targets(job.data);
  check_epoch_length(job.train, problems);
  fit_to_mode(table, job.train, problems);
  check(job.cluster, table, job.train.is_async(), problems);
  return job;
}

// Settles the cluster's cores and worker count on a machine with `usable_cores`.
void resolve_cluster(Job& job, int64_t usable_cores) {
  job.cluster.is_worker_count_automatic = job.cluster.workers == 0;  // 0 means not given.
  // Each worker's pod brings its own cores, so this machine's do not limit the worker count.
  fit_cluster_to_hosts(job, {job.cluster.uses_pods() ? max_workers : usable_cores});
  if (job.cluster.uses_pods()) job.cluster.cores = job.cluster.workers;
}

// `cores` has an entry per host. `grads_to_wait` is the number of minibatches in a sync step.
void fit_cluster_to_hosts(Job& job, const std::vector<int64_t>& cores) {
  ClusterOptions& cluster = job.cluster;
  cluster.cores = std::accumulate(cores.begin(), cores.end(), int64_t{0});
  if (!cluster.is_worker_count_automatic) return;
  cluster.workers =
      std::min(job.train.is_async() ? std::max(default_async_workers, std::ssize(cores))
                                    : std::min(job.train.grads_to_wait, cluster.cores),
               max_workers);
}

config::Node to_node(Job job) {
  config::Keys keys;
  declare(keys, job);
  config::Node table = keys.write();

  // [optimizer] is declared as a top-level key, so it is written before [model]. This moves it to
  // just before [evaluation].
  const auto optimizer = std::ranges::find(table.children, "optimizer", &config::Node::name);
  const auto evaluation = std::ranges::find(table.children, "evaluation", &config::Node::name);
  if (optimizer < evaluation) std::rotate(optimizer, optimizer + 1, evaluation);

  config::Node& cluster = *table.find("cluster");
  if (job.cluster.workers == 0) cluster.erase("workers");
  if (job.cluster.threads == 0) cluster.erase("threads");
  // Keys that the job's mode (sync or async) does not use are left out, so that a later change of
  // mode warns only of keys that the user wrote.
  config::Node& train = *table.find("train");
  if (job.train.is_async()) {
    train.erase("grads_to_wait");
  } else {
    train.erase("get_model_steps");
    train.erase("lr_staleness_modulation");
    train.erase("max_minibatch_retry_num");
  }
  return table;
}

Job job_from_toml(std::string_view text, const std::string& origin) {
  Problems problems;
  Job job = read_job(config::parse_toml(text, origin), problems);
  problems.throw_if_errors();
  return job;
}

}  // namespace edl
