#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/job/running_statistics.h"
#include "core/job/schedule.h"
#include "core/optim/dense_update.h"
#include "core/runtime/divergence.h"
#include "core/runtime/supervised_role.h"
#include "core/server/gradient.h"
#include "core/table/table_set.h"

namespace edl {

/// One parameter server's part of the model, at its current version (the number of steps taken)
/// and the one before.
class Shard {
 public:
  /// Loads the checkpoint that `launch` names, or else the initial weights, which may take long.
  /// The shard of a replica (a standby copy of a server) begins empty instead.
  Shard(const RuntimeContext& runtime, const wire::Launch& launch, const ShardMap& map);

  [[nodiscard]] int64_t version() const { return version_; }
  /// Whether the weights of `version` can be read.
  [[nodiscard]] bool holds(int64_t version) const;
  /// This shard's stretch of the model's dense weights, which are laid out as one array.
  [[nodiscard]] FloatRange range() const { return range_; }
  /// Sums of the records, record weights, losses and staleness of the steps applied so far.
  [[nodiscard]] const wire::Totals& totals() const { return training_totals_; }
  [[nodiscard]] const DivergenceDetector& divergence() const { return divergence_; }
  [[nodiscard]] const TableSet& tables() const { return tables_; }
  [[nodiscard]] int64_t bytes() const;

  /// The dense weights that training uses.
  [[nodiscard]] const Blob& weights(int64_t version) const;
  /// Whether `model(version)` can be read. A moving average is held for the current version alone.
  [[nodiscard]] bool holds_model(int64_t version) const;
  /// The weights to evaluate and save: `weights`, or their moving average if the job asks for one.
  [[nodiscard]] Blob model(int64_t version) const;
  /// Embedding rows. With `unseen_zeros`, an id that was never trained reads as zeros, instead of
  /// as its initial value.
  [[nodiscard]] Blob rows(int64_t version, const RowRequest& request, bool unseen_zeros) const;

  /// False while a checkpoint being written needs the embedding tables unchanged. Also false once
  /// training has diverged, so that the version at which training stops does not depend on timing.
  [[nodiscard]] bool can_step() const {
    return !tables_.snapshot_is_full() && !divergence_.has_diverged();
  }

  /// A slot is one minibatch's position in a step. This sums the dense gradients of a step's first
  /// slots before the other slots arrive, and frees those gradients.
  void sum_early(std::span<Gradient> first_slots);

  /// Applies the weighted mean of the slots' gradients, and raises the version. The learning rate
  /// is divided by `rate_divisor`.
  void step(std::span<const Gradient> slots, float rate_divisor = 1);

  /// Records that an applied gradient was computed on weights that were `versions` steps old.
  void count_staleness(int64_t versions) {
    training_totals_.set_staleness_sum(training_totals_.staleness_sum() +
                                       static_cast<double>(versions));
  }

  /// Puts the dense weights and their optimizer state in `message`, and returns a snapshot of the
  /// embedding tables at the same version. Later steps copy a row for the snapshot before they
  /// change it, and `can_step` turns false when those copies reach `max_copy_bytes`.
  [[nodiscard]] std::shared_ptr<TableSnapshot> snapshot(Message& message,
                                                        std::optional<int64_t> max_copy_bytes);

  /// For a new replica, puts the shard's counters in `state`, and the dense weights and their
  /// optimizer state in `frames`. Returns a snapshot of the embedding tables at the same version.
  [[nodiscard]] std::shared_ptr<TableSnapshot> export_state(wire::ShardState& state,
                                                            std::vector<Blob>& frames);
  /// `restore` and `add_rows` fill a replica's empty shard. They throw an IoError for data that
  /// does not fit the model.
  void restore(const wire::ShardState& state, std::span<const Blob> frames);
  void add_rows(const wire::ShardRows& rows, std::span<const Blob> frames);

 private:
  [[nodiscard]] bool keeps_moving_average() const {
    return runtime_.plan.optimization.dense.averages();
  }
  void load(const wire::Launch& launch, const ShardMap& map);
  /// Lists the slots' dense gradients in `terms_`.
  void collect_terms(std::span<const Gradient> slots);
  /// The next update's number, counted from 1, and its learning rate.
  [[nodiscard]] UpdateStep update_step(const OptimizerChoice& choice, float rate_divisor) const;
  void step_dense(int64_t records, double total_weight, float rate_divisor);
  void step_tables(std::span<const Gradient> slots, double total_weight, float rate_divisor);

  RuntimeContext runtime_;
  int64_t last_version_;  // Where the learning rate's schedule ends.
  /// Makes running statistics, such as batch normalization's, move less in a step that has under
  /// half the records of a full step.
  StatisticsRate statistics_rate_{runtime_.plan};
  FloatRange range_;
  ThreadPool pool_;
  DenseUpdate update_;  // Applies the optimizer to the dense weights.

  int64_t first_version_;  // The version that this shard started from.
  int64_t version_;
  int64_t updates_ = 0;  // The optimizer's step count, which Adam's bias correction uses.
  wire::Totals training_totals_;
  DivergenceDetector divergence_;

  // The dense weights at this version and the one before. Workers read them in place, so a step
  // writes a new blob and never changes an old one.
  Blob current_weights_;
  Blob previous_;
  std::vector<std::vector<float>> state_;  // The dense optimizer's variables, such as momentum.
  std::vector<std::span<float>> optimizer_state_views_;
  std::vector<float> average_;  // The weights' moving average. Empty unless the job asks for one.
  TableSet tables_;

  Blob summed_;  // The weighted sum of the dense gradients that `sum_early` has freed in this step.
  std::vector<WeightedGradient> terms_;  // The dense gradients to add up next.
};

}  // namespace edl
