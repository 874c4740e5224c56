// Finds, verifies and chooses among a run's checkpoints, which are the folders `version-N` in its
// `checkpoints` folder. A run's "result" is the checkpoint that is used by default: the best if
// the job sets `evaluation.patience` and an evaluation has given a score, and otherwise the newest.
// A version counts training steps. A variable `checkpoints` is the `checkpoints` folder's path.
#include "core/checkpoint/catalog.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "core/base/hash.h"
#include "core/base/mapped.h"
#include "core/checkpoint/format.h"
#include "core/config/node.h"

namespace edl {
namespace {

constexpr int64_t max_manifest_bytes = int64_t{1} << 30U;
constexpr const char* path_hint =
    "name a run's folder, or a folder `version-N` in its `checkpoints`";

/// Runs `use` on a checkpoint's file, and reports any failure to read the file as damage.
template <typename Use>
auto with_stored_file(FileSystem& files, const std::string& path, const Use& use) {
  try {
    return use(*files.open(path));
  } catch (const IoError& error) {
    throw UserError(Diagnostic{
        .code = "invalid_checkpoint",
        .message = files.exists(path) ? error.what() : backticked_path(path) + " is missing",
        .hint = "use another checkpoint, or copy this one again"});
  }
}

const Diagnostic& fault_in(const UserError& error) { return error.diagnostics().front(); }

class FileInMemory final : public InputFile {
 public:
  explicit FileInMemory(std::string bytes) : bytes_(std::move(bytes)) {}

  [[nodiscard]] int64_t size() const override { return std::ssize(bytes_); }
  void read(int64_t offset, std::span<std::byte> bytes) override {
    EDL_ASSERT(offset >= 0 && offset + std::ssize(bytes) <= size());
    std::ranges::copy(std::as_bytes(std::span(bytes_)).subspan(offset, bytes.size()),
                      bytes.begin());
  }

