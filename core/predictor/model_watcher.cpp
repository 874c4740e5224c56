// Polls a path for new checkpoints, and swaps each into the model that is being served. A plan is
// the job, model graph and features of a checkpoint: all that serving needs besides the weights.
#include "core/predictor/model_watcher.h"

#include <algorithm>
#include <bit>
#include <filesystem>
#include <ranges>
#include <utility>

#include <fmt/format.h>
#include <malloc.h>

#include "core/checkpoint/format.h"
#include "core/predictor/served_table.h"

namespace edl {
namespace {

/// A checkpoint that failed is read again after 1, 2, 4... polls, since it may be half copied.
constexpr int64_t most_polls_between_tries = 64;
/// Compaction merges an embedding table's changed rows with its older rows. The served model is
/// swapped each time this many bytes have been merged, which frees the rows they replace.
constexpr int64_t compaction_step_bytes = int64_t{4} << 20U;

std::string folder_above(const std::string& folder) {
  return std::filesystem::path(folder).parent_path();
}

/// The checkpoint folders with symbolic links resolved, since a job's `latest` link may move.
std::vector<std::string> resolved_folders_at(FileSystem& files, const std::string& path) {
  std::vector<std::string> folders = checkpoint_folders_at(files, path);
  for (std::string& folder : folders) {
    std::error_code not_on_this_disk;
    const std::filesystem::path real = std::filesystem::canonical(folder, not_on_this_disk);
    if (!not_on_this_disk) folder = real;
  }
  return folders;
}

/// A text that changes when a checkpoint comes or goes, or the newest is replaced. It holds the
/// folders' names and the last bytes of the newest manifest, which contain its checksum.
std::string listing_of(FileSystem& files, const std::vector<std::string>& folders) {
  constexpr int64_t end_bytes = 64;
  std::string end;
  try {
    const std::unique_ptr<InputFile> manifest = files.open(path_in(folders.back(), manifest_file));
    end.resize(std::min(end_bytes, manifest->size()));
    manifest->read(manifest->size() - std::ssize(end), std::as_writable_bytes(std::span(end)));
  } catch (const IoError&) {
    end.clear();  // The error is reported later, when the checkpoint is opened.
  }
  return fmt::format("{}\n{}", fmt::join(folders, "\n"), end);
}

/// Opens a checkpoint, and makes `files` hold a lock that stops training from pruning it.
Checkpoint open_pinned(FileSystem& files, const std::string& folder) {
  pin_checkpoint(files, folder);
  Checkpoint checkpoint = open_checkpoint(files, folder);
  const int64_t version = checkpoint.manifest.state.version;
  if (version_of_folder(folder).value_or(version) != version)
    throw_damaged(folder, fmt::format("it holds version {}", version));
  return checkpoint;
}

/// The version to serve, given the manifest of the training run's newest checkpoint. Nothing if the
/// best version is wanted and no evaluation has given a score yet. Unless the user chose `best` or
/// `last`, the run's result is served: its best version under early stopping, else its last.
std::optional<int64_t> version_to_serve(const Manifest& newest, const CheckpointChoice& choice) {
  const bool takes_best = choice.best || (!choice.last && result_is_best(newest));
  return takes_best ? newest.state.best_version : newest.state.version;
}

/// Loading an embedding table from several files builds a temporary index of its ids. The heap
/// would keep that memory unless it is trimmed.
void release_loading_memory() { ::malloc_trim(0); }

Diagnostic diagnostic_of(const std::exception& error) {
  if (const auto* mistake = dynamic_cast<const UserError*>(&error))
    return mistake->diagnostics().front();
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr)
    return {.code = "out_of_memory", .message = "there is no memory for the new version"};
  return {.code = "io_error", .message = error.what()};
}

}  // namespace

ModelWatcher::ModelWatcher(WatchOptions options, FileSystem& files, const Checkpoint& first)
    : options_(std::move(options)), provenance_(first.manifest.provenance) {
  // The caller that found `first` has already warned of any damaged checkpoints newer than it.
  for (const std::string& folder : resolved_folders_at(files, options_.path)) {
    if (version_of_folder(folder) > first.manifest.state.version) warned_.insert(folder);
  }
  publish(load_served_model(files, first,
                            std::make_shared<ServedPlan>(options_.make_plan(files, first))));
  release_loading_memory();
}

std::shared_ptr<const ServedModel> ModelWatcher::current() const {
  const std::scoped_lock lock(mutex_);
  return current_;
}

void ModelWatcher::publish(ServedModel model) {
  std::shared_ptr<const ServedModel> swapped = std::make_shared<ServedModel>(std::move(model));
  // The lock is released before `swapped` frees the old model, so no reader waits for that.
  const std::scoped_lock lock(mutex_);
  current_.swap(swapped);
}

PollResult ModelWatcher::poll() {
  PollResult result;
  if (options_.choice.version) return result;  // The user asked for one fixed version.
  try {
    const std::unique_ptr<FileSystem> files = options_.make_files();
    std::vector<std::string> folders;
    try {
      folders = resolved_folders_at(*files, options_.path);
    } catch (const UserError&) {
      // A folder without checkpoints is no error: a new training run has saved nothing yet.
      if (!files->is_folder(options_.path)) throw;
    }
    warned_.erase("listing");
    if (folders.empty() || !is_due(listing_of(*files, folders))) return result;
    failed_polls_ = follow(*files, folders, result) ? 0 : failed_polls_ + 1;
    if (result.swapped && failed_polls_ == 0) warned_.clear();
  } catch (const std::exception& error) {
    warn("listing", diagnostic_of(error), result);
  }
  try {
    if (result.swapped) compact();
  } catch (const std::bad_alloc& error) {
    warn("compaction", diagnostic_of(error), result);
  }
  if (result.swapped || !result.warnings.empty()) release_loading_memory();
  return result;
}

