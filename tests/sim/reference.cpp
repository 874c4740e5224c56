#include "tests/sim/reference.h"

#include <cmath>
#include <cstring>

#include <fmt/core.h>

#include "core/base/blob.h"
#include "core/base/denormals.h"
#include "core/checkpoint/load.h"
#include "core/graph/graph.h"
#include "core/job/schedule.h"
#include "core/master/score_collector.h"
#include "core/optim/clip.h"
#include "core/protocol/shard_map.h"
#include "core/worker/metric_scores.h"
#include "tests/sim/jobs.h"
#include "tests/support/memory_file_system.h"

namespace edl::sim {
namespace {

Blob aligned_copy(const std::vector<float>& values) {
  return HeapAllocator().copy_of(std::span(values));
}

bool same_bits(std::span<const float> a, std::span<const float> b) {
  return a.size() == b.size() &&
         (a.empty() || std::memcmp(a.data(), b.data(), a.size_bytes()) == 0);
}

/// Calls `visit(table, id, offset of its row)` for each id.
template <typename Visit>
void each_id(const StateLayout& layout, const TableIds& ids, const Visit& visit) {
  size_t next = 0;
  size_t offset = 0;
  for (size_t table = 0; table < ids.counts.size(); ++table) {
    for (uint32_t i = 0; i < ids.counts[table]; ++i, offset += layout.tables[table].dim) {
      visit(table, ids.ids[next++], offset);
    }
  }
}

/// `unseen` gives the rows that the state lacks, or is null for zeros.
Blob rows_of(const Plan& plan, const ModelState& state, const TableIds& ids,
             const TableSet* unseen) {
  const StateLayout& layout = plan.model.layout();
  std::vector<float> rows(row_floats(layout, ids.counts));
  if (unseen != nullptr) unseen->read({.ids = ids.ids, .counts = ids.counts}, {}, rows);
  each_id(layout, ids, [&](size_t table, uint64_t id, size_t offset) {
    const auto row = state.tables[table].find(id);
    if (row != state.tables[table].end()) {
      std::copy_n(row->second.begin(), layout.tables[table].dim, &rows[offset]);
    } else if (layout.tables[table].life_cycle.min_count > 1) {
      std::fill_n(&rows[offset], layout.tables[table].dim, 0);
    }
  });
  return aligned_copy(rows);
}

/// The tables with no life cycle, in which every unseen id reads as its initial value.
std::vector<TableSpec> plain_tables(std::vector<TableSpec> tables) {
  for (TableSpec& table : tables) table.life_cycle = {};
  return tables;
}

struct SlotResult {
  double records = 0;
  Blob dense;
  TableIds ids;
  Blob initial_rows;
  Blob rows;
};

class SerialTrainer {
 public:
  explicit SerialTrainer(const Plan& plan)
      : plan_(plan),
        layout_(plan.model.layout()),
        schedule_(plan.job.train, plan.train.records),
        network_(plan.model.make_network({.max_records = plan.job.train.minibatch_size})),
        no_rows_(plain_tables(layout_.tables), plan.optimization.tables.optimizer, plan.job.seed) {
    state_.dense.resize(layout_.size);
    state_.tables.resize(layout_.tables.size());
    state_.waiting.resize(layout_.tables.size());
    state_.last_used.resize(layout_.tables.size());
    state_.expired.resize(layout_.tables.size());
    for (const TensorSpec& tensor : layout_.tensors) {
      initialize(tensor, plan.job.seed,
                 std::span(state_.dense).subspan(tensor.offset, tensor.size()));
    }
    for (const StateVariable& variable : plan.optimization.dense.optimizer->state_variables()) {
      optimizer_state_.emplace_back(layout_.size, variable.initial);
    }
  }

  ModelState train() {
    const FlushDenormals flush;
    if (plan_.segments.empty()) train_on(plan_.train);
    Segment placed;
    for (const Segment& segment : plan_.segments) {
      placed.records = segment.records;
      schedule_ = Schedule(plan_.job.train, placed);
      train_on({.records = segment.records, .fingerprint = segment.fingerprint});
      placed.first_version = schedule_.last_version();
      ++placed.first_epoch;
    }
    if (!average_.empty()) state_.dense = average_;
    return state_;
  }

