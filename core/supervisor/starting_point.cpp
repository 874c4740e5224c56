// Finds the checkpoint that a generation starts from, and gives the generation its number. A new
// generation begins whenever the parameter servers must all load their state afresh.
#include "core/supervisor/starting_point.h"

#include <algorithm>
#include <charconv>

#include <fmt/core.h>

#include "core/checkpoint/catalog.h"
#include "core/checkpoint/format.h"

namespace edl {
namespace {

/// Returns a generation number that the run has never used, and records it in the run's folder.
/// `last` is this process's previous generation, or 0 if the job is only starting.
uint64_t claim_generation(FileSystem& files, const std::string& run_folder, uint64_t last) {
  const std::string path = run_folder + "/generation";
  uint64_t recorded = 0;
  if (files.exists(path)) {
    const std::string text = files.read_text(path);
    std::from_chars(text.data(), text.data() + text.size(), recorded);
  }
  const uint64_t generation = std::max(last, recorded) + 1;
  try {
    files.replace_text(path, fmt::format("{}\n", generation));
  } catch (const IoError&) {
    // A disk that is full for a moment should not end a job that is under way.
    if (last == 0) throw;
  }
  return generation;
}

/// Moves away the damaged checkpoints above `start_version`. Training will reach their versions
/// again, and would overwrite what is still intact in them.
void set_aside_newer(FileSystem& files, const std::string& checkpoints, int64_t start_version,
                     std::vector<std::string>& warnings) {
  for (;;) {
    const std::vector<int64_t> versions = checkpoint_versions(files, checkpoints);
    if (versions.empty() || versions.back() <= start_version) return;
    const std::string aside = set_aside_as_damaged(files, checkpoints, versions.back());
    warnings.push_back(fmt::format("what is left of version {} is kept in {}", versions.back(),
                                   backticked_path(aside)));
  }
}

}  // namespace

StartingPoint find_starting_point(const Plan& plan, FileSystem& files, uint64_t last_generation,
                                  CheckpointSearch search) {
  StartingPoint point{.generation = last_generation + 1};
  std::optional<Checkpoint> checkpoint;
  if (plan.purpose == Purpose::train) {
    point.generation = claim_generation(files, plan.run_folder, last_generation);
    // `dense_checksums` skips the embedding tables' files, which the servers verify on loading.
    checkpoint = newest_intact_checkpoint(
        files, plan.checkpoints_folder(), point.warnings,
        search.verifies_table_files ? VerifyDepth::all_checksums : VerifyDepth::dense_checksums);
    if (!point.warnings.empty()) {  // The search has passed over damaged checkpoints.
      if (!checkpoint && search.fails_if_all_damaged) {
        throw UserError(
            {.code = std::string(no_whole_checkpoint_code), .message = point.warnings[0]});
      }
      set_aside_newer(files, plan.checkpoints_folder(),
                      checkpoint ? checkpoint->manifest.state.version : -1, point.warnings);
    }
  } else {  // Evaluation and prediction use a given checkpoint.
    checkpoint = open_checkpoint(files, plan.checkpoint);
  }
  if (checkpoint) {
    point.checkpoint = checkpoint->folder;
    point.version = checkpoint->manifest.state.version;
    point.records_trained = checkpoint->manifest.state.records_trained;
  }
  return point;
}

}  // namespace edl
