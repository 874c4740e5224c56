// Fills a shard of the model with seeded initial values, with given weights, or from a checkpoint
// to resume. Tables here are embedding tables.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/base/file_system.h"
#include "core/checkpoint/column_change.h"
#include "core/optim/optimizer.h"
#include "core/schema/state_layout.h"
#include "core/table/table_set.h"

namespace edl {

/// Where the weights and the optimizer's state are loaded from.
struct StateSource {
  std::string path;  // A checkpoint's folder, a safetensors file, or empty for initial values only.
  bool with_optimizer = false;
  std::vector<std::string> skip;  // Globs of tensors and tables that keep their initial values.
  /// Whether the model's version (its count of steps) restarts at 0. The version at which each
  /// embedding row was last updated drops by as much, to 0 or below, so that the row keeps its age.
  bool new_run = false;
  /// If set, a safetensors file with every tensor and table. It replaces the seeded initial values.
  std::string initial_values_file;
  /// Names of tensors that `path` may hold although the model does not load them.
  std::vector<std::string> tolerated_extra_tensors;
  /// Set when the checkpoint was trained on other columns.
  std::optional<ColumnChange> column_change;

  [[nodiscard]] bool skips_tensor(const std::string& name) const;
  /// A glob matches a table by `NAME` or by `NAME.weight`.
  [[nodiscard]] bool skips_table(const std::string& name) const;
};

/// The memory to fill: the share of the model that shard number `shard` of `shards` holds.
struct ShardTarget {
  int shard = 0;
  int shards = 1;
  int64_t first = 0;  // Where `weights` starts in the vector of all dense weights.
  std::span<float> weights;
  std::vector<std::span<float>> state_variables;  // The optimizer's, each as long as `weights`.
  TableSet* tables = nullptr;                     // Empty on entry.
};

/// Reports where the source does not fit the model. Reads only manifests and headers.
void check_weights_source(FileSystem& files, const StateSource& source, const StateLayout& layout,
                          const Optimization& optimization, Problems& problems);

/// Writes every float of `target`, whatever number of shards wrote the source. Returns how many
/// updates the optimizer's state has seen, which is 0 unless it was loaded. Throws a UserError when
/// the source does not fit, or a file that it needs does not match its checksum.
int64_t load_shard(FileSystem& files, const StateSource& source, const StateLayout& layout,
                   const Optimization& optimization, uint64_t seed, const ShardTarget& target);

}  // namespace edl
