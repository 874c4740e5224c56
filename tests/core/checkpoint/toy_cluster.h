#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/checkpoint/load.h"
#include "core/checkpoint/save.h"

namespace edl::test {

/// `fc.weight` [2, 3], which lies transposed in memory, `fc.bias` [2] and `norm.running_var` [20];
/// the tables `users` of 4 floats, and `items` of 1 float for ids below 3.
StateLayout toy_layout();

Optimization optimization_named(const std::string& name);

/// The state of a toy model on some shards, with no roles around it.
class ToyCluster {
 public:
  ToyCluster(FileSystem& files, int shards, const StateSource& source = {},
             const std::string& optimizer = "adam");

  /// One step, with gradients that follow from the version and the ids of `users`.
  void step(const std::vector<uint64_t>& users = {1, 2, 3, 4, 5, 6, 7, ~0ULL});

  /// Saves into the folder `run/checkpoints`.
  Committed save(int64_t keep = 0, uint64_t generation = 1);

  [[nodiscard]] std::vector<float> user_row(uint64_t id) const;

  TrainingState state;
  std::vector<float> weights;
  std::vector<std::vector<float>> state_variables;
  std::vector<TableSet> tables;  // Per shard.

 private:
  /// A shard's part of a flat vector. The cuts fall inside tensors.
  [[nodiscard]] std::span<float> piece(std::vector<float>& vector, int shard) const;

  FileSystem* files_;
  int shards_;
  StateLayout layout_;
  Optimization optimization_;
};

}  // namespace edl::test
