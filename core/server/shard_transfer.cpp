// Copies a shard (one parameter server's part of the model) to its replica, a standby server.
// Frames are the data blobs of a message. The dense state's frames are the weights, each of the
// optimizer's variables, and the weights' moving average if the job keeps one. Each covers
// `range_`, this shard's stretch of the dense weights.
#include <algorithm>

#include "core/server/shard.h"

namespace edl {
namespace {

void expect_to_fit_replica(bool fits) {
  if (!fits) throw IoError("a server sent its replica a state that does not fit the job");
}

template <typename Value>
std::vector<Value> values_in(const Blob& frame, size_t count) {
  expect_to_fit_replica(frame.size() == count * sizeof(Value));
  return {frame.as<Value>().begin(), frame.as<Value>().end()};
}

}  // namespace

std::shared_ptr<TableSnapshot> Shard::export_state(wire::ShardState& state,
                                                   std::vector<Blob>& frames) {
  state.set_version(version_);
  state.set_optimizer_updates(updates_);
  *state.mutable_totals() = training_totals_;
  // `divergence_` is the state of the check for a diverging loss. A step's relative loss is its
  // loss divided by roughly that of a model that outputs zeros.
  if (const auto least = divergence_.least_relative_loss) state.set_least_relative_loss(*least);
  state.set_high_loss_steps(divergence_.high_loss_steps);
  // For each embedding table, how many rows have been dropped so far for going unused too long.
  for (const int64_t rows : tables_.expired_counts()) state.add_table_expired(rows);

  frames = {current_weights_};
  for (const std::span<float> variable : optimizer_state_views_) {
    frames.push_back(runtime_.allocator.copy_of(variable));
  }
  if (keeps_moving_average()) frames.push_back(runtime_.allocator.copy_of(std::span(average_)));
  return tables_.snapshot();
}

void Shard::restore(const wire::ShardState& state, std::span<const Blob> frames) {
  std::vector<std::span<float>> targets = {current_weights_.as<float>()};
  targets.insert(targets.end(), optimizer_state_views_.begin(), optimizer_state_views_.end());
  if (keeps_moving_average()) targets.emplace_back(average_);
  const std::vector<TableSpec>& tables = runtime_.plan.model.layout().tables;
  expect_to_fit_replica(frames.size() == targets.size() &&
                        state.table_expired_size() == std::ssize(tables));
  for (size_t i = 0; i < frames.size(); ++i) {
    expect_to_fit_replica(frames[i].size() == range_.bytes());
    std::copy_n(frames[i].as<float>().data(), range_.count, targets[i].data());
  }

  first_version_ = version_ = state.version();
  updates_ = state.optimizer_updates();
  training_totals_ = state.totals();
  divergence_ = {.high_loss_steps = state.high_loss_steps()};
  if (state.has_least_relative_loss())
    divergence_.least_relative_loss = state.least_relative_loss();
  for (int table = 0; table < state.table_expired_size(); ++table) {
    tables_.set_expired(table, state.table_expired(table));
  }
}

// The frames hold the embedding rows' ids, versions and weights, and then each optimizer variable.
// A waiting id has not occurred often enough to get a row, and its one weight is its count.
void Shard::add_rows(const wire::ShardRows& rows, std::span<const Blob> frames) {
  const Plan& plan = runtime_.plan;
  const std::vector<TableSpec>& tables = plan.model.layout().tables;
  const size_t variables =
      rows.waiting() ? 0 : plan.optimization.tables.optimizer->state_variables().size();
  expect_to_fit_replica(rows.table() < tables.size() && frames.size() == 3 + variables);
  const size_t count = frames[0].size() / sizeof(uint64_t);
  const size_t floats = count * (rows.waiting() ? 1 : tables[rows.table()].dim);
  RowBatch batch{.ids = values_in<uint64_t>(frames[0], count),
                 .versions = values_in<int64_t>(frames[1], count),
                 .weights = values_in<float>(frames[2], floats)};
  for (const Blob& frame : frames.subspan(3)) {
    batch.state_variables.push_back(values_in<float>(frame, floats));
  }
  // A row's version is the step that last changed it. `vacant_version` marks a removed row.
  expect_to_fit_replica(std::ranges::count(batch.versions, vacant_version) == 0);
  const RowKind kind = rows.waiting() ? RowKind::waiting : RowKind::row;
  // `insert` returns an id that already had a row, if there is one.
  expect_to_fit_replica(!tables_.insert(rows.table(), batch, kind));
}

}  // namespace edl
