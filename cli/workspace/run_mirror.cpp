// A mirror is the folder or S3 prefix that keeps copies of a training run's checkpoints. A process
// claims a mirror by writing an owner file there, with the run's id and its own random `writer` id.
// `files_` is the mirror's file system. A checkpoint's version is its number of training steps.
// `local_` is the run on `disk_`: `version` is that of its newest intact checkpoint, and `resumes`
// is whether `--resume` was given.
#include "cli/workspace/run_mirror.h"

#include <filesystem>

#include <fmt/core.h>

#include "cli/terminal/formatting.h"
#include "cli/workspace/run_folder.h"
#include "core/checkpoint/format.h"
#include "core/mirror/restore.h"
#include "core/s3/s3.h"
#include "transport/random_number.h"

namespace edl {
namespace {

constexpr const char* mirror_key = "checkpoint.mirror";

std::string normal_mirror_path(const std::string& path) {
  if (is_s3(path)) return normal_url(path);
  if (path.find("://") != std::string::npos) {
    refuse_key(mirror_key, "`checkpoint.mirror` takes no URL but one that starts with `s3://`",
               "for another store with S3's protocol, export `AWS_ENDPOINT_URL`");
  }
  std::error_code unresolved;  // Reported later, when the mirror is claimed.
  const std::filesystem::path folder = std::filesystem::weakly_canonical(path, unresolved);
  if (unresolved) return path;
  return folder.has_filename() ? folder : folder.parent_path();
}

std::string random_id() { return fmt::format("{:016x}", random_number()); }

[[noreturn]] void refuse_mirror(std::string code, const std::string& path,
                                std::string_view complaint, std::string hint) {
  throw UserError(
      {.code = std::move(code),
       .message = fmt::format("the mirror {} {}", backticked_path(short_path(path)), complaint),
       .hint = std::move(hint),
       .key = mirror_key});
}

}  // namespace

RunMirror::RunMirror(const std::string& path, const std::string& job_name, LocalRun local)
    : files_(make_file_system_for(path)),
      mirror_{.file_system = *files_, .path = normal_mirror_path(path)},
      local_(std::move(local)),
      owner_{.job = job_name} {
  // A run's folder keeps the run's id in this file.
  const std::string id_file = path_in(local_.folder, mirror_id_file);
  if (!local_.folder.empty() && disk_->exists(id_file)) owner_.run = disk_->read_text(id_file);
  if (const std::optional<MirrorOwner> found = read_owner(mirror_)) {
    expect_own(*found);
    owner_.run = found->run;
  } else {
    expect_no_other_files();
  }
  if (owner_.run.empty()) owner_.run = random_id();
}

// Frees the mirror for another run, if this process claimed it and it holds only the owner file.
RunMirror::~RunMirror() {
  if (owner_.writer.empty()) return;
  try {
    // A run with a local checkpoint keeps its claim, so there is no need to read the mirror.
    if (!local_.folder.empty() &&
        !checkpoint_versions(*disk_, local_.folder + "/checkpoints").empty())
      return;
    if (read_owner(mirror_).value_or(MirrorOwner()).writer == owner_.writer &&
        files_->list(path()).size() == 1) {
      files_->remove(path_in(path(), mirror_owner_file));
    }
  } catch (const IoError&) {
    return;  // `--resume` takes over a mirror that stays claimed.
  }
}

void RunMirror::expect_no_other_files() const {
  if (is_s3(path())) expect_bucket(path());
  if (files_->exists(path()) && !files_->is_folder(path())) {
    refuse_mirror("invalid_job", path(), "is a file", "name a new or empty folder");
  }
  std::vector<std::string> names = files_->list(path());
  std::erase(names, std::string(mirror_owner_file) + ".partial");
  std::erase(names, "lost+found");
  if (names.empty()) return;
  refuse_mirror("invalid_job", path(), "holds files that are not a mirror's",
                "name a new or empty folder, which only this run will use");
}

// Throws unless the owner is this run, or a run of this job that `--resume` may take over.
void RunMirror::expect_own(const MirrorOwner& found) const {
  if (found.run.empty()) {
    refuse_mirror("invalid_job", path(), "has a `mirror.json` that is damaged, or is not edl's",
                  "name a new mirror; `--init-from` takes the weights of this one");
  }
  if (found.run == owner_.run) return;
  if (found.job != owner_.job) {
    refuse_mirror(
        "run_exists", path(),
        fmt::format("belongs to the job {}, and is never overwritten", backticked(found.job)),
        "name another mirror, or give this job that `name` if it is the same");
  }
  if (!local_.resumes) {
    refuse_mirror("run_exists", path(), "already holds a run, and is never overwritten",
                  "add `--resume` to continue that run, or name another mirror");
  }
  if (local_.version) {
    refuse_mirror("run_exists", path(),
                  fmt::format("holds another run than {}, and is never overwritten",
                              backticked_path(short_path(local_.folder))),
                  "name another mirror, or continue the mirror's run in a new `--run-dir`");
  }
}

std::optional<Checkpoint> RunMirror::newer_manifest() const {
  std::optional<Checkpoint> newest = newest_mirrored_manifest(mirror_);
  if (!newest && !local_.version && !mirrored_versions(mirror_).empty()) {
    refuse_as_damaged("no manifest is intact");
  }
  return newest && newest->manifest.state.version > local_.version ? newest : std::nullopt;
}

void RunMirror::claim() {
  if (!owner_.writer.empty()) return;
  if (!local_.folder.empty()) set_run_folder(local_.folder);
  MirrorOwner owner = owner_;
  owner.writer = random_id();
  try {
    write_owner(mirror_, owner);
  } catch (const IoError& error) {
    if (is_s3(path())) throw;
    refuse_key(mirror_key, error.what(), "name a folder that you can write to");
  }
  owner_ = std::move(owner);
}

void RunMirror::set_run_folder(const std::string& folder) {
  local_.folder = folder;
  disk_->replace_text(path_in(folder, mirror_id_file), owner_.run);
}

std::optional<Checkpoint> RunMirror::restore(Console& console) {
  std::vector<std::string> faults;
  std::optional<Checkpoint> restored = restore_newest(mirror_, local_.version.value_or(-1), *disk_,
                                                      local_.folder + "/checkpoints", faults);
  if (restored) local_.version = restored->manifest.state.version;
  if (!local_.version) refuse_as_damaged(faults.empty() ? "it is empty" : faults.front());
  console.warn(faults);
  // Training will save the damaged versions again. Their old files are removed from the mirror, or
  // the uploader would take those versions as already uploaded. `discard_above` ignores `keep`.
  if (!faults.empty()) uploader(/*keep=*/0).discard_above(*local_.version);
  return restored;
}

void RunMirror::refuse_as_damaged(const std::string& first_fault) const {
  refuse_mirror("invalid_checkpoint", path(),
                "has no whole checkpoint to resume from: " + first_fault,
                "`edl checkpoint verify` lists every fault; to start anew, name another mirror");
}

Uploader RunMirror::uploader(int64_t keep) const {
  return {*disk_, local_.folder + "/checkpoints", mirror_, owner_, keep};
}

}  // namespace edl
