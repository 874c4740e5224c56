#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/file_system.h"
#include "core/job/plan.h"

namespace edl {

/// The state that a generation starts from. A generation is the stretch of a run from one time that
/// the parameter servers all load their state afresh, as after a failure, until the next.
struct StartingPoint {
  uint64_t generation = 0;
  std::string checkpoint;  // Empty when training starts without a checkpoint.
  int64_t version = 0;     // The number of training steps taken so far.
  int64_t records_trained = 0;
  std::vector<std::string> warnings;
};

/// The code of the error that refuses to resume a run whose checkpoints are all damaged.
inline constexpr std::string_view no_whole_checkpoint_code = "no_whole_checkpoint";

struct CheckpointSearch {
  /// Whether to verify the embedding tables' files too. The servers verify them anyway on loading,
  /// so this is set only after a server has found a damaged file.
  bool verifies_table_files = false;
  bool fails_if_all_damaged = false;  // If false, training then starts anew.
};

/// For training, returns the newest intact checkpoint and a generation number that the run has
/// never used, even before a resume. Newer checkpoints, which are damaged, are moved aside. This
/// function reads entire files, so it is too slow to call from an event handler.
StartingPoint find_starting_point(const Plan& plan, FileSystem& files, uint64_t last_generation,
                                  CheckpointSearch search);

}  // namespace edl