 private:
  void train_on(const PreparedData& data) {
    data_ = open_simulated(plan_, data,
                           {.minibatch_size = plan_.job.train.minibatch_size,
                            .seed = static_cast<uint64_t>(plan_.job.seed)});
    for (int64_t step = schedule_.first_version(); step < schedule_.last_version(); ++step) {
      std::vector<SlotResult> slots;
      double records = 0;
      for (int64_t slot = 0; slot < schedule_.slots_in(step); ++slot) {
        records += slots.emplace_back(compute(schedule_.minibatch(step, slot))).records;
      }
      step_dense(step, mean_dense(slots, records), records);
      step_tables(step, slots, records);
      expire(step + 1);
      step_average(step);
    }
  }

  SlotResult compute(MinibatchNumber number) {
    data_->load(number.pass, number.index, minibatch_);
    SlotResult slot{.records = static_cast<double>(minibatch_.records),
                    .dense = aligned_copy(state_.dense),
                    .ids = network_->collect_ids(minibatch_)};
    count_ids();
    const Blob weights = aligned_copy(state_.dense);
    slot.initial_rows = rows_of(plan_, state_, slot.ids, &no_rows_);
    slot.rows = HeapAllocator().allocate(slot.initial_rows.size());
    network_->train(minibatch_, RandomKey(plan_.job.seed).with(number.pass).with(number.index),
                    {.dense = weights.as<float>(), .rows = slot.initial_rows.as<float>()},
                    {.dense = slot.dense.as<float>(), .rows = slot.rows.as<float>()});
    if (plan_.optimization.clip_norm) {
      std::vector<std::span<float>> parts;
      for (const TensorSpec& tensor : layout_.tensors) {
        if (tensor.momentum) continue;
        parts.push_back(slot.dense.as<float>().subspan(tensor.offset, tensor.size()));
      }
      parts.push_back(slot.rows.as<float>());
      clip_gradient(parts, *plan_.optimization.clip_norm);
    }
    return slot;
  }

  [[nodiscard]] std::vector<float> mean_dense(const std::vector<SlotResult>& slots,
                                              double records) const {
    const auto full = static_cast<double>(plan_.job.train.minibatch_size);
    std::vector<float> mean(layout_.size);
    for (const SlotResult& slot : slots) {
      const auto weight = static_cast<float>(slot.records / full);
      const std::span<const float> gradient = slot.dense.as<float>();
      for (size_t i = 0; i < mean.size(); ++i) {
        mean[i] =
            &slot == slots.data() ? weight * gradient[i] : std::fma(weight, gradient[i], mean[i]);
      }
    }
    for (float& value : mean) value *= static_cast<float>(full / records);
    return mean;
  }

  [[nodiscard]] UpdateStep update_at(int64_t step, const OptimizerChoice& choice) const {
    return {.count = step + 1,
            .learning_rate = choice.learning_rate(step, schedule_.last_version())};
  }

  void step_dense(int64_t step, const std::vector<float>& mean, double records) {
    const int64_t full = std::min(plan_.train.records,
                                  plan_.job.train.grads_to_wait * plan_.job.train.minibatch_size);
    const float share = std::min(1.0F, static_cast<float>(2 * records) / static_cast<float>(full));
    for (const TensorSpec& tensor : layout_.tensors) {
      if (tensor.frozen) continue;
      const auto weights = std::span(state_.dense).subspan(tensor.offset, tensor.size());
      const auto gradient = std::span(mean).subspan(tensor.offset, tensor.size());
      if (tensor.momentum) {
        const float momentum = *tensor.momentum * share;
        for (size_t i = 0; i < weights.size(); ++i) {
          weights[i] = std::fma(momentum, gradient[i], (1 - momentum) * weights[i]);
        }
        continue;
      }
      std::vector<float*> state;
      state.reserve(optimizer_state_.size());
      for (std::vector<float>& variable : optimizer_state_)
        state.push_back(&variable[tensor.offset]);
      const OptimizerChoice& choice = plan_.optimization.dense;
      choice.optimizer->update(update_at(step, choice), gradient, weights, weights, state);
    }
  }

