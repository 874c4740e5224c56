#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/checkpoint/load.h"
#include "core/checkpoint/save.h"

namespace edl::test {

/// The tensors `fc.weight` [2, 3] (transposed in memory), `fc.bias` [2] and `norm.running_var`
/// [20], and the tables `users` (rows of 4 floats) and `items` (rows of 1 float, ids below 3).
StateLayout toy_layout();

Optimization optimization_named(const std::string& name);

/// The path of the first file in `folder` whose name starts with `prefix`.
std::string file_starting(FileSystem& files, const std::string& folder, std::string_view prefix);

/// A toy model's state, split into shards, with no master, server or worker running.
class ToyCluster {
 public:
  ToyCluster(FileSystem& files, int shards, const StateSource& source = {},
             const std::string& optimizer = "adam", LifeCycle users = {});

  /// Takes one step, with gradients that are a function of the version and the ids in `users`.
  void step(const std::vector<uint64_t>& users = {1, 2, 3, 4, 5, 6, 7, ~0ULL});

  /// Saves into the folder `run/checkpoints`.
  Committed save(int64_t keep = 0, uint64_t generation = 1);

  [[nodiscard]] std::vector<float> user_row(uint64_t id) const;

  TrainingState state;
  std::string previous_digest;  // Of the last checkpoint that was saved or resumed from.
  std::vector<float> weights;
  std::vector<std::vector<float>> state_variables;
  std::vector<TableSet> tables;  // Per shard.

 private:
  /// A shard's part of a flat vector. The shards' boundaries fall inside tensors.
  [[nodiscard]] std::span<float> piece(std::vector<float>& vector, int shard) const;

  FileSystem* files_;
  int shards_;
  StateLayout layout_;
  Optimization optimization_;
};

}  // namespace edl::test
