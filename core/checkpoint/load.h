// Fills a shard with its usual initial values, with given weights, or from a checkpoint to resume.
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

struct StateSource {
  std::string path;  // A checkpoint's folder, a safetensors file, or empty for the seed alone.
  bool with_optimizer = false;
  std::vector<std::string> skip;  // Globs of tensors and tables that keep their initial values.
  /// The version restarts at 0. Rows keep their ages, so their versions go below 0.
  bool new_run = false;
  /// A safetensors file with every tensor and table, which then takes the seed's place.
  std::string base;
  /// Names of tensors that the file may hold although the model does not load them.
  std::vector<std::string> constants;
  std::optional<ColumnChange> change;  // Set when the checkpoint was trained on other columns.

  [[nodiscard]] bool skips_tensor(const std::string& name) const;
  /// A glob matches a table by `NAME` or by `NAME.weight`.
  [[nodiscard]] bool skips_table(const std::string& name) const;
};

struct ShardTarget {
  int shard = 0;
  int shards = 1;
  int64_t first = 0;  // Where `weights` starts in the vector of all dense weights.
  std::span<float> weights;
  std::vector<std::span<float>> state_variables;  // The optimizer's, each like `weights`.
  TableSet* tables = nullptr;                     // Empty on entry.
};

/// Reports where the source does not fit the model. Reads only manifests and headers.
void check_source(FileSystem& files, const StateSource& source, const StateLayout& layout,
                  const Optimization& optimization, Problems& problems);

/// Writes every float of the target, whatever number of servers wrote the source. Returns how many
/// updates the optimizer's state has seen, which is 0 unless it was loaded. Throws a UserError when
/// the source does not fit, or a file that it needs does not match its checksum.
int64_t load_shard(FileSystem& files, const StateSource& source, const StateLayout& layout,
                   const Optimization& optimization, uint64_t seed, const ShardTarget& target);

}  // namespace edl
