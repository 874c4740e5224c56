#pragma once

#include <cstdint>
#include <string>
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

/// For training: the newest whole checkpoint, and a generation number that the run has never used,
/// in this command or an earlier one. Newer checkpoints, which are damaged, are set aside. It reads
/// whole checkpoints, which is too slow for an event handler.
StartingPoint find_starting_point(const Plan& plan, FileSystem& files, uint64_t last_generation);

}  // namespace edl
