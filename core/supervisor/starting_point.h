#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/file_system.h"
#include "core/job/plan.h"

namespace edl {

/// Where a generation begins.
struct StartingPoint {
  uint64_t generation = 0;
  std::string checkpoint;  // Empty when training starts without a checkpoint.
  int64_t version = 0;
  int64_t records_trained = 0;
  std::vector<std::string> warnings;
};

/// The code of the error that refuses to resume a run whose checkpoints are all damaged.
inline constexpr std::string_view no_whole_checkpoint_code = "no_whole_checkpoint";

struct CheckpointSearch {
  /// Whether to read the tables' parts. The servers read and verify them anyway, so this is only
  /// for when a server has found one damaged.
  bool verifies_table_files = false;
  bool must_find = false;  // If false, training starts anew when no checkpoint is whole.
};

/// For training: the newest whole checkpoint, and a generation number that the run has never used,
/// in this command or an earlier one. Newer checkpoints, which are damaged, are set aside. It reads
/// whole files, which is too slow for an event handler.
StartingPoint find_starting_point(const Plan& plan, FileSystem& files, uint64_t last_generation,
                                  CheckpointSearch search);

}  // namespace edl