 private:
  std::string bytes_;
};

void expect_checksum(const std::string& path, const std::string& found, const StoredFile& file) {
  if (found != file.checksum) throw_damaged(path, "it does not match its checksum");
}

struct OpenMode {
  bool pins = false;  // Whether to lock the checkpoint, so that a live run cannot remove it.
  VerifyDepth depth = VerifyDepth::all_checksums;
};
constexpr OpenMode pinning{.pins = true};

Checkpoint open_intact_checkpoint(FileSystem& files, const std::string& folder, OpenMode how) {
  // Pinning comes first, so that the checkpoint cannot be removed once it is verified.
  if (how.pins) pin_checkpoint(files, folder);
  Checkpoint checkpoint = open_checkpoint(files, folder);
  for (const StoredFile& file : checkpoint.manifest.files) {
    check_stored_file(files, folder, file, how.depth);
  }
  return checkpoint;
}

/// Opens and verifies a version. Also throws if the manifest disagrees with the folder's name.
Checkpoint open_intact_version(FileSystem& files, const std::string& checkpoints, int64_t version,
                               OpenMode how) {
  Checkpoint found =
      open_intact_checkpoint(files, checkpoint_folder(files, checkpoints, version), how);
  if (found.manifest.state.version != version) {
    throw_damaged(found.folder, fmt::format("it holds version {}", found.manifest.state.version));
  }
  return found;
}

std::optional<Checkpoint> find_newest_intact(FileSystem& files, const std::string& checkpoints,
                                             OpenMode how,
                                             std::vector<std::string>& damage_warnings) {
  std::vector<int64_t> versions = checkpoint_versions(files, checkpoints);
  while (!versions.empty()) {
    const int64_t version = versions.back();
    try {
      return open_intact_version(files, checkpoints, version, how);
    } catch (const UserError& error) {
      if (fault_in(error).code == "unsupported_checkpoint") throw;
      // A running job may have just removed this checkpoint, after writing a newer one.
      if (std::vector<int64_t> now = checkpoint_versions(files, checkpoints);
          !std::ranges::binary_search(now, version)) {
        versions = std::move(now);
        continue;
      }
      damage_warnings.push_back(fmt::format("passed over the checkpoint of version {}, because {}",
                                            version, fault_in(error).message));
      versions.pop_back();
    }
  }
  return std::nullopt;
}

[[noreturn]] void throw_no_checkpoint(const std::string& message, const std::string& hint) {
  throw UserError(Diagnostic{.code = "no_checkpoint", .message = message, .hint = hint});
}

std::string without_final_slashes(std::string path) {
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

/// The `checkpoints` folder for a user's path, which may name that folder, a run, or a job (its
/// latest run). Returns nothing when the path names a single checkpoint.
std::optional<std::string> checkpoints_of(FileSystem& files, const std::string& path) {
  std::string folder = without_final_slashes(path);
  if (!files.is_folder(folder)) {
    throw_no_checkpoint(
        backticked_path(path) + (files.exists(folder) ? " is not a folder" : " does not exist"),
        path_hint);
  }
  if (files.exists(path_in(folder, manifest_file)) || files.exists(path_in(folder, model_file)) ||
      version_of_folder(folder)) {
    return std::nullopt;
  }
  for (const char* inner : {"checkpoints", "latest/checkpoints"}) {
    if (files.is_folder(path_in(folder, inner))) return path_in(folder, inner);
  }
  // A run has this file even before its first checkpoint.
  if (files.exists(path_in(folder, "metrics.jsonl"))) return path_in(folder, "checkpoints");
  if (!folder.ends_with("checkpoints") && checkpoint_versions(files, folder).empty()) {
    throw_holds_no_checkpoint(path);
  }
  return folder;
}

std::string existing_versions(const std::vector<int64_t>& versions) {
  constexpr size_t most_shown = 20;
  if (versions.empty()) return "it has no checkpoints";
  return fmt::format(
      "the {} that exist are {}", versions.size() > most_shown ? "newest" : "versions",
      fmt::join(std::span(versions).last(std::min(most_shown, versions.size())), ", "));
}

Checkpoint choose_version(FileSystem& files, const std::string& checkpoints, int64_t version) {
  const std::vector<int64_t> versions = checkpoint_versions(files, checkpoints);
  if (!std::ranges::binary_search(versions, version)) {
    throw_no_checkpoint(
        fmt::format("{} has no checkpoint of version {}", backticked_path(checkpoints), version),
        existing_versions(versions));
  }
  return open_intact_version(files, checkpoints, version, pinning);
}

Checkpoint choose_newest(FileSystem& files, const std::string& checkpoints,
                         std::vector<std::string>& warnings) {
  std::vector<std::string> faults;
  std::optional<Checkpoint> newest = find_newest_intact(files, checkpoints, pinning, faults);
  if (!newest && faults.empty()) throw_holds_no_checkpoint(checkpoints);
  if (!newest) {
    throw_no_checkpoint(
        backticked_path(checkpoints) + " holds no whole checkpoint: " + faults.front(),
        "`edl checkpoint verify` lists every fault");
  }
  warnings = std::move(faults);
  return *std::move(newest);
}

int64_t chosen_version(const Checkpoint& newest, const std::string& checkpoints,
                       const CheckpointChoice& choice) {
  const TrainingState& state = newest.manifest.state;
  if (choice.last || (!choice.best && !result_is_best(newest.manifest))) return state.version;
  if (!state.best_version) {
    throw_no_checkpoint(
        backticked_path(checkpoints) + " has no best checkpoint, as no evaluation gave a score",
        "leave `--best` out, or train with `data.validation` or `data.validation_fraction`");
  }
  return *state.best_version;
}

Checkpoint choose_in_run(FileSystem& files, const std::string& checkpoints,
                         const CheckpointChoice& choice, std::vector<std::string>& warnings) {
  // A running job may replace its best checkpoint while it is being opened, so a failure is final
  // only when the same version fails twice in a row.
  for (std::optional<int64_t> failed;;) {
    Checkpoint newest = choose_newest(files, checkpoints, warnings);
    const int64_t version = chosen_version(newest, checkpoints, choice);
    if (version == newest.manifest.state.version) return newest;
    try {
      return choose_version(files, checkpoints, version);
    } catch (const UserError& error) {
      if (std::exchange(failed, version) != version) continue;
      Diagnostic fault = fault_in(error);
      fault.hint = "that is the run's best; `--last` takes its newest checkpoint instead";
      throw UserError(fault);
    }
  }
}

/// Throws if the user's `choice` conflicts with a path that names one checkpoint.
void check_agrees_with_choice(const Checkpoint& checkpoint, const CheckpointChoice& choice) {
  const TrainingState& state = checkpoint.manifest.state;
  const std::string subject = fmt::format("{} is the checkpoint of version {}",
                                          backticked_path(checkpoint.folder), state.version);
  const std::string hint = "name the run's folder to choose among its checkpoints";
  if (choice.version && *choice.version != state.version) {
    throw_no_checkpoint(fmt::format("{}, not of version {}", subject, *choice.version), hint);
  }
  if (choice.best) throw_no_checkpoint(subject + ", and `--best` needs a run", hint);
}

}  // namespace

Checkpoint open_checkpoint(FileSystem& files, const std::string& folder) {
  const std::string path = path_in(folder, manifest_file);
  const std::string text = with_stored_file(files, path, [&](const InputFile& file) {
    if (file.size() > max_manifest_bytes) throw_damaged(path, "it is larger than 1 GiB");
    return files.read_text(path);
  });
  return {.folder = folder, .manifest = manifest_from_text(text, path)};
}

void check_stored_file(FileSystem& files, const std::string& folder, const StoredFile& file,
                       VerifyDepth depth) {
  const std::string path = path_in(folder, file.name);
  with_stored_file(files, path, [&](const InputFile& input) {
    if (input.size() != file.bytes) {
      throw_damaged(path, fmt::format("it has {} and should have {}", counted(input.size(), "byte"),
                                      with_commas(file.bytes)));
    }
    // `dense_checksums` skips the files of embedding rows, which alone have a `shard`.
    if (depth == VerifyDepth::all_checksums ||
        (depth == VerifyDepth::dense_checksums && !file.shard)) {
      expect_checksum(path, files.checksum(path), file);
    }
  });
}

std::unique_ptr<InputFile> read_stored_file(FileSystem& files, const std::string& folder,
                                            const StoredFile& file) {
  check_stored_file(files, folder, file, VerifyDepth::sizes);
  const std::string path = path_in(folder, file.name);
  std::string bytes(file.bytes, '\0');
  with_stored_file(files, path, [&](InputFile& input) {
    input.read(0, std::as_writable_bytes(std::span(bytes)));
  });
  Hasher hasher;
  hasher.add(std::as_bytes(std::span(bytes)));
  expect_checksum(path, hasher.hex(), file);
  return std::make_unique<FileInMemory>(std::move(bytes));
}

std::vector<std::string> checkpoint_faults(FileSystem& files, const std::string& folder,
                                           VerifyDepth depth) {
  Checkpoint checkpoint;
  try {
    checkpoint = open_checkpoint(files, folder);
  } catch (const UserError& error) {
    return {fault_in(error).message};
  }
  std::vector<std::string> faults;
  for (const StoredFile& file : checkpoint.manifest.files) {
    try {
      check_stored_file(files, folder, file, depth);
    } catch (const UserError& error) {
      faults.push_back(fault_in(error).message);
    }
  }
  return faults;
}

std::optional<Checkpoint> newest_intact_checkpoint(FileSystem& files,
                                                   const std::string& checkpoints,
                                                   std::vector<std::string>& damage_warnings,
                                                   VerifyDepth depth) {
  return find_newest_intact(files, checkpoints, {.depth = depth}, damage_warnings);
}

std::vector<std::string> checkpoint_folders_at(FileSystem& files, const std::string& path) {
  const std::optional<std::string> checkpoints = checkpoints_of(files, path);
  if (!checkpoints) return {without_final_slashes(path)};
  return mapped(checkpoint_versions(files, *checkpoints),
                [&](int64_t version) { return checkpoint_folder(files, *checkpoints, version); });
}

void throw_holds_no_checkpoint(const std::string& path) {
  throw_no_checkpoint(backticked_path(path) + " holds no checkpoint", path_hint);
}

bool result_is_best(const Manifest& newest) {
  if (!newest.state.best_version) return false;
  const config::Node job = config::parse_toml(newest.provenance.job, "the checkpoint's job");
  return config::find_dotted(job, "evaluation.patience") != nullptr;
}

std::optional<Manifest> result_manifest(FileSystem& files, const std::string& checkpoints) {
  const auto manifest_of = [&](int64_t version) {
    return open_checkpoint(files, checkpoint_folder(files, checkpoints, version)).manifest;
  };
  const std::vector<int64_t> versions = checkpoint_versions(files, checkpoints);
  if (versions.empty()) return std::nullopt;
  try {
    Manifest newest = manifest_of(versions.back());
    if (!result_is_best(newest)) return newest;
    return manifest_of(*newest.state.best_version);
  } catch (const UserError&) {
    return std::nullopt;
  }
}

Checkpoint locate_checkpoint(FileSystem& files, const std::string& path,
                             const CheckpointChoice& choice, std::vector<std::string>& warnings) {
  const std::optional<std::string> checkpoints = checkpoints_of(files, path);
  if (!checkpoints) {
    Checkpoint named = open_intact_checkpoint(files, without_final_slashes(path), pinning);
    check_agrees_with_choice(named, choice);
    return named;
  }
  if (choice.version) return choose_version(files, *checkpoints, *choice.version);

  std::vector<std::string> damage_warnings;
  Checkpoint chosen = choose_in_run(files, *checkpoints, choice, damage_warnings);
  warnings.insert(warnings.end(), damage_warnings.begin(), damage_warnings.end());
  return chosen;
}

}  // namespace edl
