// One parameter server's shard of the model, at its current version and the one before: a range of
// the dense weights, and rows of the embedding tables. A step applies the gradients of several
// minibatches, and a "slot" is one minibatch's position in the step. The version counts the steps.
// `launch` has the settings that this process was started with. `rate_divisor` lowers the learning
// rate for a stale asynchronous gradient.
#include "core/server/shard.h"

#include <algorithm>
#include <utility>

#include "core/checkpoint/catalog.h"
#include "core/checkpoint/load.h"
#include "core/job/imported_weights.h"

namespace edl {
namespace {

StateSource state_source(FileSystem& files, const Plan& plan, const wire::Launch& launch) {
  if (!launch.checkpoint().empty()) {
    return {.path = launch.checkpoint(), .with_optimizer = plan.purpose == Purpose::train};
  }
  return initial_weights_source(files, plan);
}

/// A server can use the workers' cores, since workers wait while it applies a step or reads their
/// embedding rows.
int server_threads(const RuntimeContext& runtime, int shards) {
  constexpr int64_t most_threads = 8;
  return static_cast<int>(std::clamp<int64_t>(runtime.machine_cores / shards, 1, most_threads));
}

}  // namespace

Shard::Shard(const RuntimeContext& runtime, const wire::Launch& launch, const ShardMap& map)
    : runtime_(runtime),
      last_version_(Schedule(runtime.plan.job.train, runtime.plan.train.records).last_version()),
      range_(map.range(launch.self().index())),
      pool_(server_threads(runtime, map.shards())),
      // An asynchronous step updates the dense weights on one thread: the update is so short that
      // the other workers are all still using their cores.
      update_(runtime.plan.model.layout(), range_, map.block_floats(),
              runtime.plan.job.train.is_async() ? nullptr : &pool_),
      first_version_(launch.version()),
      version_(launch.version()),
      current_weights_(runtime.allocator.allocate(range_.bytes())),
      state_(runtime.plan.optimization.dense.optimizer->state_variables().size(),
             std::vector<float>(range_.count)),
      optimizer_state_views_(state_.begin(), state_.end()),
      average_(keeps_moving_average() ? range_.count : 0),
      tables_(runtime.plan.model.layout().tables, runtime.plan.optimization.tables.optimizer,
              runtime.plan.job.seed, &pool_) {
  if (launch.self().kind() == wire::REPLICA) return;  // It copies the state of the shard's server.
  load(launch, map);
  if (launch.checkpoint().empty()) return;
  const TrainingState state = open_checkpoint(runtime.files, launch.checkpoint()).manifest.state;
  // The detector of diverging training resumes too. A relative loss is a step's loss divided by
  // roughly that of a model that outputs zeros.
  divergence_ = {.least_relative_loss = state.least_relative_loss,
                 .high_loss_steps = state.high_loss_steps};
}

void Shard::load(const wire::Launch& launch, const ShardMap& map) {
  ShardTarget target{.shard = launch.self().index(),
                     .shards = map.shards(),
                     .first = range_.first,
                     .weights = current_weights_.as<float>(),
                     .state_variables = optimizer_state_views_,
                     .tables = &tables_};
  // With weight averaging, a checkpoint's weights are the average, and the latest weights are
  // stored as one more optimizer variable.
  if (keeps_moving_average())
    target.state_variables.push_back(std::exchange(target.weights, average_));
  const Plan& plan = runtime_.plan;
  // `updates_` counts the updates that the optimizer's state has seen.
  updates_ = load_shard(runtime_.files, state_source(runtime_.files, plan, launch),
                        plan.model.layout(), plan.optimization, plan.job.seed, target);
}

bool Shard::holds(int64_t version) const {
  return version == version_ || (version == version_ - 1 && version >= first_version_);
}

int64_t Shard::bytes() const {
  // The current and previous weights, the optimizer's variables, and the weights' average.
  const size_t copies = 2 + state_.size() + (keeps_moving_average() ? 1 : 0);
  return static_cast<int64_t>(copies * range_.bytes()) + tables_.bytes();
}

const Blob& Shard::weights(int64_t version) const {
  EDL_ASSERT(holds(version));
  return version == version_ ? current_weights_ : previous_;
}

// The "model" is the dense weights to evaluate and save: the latest, or their moving average.
bool Shard::holds_model(int64_t version) const {
  return keeps_moving_average() ? version == version_ : holds(version);
}

Blob Shard::model(int64_t version) const {
  EDL_ASSERT(holds_model(version));
  return keeps_moving_average() ? runtime_.allocator.copy_of(std::span(average_))
                                : weights(version);
}

// With `unseen_zeros`, an id that was never trained reads as zeros, and not as its initial value.
Blob Shard::rows(int64_t version, const RowRequest& request, bool unseen_zeros) const {
  EDL_ASSERT(holds(version));
  const int64_t floats = row_floats(runtime_.plan.model.layout(), request.counts);
  Blob rows = runtime_.allocator.allocate(floats * sizeof(float));
  tables_.read(request, {.previous = version < version_, .unseen_zeros = unseen_zeros},
               rows.as<float>());
  return rows;
}

// Lists the dense gradients to add up in `terms_`, weighting a full minibatch by 1. The step's
// total weight is divided out at the end, since `sum_early` may add the first slots into `summed_`
// before it is known.
void Shard::collect_terms(std::span<const Gradient> slots) {
  const auto full = static_cast<double>(runtime_.plan.job.train.minibatch_size);
  terms_.clear();
  if (!summed_.empty()) terms_.push_back({.values = summed_.as<float>().data()});
  for (const Gradient& slot : slots) {
    if (slot.dense.empty()) continue;
    terms_.push_back({.values = slot.dense.as<float>().data(),
                      .weight = static_cast<float>(slot.weight / full)});
  }
}

void Shard::sum_early(std::span<Gradient> first_slots) {
  collect_terms(first_slots);
  if (terms_.empty()) return;
  if (summed_.empty()) summed_ = runtime_.allocator.allocate(range_.bytes());
  update_.add_up(terms_, summed_.as<float>().data());
  for (Gradient& slot : first_slots) slot.dense = {};
}

UpdateStep Shard::update_step(const OptimizerChoice& choice, float rate_divisor) const {
  return {.count = updates_ + 1,
          .learning_rate = choice.learning_rate(version_, last_version_) / rate_divisor};
}

void Shard::step(std::span<const Gradient> slots, float rate_divisor) {
  int64_t records = 0;
  double total_weight = 0;
  double loss_sum = 0;
  double baseline_sum = 0;
  for (const Gradient& slot : slots) {
    records += slot.records;
    total_weight += slot.weight;
    loss_sum += slot.loss * slot.weight;
    // The baseline is roughly the loss of a model that outputs zeros.
    baseline_sum += slot.baseline_loss * slot.weight;
  }
  training_totals_.set_records(training_totals_.records() + records);
  training_totals_.set_weight(training_totals_.weight() + total_weight);
  training_totals_.set_loss_sum(training_totals_.loss_sum() + loss_sum);
  if (baseline_sum > 0) divergence_.add_step(loss_sum / baseline_sum);

  collect_terms(slots);
  step_dense(records, total_weight, rate_divisor);
  step_tables(slots, total_weight, rate_divisor);
  summed_ = {};
  ++updates_;
  ++version_;
}

void Shard::step_dense(int64_t records, double total_weight, float rate_divisor) {
  previous_ = current_weights_;  // First, so that the allocation below can reuse the oldest buffer.
  if (terms_.empty()) return;

  const Plan& plan = runtime_.plan;
  auto scale =
      static_cast<float>(static_cast<double>(plan.job.train.minibatch_size) / total_weight);
  // An asynchronous step has one gradient. It is applied unscaled, as the worker does when it
  // updates its own copy of the weights between pulls.
  if (plan.job.train.is_async()) terms_[0].weight = scale = 1;
  // The weights' moving average spans a fixed fraction of the updates so far.
  const double averaged_steps =
      1 + (plan.optimization.dense.averaged_share_of_steps * static_cast<double>(updates_));
  current_weights_ = runtime_.allocator.allocate(range_.bytes());
  // `statistics_rate_` slows running statistics, such as batch norm's, in a step of few records.
  update_.apply(terms_, scale, *plan.optimization.dense.optimizer,
                update_step(plan.optimization.dense, rate_divisor),
                {.before = previous_.as<float>().data(),
                 .after = current_weights_.as<float>().data(),
                 .state = optimizer_state_views_,
                 .statistics_rate_scale = statistics_rate_.scale(records),
                 .average = keeps_moving_average() ? average_.data() : nullptr,
                 .average_gain = static_cast<float>(1 / averaged_steps)});
}

void Shard::step_tables(std::span<const Gradient> slots, double total_weight, float rate_divisor) {
  if (runtime_.plan.model.layout().tables.empty()) return;
  std::vector<RowGradient> gradients;
  for (const Gradient& slot : slots) {
    if (slot.weight == 0) continue;
    gradients.push_back({.request = {.ids = slot.ids.as<uint64_t>(), .counts = slot.id_counts},
                         .rows = slot.rows.as<float>(),
                         .share = static_cast<float>(slot.weight / total_weight),
                         .occurrences = slot.occurrences.as<uint32_t>()});
  }
  tables_.apply(gradients, update_step(runtime_.plan.optimization.tables, rate_divisor),
                version_ + 1);
}

std::shared_ptr<TableSnapshot> Shard::snapshot(Message& message,
                                               std::optional<int64_t> max_copy_bytes) {
  message.header.mutable_snapshot()->set_optimizer_updates(updates_);
  message.frames.push_back(model(version_));
  for (const std::span<float> variable : optimizer_state_views_) {
    message.frames.push_back(runtime_.allocator.copy_of(variable));
  }
  if (keeps_moving_average()) message.frames.push_back(current_weights_);
  return tables_.snapshot(max_copy_bytes);
}

}  // namespace edl