// Whether to read the checkpoints: `listing` has changed, or it is time to retry a failed load.
bool ModelWatcher::is_due(const std::string& listing) {
  if (std::exchange(listing_, listing) != listing) {
    failed_polls_ = 0;
    return true;
  }
  if (failed_polls_ == 0) return false;
  const bool should_retry = std::has_single_bit(static_cast<uint64_t>(failed_polls_)) ||
                            failed_polls_ % most_polls_between_tries == 0;
  if (!should_retry) ++failed_polls_;
  return should_retry;
}

// Serves the version chosen by the newest checkpoint that loads. Returns false if any load failed.
bool ModelWatcher::follow(FileSystem& files, const std::vector<std::string>& folders,
                          PollResult& result) {
  std::set<std::string> failed;
  for (std::string folder : std::views::reverse(folders)) {
    try {
      Checkpoint checkpoint = open_pinned(files, folder);
      const bool path_is_checkpoint =
          folders.size() == 1 && files.exists(path_in(options_.path, manifest_file));
      const std::optional<int64_t> version =
          path_is_checkpoint ? checkpoint.manifest.state.version
                             : version_to_serve(checkpoint.manifest, options_.choice);
      if (!version) break;
      if (*version != checkpoint.manifest.state.version) {
        folder = checkpoint_folder(files, folder_above(folder), *version);
        if (failed.contains(folder)) continue;
        checkpoint = open_pinned(files, folder);
      }
      if (*version >= current()->version || !is_of_same_run(checkpoint)) {
        swap_to(files, checkpoint, result);
      } else if (failed.empty()) {
        warn("rollback",
             {.code = "invalid_checkpoint",
              .message = fmt::format("{} has gone back to version {}",
                                     backticked_path(folder_above(folder)), with_commas(*version))},
             result);
      }
      break;
    } catch (const std::exception& error) {
      failed.insert(folder);
      // A checkpoint that is gone was pruned, and the next poll finds the newer one.
      if (files.is_folder(folder)) warn(folder, diagnostic_of(error), result);
    }
  }
  return failed.empty();
}

bool ModelWatcher::has_same_plan(const Checkpoint& checkpoint) const {
  const Provenance& other = checkpoint.manifest.provenance;
  return other.job == provenance_.job && other.model_source == provenance_.model_source &&
         other.features == provenance_.features;
}

bool ModelWatcher::is_of_same_run(const Checkpoint& checkpoint) const {
  return has_same_plan(checkpoint) &&
         checkpoint.manifest.provenance.data_fingerprint == provenance_.data_fingerprint &&
         folder_above(checkpoint.folder) == folder_above(current()->checkpoint);
}

void ModelWatcher::swap_to(FileSystem& files, const Checkpoint& checkpoint, PollResult& result) {
  const std::shared_ptr<const ServedModel> old = current();
  const Manifest& manifest = checkpoint.manifest;
  if (is_of_same_run(checkpoint) && manifest.state.version == old->version &&
      manifest.weights_digest == old->weights_digest) {
    return;
  }
  const std::shared_ptr<const ServedPlan> plan =
      has_same_plan(checkpoint)
          ? old->plan
          : std::make_shared<ServedPlan>(options_.make_plan(files, checkpoint));
  std::optional<ServedModel> updated;
  // Try to read only the changed embedding rows even if the plan differs: a resumed training run
  // may change the job and still continue from the same rows.
  if (folder_above(checkpoint.folder) == folder_above(old->checkpoint))
    updated = update_served_model(files, checkpoint, plan, *old);
  const bool reads_all_rows = !updated;
  ServedModel model = updated ? std::move(*updated) : load_served_model(files, checkpoint, plan);
  provenance_ = manifest.provenance;
  publish(std::move(model));
  result.swapped = true;
  result.read_all_rows = reads_all_rows;
}

void ModelWatcher::compact() {
  ServedModel model = *current();
  int64_t unpublished_bytes = 0;
  for (std::shared_ptr<const ServedTable>& table : model.tables) {
    if (!table->needs_compaction()) continue;
    for (size_t partition = 0; partition < ServedTable::partition_count; ++partition) {
      auto compacted = std::make_shared<ServedTable>(*table);
      unpublished_bytes += compacted->compact(partition);
      table = std::move(compacted);
      if (unpublished_bytes < compaction_step_bytes) continue;
      publish(model);
      unpublished_bytes = 0;
    }
  }
  if (unpublished_bytes > 0) publish(std::move(model));
}

// Warns once of each `subject`, until a swap without failures clears `warned_`.
void ModelWatcher::warn(const std::string& subject, Diagnostic cause, PollResult& result) {
  if (!warned_.insert(subject).second) return;
  result.warnings.push_back(
      {.code = std::move(cause.code),
       .message = fmt::format("still serving version {}, because {}",
                              with_commas(current()->version), cause.message)});
}

}  // namespace edl