  void step_average(int64_t step) {
    const double share = plan_.optimization.dense.averaged_share_of_steps;
    if (share == 0) return;
    if (step == 0) average_ = state_.dense;
    const auto gain = static_cast<float>(1 / (1 + (share * static_cast<double>(step))));
    for (const TensorSpec& tensor : layout_.tensors) {
      for (int64_t i = tensor.offset; i < tensor.offset + tensor.size(); ++i) {
        const float latest = state_.dense[i];
        average_[i] = tensor.momentum ? latest : std::fma(gain, latest - average_[i], average_[i]);
      }
    }
  }

  void step_tables(int64_t step, const std::vector<SlotResult>& slots, double records) {
    const OptimizerChoice& choice = plan_.optimization.tables;
    std::map<std::pair<size_t, uint64_t>, std::vector<float>> sums;
    for (const SlotResult& slot : slots) {
      const auto share = static_cast<float>(slot.records / records);
      each_id(layout_, slot.ids, [&](size_t table, uint64_t id, size_t offset) {
        const auto dim = static_cast<size_t>(layout_.tables[table].dim);
        const auto [sum, is_first] = sums.try_emplace({table, id}, dim);
        for (size_t i = 0; i < dim; ++i) {
          const float value = slot.rows.as<float>()[offset + i];
          sum->second[i] = is_first ? share * value : std::fma(share, value, sum->second[i]);
        }
      });
    }
    for (const auto& [key, sum] : sums) {
      const auto [table, id] = key;
      state_.last_used[table][id] = step + 1;
      if (!state_.tables[table].contains(id)) {
        if (state_.waiting[table][id] < layout_.tables[table].life_cycle.min_count) continue;
        state_.waiting[table].erase(id);
        state_.tables[table][id] = new_row(table, id);
      }
      float* row = state_.tables[table][id].data();
      choice.optimizer->update_rows(update_at(step, choice), std::ssize(sum), sum, {&row, 1});
    }
  }

  /// Counts the minibatch's ids that have no row, from its records.
  void count_ids() {
    const std::vector<TableUse>& uses = plan_.model.graph().table_uses;
    for (size_t table = 0; table < uses.size(); ++table) {
      for (const int field : uses[table].fields) {
        for (const uint64_t id : minibatch_.ids[field].values) {
          if (id == uses[table].padding_id || state_.tables[table].contains(id)) continue;
          ++state_.waiting[table][id];
        }
      }
    }
  }

  [[nodiscard]] std::vector<float> new_row(size_t table, uint64_t id) const {
    std::vector<uint32_t> counts(layout_.tables.size());
    counts[table] = 1;
    std::vector<float> row(layout_.tables[table].dim);
    no_rows_.read({.ids = {&id, 1}, .counts = counts}, {}, row);
    for (const StateVariable& kept : plan_.optimization.tables.optimizer->state_variables()) {
      row.insert(row.end(), layout_.tables[table].dim, kept.initial);
    }
    return row;
  }

  void expire(int64_t version) {
    for (size_t table = 0; table < layout_.tables.size(); ++table) {
      const int64_t steps = layout_.tables[table].life_cycle.expire_after_steps;
      std::erase_if(state_.last_used[table], [&](const auto& used) {
        if (steps == 0 || version - used.second < steps) return false;
        state_.waiting[table].erase(used.first);
        state_.expired[table] += static_cast<int64_t>(state_.tables[table].erase(used.first));
        return true;
      });
    }
  }

