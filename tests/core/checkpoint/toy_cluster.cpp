#include "tests/core/checkpoint/toy_cluster.h"

#include <algorithm>
#include <cmath>

#include "core/checkpoint/catalog.h"

namespace edl::test {

StateLayout toy_layout() {
  const Initializer uniform{.kind = Initializer::Kind::uniform, .scale = 1};
  return {.tensors = {{.name = "fc.weight",
                       .shape = {2, 3},
                       .initializer = uniform,
                       .stored_axes = {2, 3},
                       .memory_order = {1, 0}},
                      {.name = "fc.bias", .shape = {2}, .offset = 16, .initializer = uniform},
                      {.name = "norm.running_var",
                       .shape = {20},
                       .offset = 32,
                       .initializer = {.scale = 1},
                       .momentum = 0.1F}},
          .size = 64,
          .tables = {{.name = "users", .dim = 4, .initializer = uniform},
                     {.name = "items", .dim = 1, .id_limit = 3}}};
}

Optimization optimization_named(const std::string& name) {
  Problems problems;
  return read_optimization(config::parse_value("{name='" + name + "'}"), config::parse_value("{}"),
                           problems);
}

std::string file_starting(FileSystem& files, const std::string& folder, std::string_view prefix) {
  const std::vector<std::string> names = files.list(folder);
  const auto found = std::ranges::find_if(
      names, [&](const std::string& name) { return name.starts_with(prefix); });
  EDL_ASSERT(found != names.end());
  return folder + "/" + *found;
}

ToyCluster::ToyCluster(FileSystem& files, int shards, const StateSource& source,
                       const std::string& optimizer, LifeCycle users)
    : files_(&files),
      shards_(shards),
      layout_(toy_layout()),
      optimization_(optimization_named(optimizer)) {
  layout_.tables[0].life_cycle = users;
  weights.assign(layout_.size, NAN);
  state_variables.assign(optimization_.dense.optimizer->state_variables().size(), weights);
  for (int shard = 0; shard < shards; ++shard) {
    ShardTarget target{
        .shard = shard,
        .shards = shards,
        .first = piece(weights, shard).data() - weights.data(),
        .weights = piece(weights, shard),
        .tables = &tables.emplace_back(layout_.tables, optimization_.tables.optimizer, 0)};
    for (std::vector<float>& variable : state_variables)
      target.state_variables.push_back(piece(variable, shard));
    state.optimizer_updates = load_shard(files, source, layout_, optimization_, 0, target);
  }
  if (source.new_run || !source.with_optimizer) return;
  const Manifest manifest = open_checkpoint(files, source.path).manifest;
  state.version = manifest.state.version;
  previous_digest = manifest.weights_digest;
}

std::span<float> ToyCluster::piece(std::vector<float>& vector, int shard) const {
  const int64_t first = layout_.size * shard / shards_;
  return std::span(vector).subspan(first, (layout_.size * (shard + 1) / shards_) - first);
}

void ToyCluster::step(const std::vector<uint64_t>& users) {
  const RandomKey key(++state.version);
  const UpdateStep update{.count = ++state.optimizer_updates, .learning_rate = 0.1F};
  for (const TensorSpec& tensor : layout_.tensors) {
    for (int64_t i = tensor.offset; i < tensor.offset + tensor.size(); ++i) {
      const float gradient = key.normal(i);
      if (tensor.momentum) {
        weights[i] += gradient;
        continue;
      }
      std::vector<float*> own;
      own.reserve(state_variables.size());
      for (std::vector<float>& variable : state_variables) own.push_back(&variable[i]);
      optimization_.dense.optimizer->update(update, {&gradient, 1}, {&weights[i], 1},
                                            {&weights[i], 1}, own);
    }
  }
  for (int shard = 0; shard < shards_; ++shard) {
    TableIds own{.counts = {0, 0}};
    std::vector<float> gradients;
    for (const uint64_t id : users) {
      if (shard_of_id(id, shards_) != shard) continue;
      own.ids.push_back(id);
      ++own.counts.front();
      for (int i = 0; i < 4; ++i) gradients.push_back(key.with(id).normal(i));
    }
    own.occurrences.assign(own.ids.size(), 1);
    const RowGradient only{
        .request = {own.ids, own.counts}, .rows = gradients, .occurrences = own.occurrences};
    tables[shard].apply({&only, 1}, update, state.version);
  }
}

Committed ToyCluster::save(int64_t keep, uint64_t generation) {
  const Provenance provenance{.job = "seed = 0\n"};
  CommitRequest request{.checkpoints = "run/checkpoints",
                        .staging = staging_folder("run/checkpoints", state.version, generation),
                        .state = state,
                        .previous_digest = previous_digest,
                        .provenance = &provenance,
                        .layout = &layout_,
                        .optimization = &optimization_,
                        .keep = keep};
  request.dense.state_variables.resize(state_variables.size());
  HeapAllocator heap;
  for (int shard = 0; shard < shards_; ++shard) {
    request.dense.weights.push_back(heap.copy_of(piece(weights, shard)));
    for (size_t variable = 0; variable < state_variables.size(); ++variable) {
      request.dense.state_variables[variable].push_back(
          heap.copy_of(piece(state_variables[variable], shard)));
    }
    request.table_receipts.push_back(save_tables(
        *files_, request.staging, shard, *tables[shard].snapshot(),
        {request.checkpoints, state.version, previous_digest, shards_, keep, state.best_version}));
  }
  Committed committed = commit(*files_, request);
  previous_digest = committed.weights_digest;
  return committed;
}

std::vector<float> ToyCluster::user_row(uint64_t id) const {
  const std::vector<uint32_t> counts = {1, 0};
  std::vector<float> row(4);
  tables[shard_of_id(id, shards_)].read({{&id, 1}, counts}, {.unseen_zeros = true}, row);
  return row;
}

}  // namespace edl::test