  const Plan& plan_;
  const StateLayout& layout_;
  Schedule schedule_;
  std::unique_ptr<Dataset> data_;
  std::unique_ptr<Network> network_;
  TableSet no_rows_;
  Minibatch minibatch_;
  ModelState state_;
  std::vector<std::vector<float>> optimizer_state_;
  std::vector<float> average_;
};

/// How the counts and the ages in `tables` differ from those of `state`, or "".
std::string life_cycle_difference(const ModelState& state, TableSet& tables) {
  if (tables.expired_counts() != state.expired) return "other numbers of rows have expired";
  const std::shared_ptr<TableSnapshot> snapshot = tables.snapshot();
  for (size_t table = 0; table < state.tables.size(); ++table) {
    std::map<uint64_t, int64_t> waiting;
    std::map<uint64_t, int64_t> last_used;
    for (const RowKind kind : row_kinds) {
      const RowBatch all = snapshot->take(table, int64_t{1} << 40U, kind);
      for (size_t i = 0; i < all.ids.size(); ++i) {
        last_used[all.ids[i]] = all.versions[i];
        if (kind == RowKind::waiting) waiting[all.ids[i]] = std::lround(all.weights[i]);
      }
    }
    if (waiting != state.waiting[table]) return "the counts of the waiting ids differ";
    if (last_used != state.last_used[table]) return "the ages differ";
  }
  return "";
}

}  // namespace

ModelState train_serially(const Plan& plan) { return SerialTrainer(plan).train(); }

MetricValues evaluate_serially(const Plan& plan, const ModelState& state) {
  const int64_t size = plan.job.train.minibatch_size;
  const PreparedData& scoring = plan.scoring_data.value();
  const std::unique_ptr<Dataset> data =
      open_simulated(plan, scoring,
                     {.use = ReadOptions::Use::evaluate,
                      .minibatch_size = size,
                      .seed = static_cast<uint64_t>(plan.job.seed)});
  const std::unique_ptr<Network> network = plan.model.make_network({.max_records = size});
  const Blob weights = aligned_copy(state.dense);
  Minibatch minibatch;
  test::MemoryFileSystem files;
  HeapAllocator allocator;
  NullLogger log;
  const std::unique_ptr<ScoreCollector> collector =
      make_evaluation_collector({.plan = plan, .files = files, .allocator = allocator, .log = log});
  for (int64_t index = 0; index * size < scoring.records; ++index) {
    data->load(0, index, minibatch);
    const Blob rows = rows_of(plan, state, network->collect_ids(minibatch), nullptr);
    const Inference inference =
        network->infer(minibatch, {.dense = weights.as<float>(), .rows = rows.as<float>()});
    collector->take(metric_scores(
        plan,
        {.records = minibatch.records, .labels = minibatch.labels, .groups = minibatch.groups},
        inference));
  }
  return collector->finish().metrics;
}

int64_t records_in_job(const Plan& plan) {
  const Schedule schedule(plan.job.train, plan.train.records);
  const int64_t size = plan.job.train.minibatch_size;
  int64_t records = 0;
  for (int64_t step = 0; step < schedule.last_version(); ++step) {
    for (int64_t slot = 0; slot < schedule.slots_in(step); ++slot) {
      records += std::min(size, plan.train.records - (schedule.minibatch(step, slot).index * size));
    }
  }
  return records;
}

std::string difference(const Plan& plan, const ModelState& state, FileSystem& files,
                       const std::string& checkpoint) {
  const StateLayout& layout = plan.model.layout();
  std::vector<float> dense(layout.size);
  std::vector<std::vector<float>> variables(plan.optimization.dense.stored_variables().size(),
                                            dense);
  TableSet tables(layout.tables, plan.optimization.tables.optimizer, plan.job.seed);
  load_shard(files, {.path = checkpoint, .with_optimizer = true}, layout, plan.optimization,
             plan.job.seed,
             {.weights = dense,
              .state_variables = {variables.begin(), variables.end()},
              .tables = &tables});
  if (!same_bits(dense, state.dense)) return "the dense weights differ";

  TableIds ids;
  for (size_t table = 0; table < state.tables.size(); ++table) {
    if (tables.row_counts()[table] != std::ssize(state.tables[table])) {
      return fmt::format("table {} has other rows", table);
    }
    ids.counts.push_back(state.tables[table].size());
    for (const auto& [id, row] : state.tables[table]) ids.ids.push_back(id);
  }
  std::vector<float> rows(row_floats(layout, ids.counts));
  tables.read({.ids = ids.ids, .counts = ids.counts}, {}, rows);
  if (!same_bits(rows, rows_of(plan, state, ids, nullptr).as<float>())) return "the rows differ";
  return life_cycle_difference(state, tables);
}

}  // namespace edl::sim
