// Refuses output paths that would damage a job's inputs, a run (a training job's folder),
// a checkpoint or a mirror (a copy of a run's checkpoints). A "zoo" is a file or folder of model
// definitions. The `protect_source_` functions also narrow `readers_`, the users who may read the
// outputs, to those who may read the given input.
#include "cli/workspace/output_guard.h"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>
#include <sys/stat.h>

#include "cli/terminal/formatting.h"
#include "cli/workspace/run_folder.h"
#include "cli/workspace/run_origin.h"
#include "core/checkpoint/catalog.h"
#include "core/checkpoint/format.h"
#include "core/formats/paths.h"
#include "core/job/job.h"
#include "core/mirror/mirror.h"
#include "core/s3/s3.h"

namespace edl {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_output(const std::string& path, const std::string& complaint,
                                const char* hint = "name another path") {
  throw command_error(fmt::format("the output {} {}", backticked_path(short_path(path)), complaint),
                      hint);
}

/// The absolute path, with links followed in the part of it that exists.
fs::path resolved_path(const std::string& path) {
  std::error_code unresolved;  // Ignored here: creating the output will report the error.
  const fs::path resolved = fs::weakly_canonical(fs::absolute(path), unresolved);
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

bool is_same_file(const std::string& path, const struct stat& other) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && status.st_dev == other.st_dev &&
         status.st_ino == other.st_ino;
}

bool is_or_holds_file(const std::string& path, const struct stat& file) {
  std::error_code error;
  for (fs::recursive_directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    if (is_same_file(entry->path(), file)) return true;
  }
  return is_same_file(path, file);
}

/// A checkpoint's folder is named `version-N`, and holds a manifest and a model file. Any two of
/// these three signs suffice, since a damaged checkpoint is worth keeping too.
bool is_checkpoint_file(const fs::path& path) {
  if (path.filename() != manifest_file && path.extension() != ".safetensors") return false;
  const std::string folder = path.parent_path();
  const bool has_manifest = path_exists(path_in(folder, manifest_file));
  const bool has_model = path_exists(path_in(folder, model_file));
  return version_of_folder(folder) ? has_manifest || has_model : has_manifest && has_model;
}

/// A folder is a mirror if it holds `mirror_owner_file`, which says whose checkpoints these are.
bool is_mirror_file(const fs::path& path) {
  const fs::path folder = path.parent_path();
  const bool in_subfolder =
      folder.filename() == mirror_files_folder || version_of_folder(folder.native());
  return (in_subfolder || path.filename() == mirror_owner_file) &&
         path_exists((in_subfolder ? folder.parent_path() : folder) / mirror_owner_file);
}

/// Whether `name` is one of the files and folders that `edl train` keeps in a run's folder.
bool is_run_entry(fs::path name) {
  if (name.extension() == ".partial") name = name.stem();
  return std::ranges::count(run_entries(), name.string()) > 0;
}

}  // namespace

// `what` names the file in a refusal.
void OutputGuard::protect_file(const std::string& path, const std::string& what) {
  if (!path.empty()) files_.emplace(is_s3(path) ? normal_url(path) : path, what);
}

void OutputGuard::protect_zoo(const std::string& path) {
  protect_file(path, "the zoo");
  std::error_code no_folder;
  for (const fs::directory_entry& entry : fs::directory_iterator(path, no_folder)) {
    const fs::path ending = entry.path().extension();
    if (ending == ".toml" || ending == ".so") protect_file(entry.path(), "the zoo's file");
  }
}

// A folder of weights is a checkpoint. It joins `run_parts_`, the files and folders of runs and
// checkpoints, which are searched for hard links to an output.
void OutputGuard::protect_weights(const std::string& path) {
  protect_file(path, "the weights");
  if (!is_s3(path) && is_folder(path)) run_parts_.insert(path);
}

const DataPattern& OutputGuard::protect_data(const std::string& pattern,
                                             const DataOptions& options) {
  return data_.try_emplace(pattern, pattern, options).first->second;
}

void OutputGuard::protect_inputs(const Job& job, const std::string& run) {
  // An input may be where the job says, or may have been moved together with the run's folder.
  const auto locations = [&](const std::string& path) {
    return std::set{path, run.empty() ? path : moved_with_run(run, path)};
  };
  for (const auto* patterns : {&job.data.train, &job.data.validation, &job.data.predict}) {
    for (const std::string& pattern : *patterns) {
      for (const std::string& location : locations(pattern)) protect_data(location, job.data);
    }
  }
  for (const std::string& location : locations(job.model.zoo)) protect_zoo(location);
  // `model.def` names a model, or is the path of an ONNX file.
  if (job.model.def.ends_with(".onnx")) {
    for (const std::string& location : locations(job.model.def)) {
      protect_file(location, "the model's file");
      protect_file(location + ".data", "the model's weights");
    }
  }
  for (const std::string& location : locations(job.model.init_from)) protect_weights(location);
  if (const std::string& path = job.cluster.kubernetes.pod_template; !path.empty()) {
    for (const std::string& location : locations(path)) protect_file(location, "the pod template");
  }
}

void OutputGuard::protect_job(const Job& job) { protect_inputs(job, /*run=*/""); }

void OutputGuard::protect_run(const std::string& path) {
  const std::string run = resolved_path(path);
  runs_.insert(run);
  for (const std::string_view entry : run_entries()) run_parts_.insert(path_in(run, entry));
  protect_file(origin_job_file(run), "the job file");  // The one that started the run.
  protect_inputs(job_of_run(run), run);
}

void OutputGuard::protect_source_data(const std::vector<std::string>& patterns,
                                      const DataOptions& options) {
  for (const std::string& pattern : patterns) {
    for (const std::string& file : protect_data(pattern, options).files()) readers_.narrow_to(file);
  }
}

void OutputGuard::protect_source_weights(const std::string& path) {
  if (path.empty()) return;
  protect_weights(path);
  readers_.narrow_to(path);
  std::error_code no_folder;
  for (const fs::directory_entry& entry : fs::directory_iterator(path, no_folder)) {
    readers_.narrow_to(entry.path());
  }
}

void OutputGuard::protect_source_checkpoint(const Checkpoint& checkpoint) {
  protect_source_weights(checkpoint.folder);
  protect_job(job_from_toml(checkpoint.manifest.provenance.job, checkpoint.folder));
  // A run keeps its checkpoints in `RUN/checkpoints/version-N`.
  const std::string run = fs::path(checkpoint.folder).parent_path().parent_path();
  if (holds_run(run)) protect_run(run);
}

void OutputGuard::protect_source_run(const std::string& run) {
  protect_run(run);
  for (const char* name : {"job.toml", "metrics.jsonl", "run.json"}) {
    readers_.narrow_to(path_in(run, name));
  }
}

void OutputGuard::check_file(const std::string& path) const {
  if (is_s3(path)) {
    check_s3_object(normal_url(path));
    return;
  }
  check_outside_runs(path);
  check_replaces_nothing(path);
  check_is_no_data(path, resolved_path(path), "name a path outside the data");
}

void OutputGuard::check_new_run(const std::string& path) const {
  check_outside_runs(path);
  for (const char* file : {"job.toml", "run.json", "metrics.jsonl", "logs/master.log",
                           "checkpoints/version-1/manifest.json"}) {
    check_is_no_data(path, resolved_path(path) / file,
                     "name a folder outside the data with `--run-dir`, or name the data by a "
                     "glob such as `*.csv`");
  }
}

void OutputGuard::check_mirror(const std::string& path) const {
  if (!is_s3(path)) check_outside_runs(path);
  const std::string folder = is_s3(path) ? normal_url(path) : resolved_path(path).string();
  for (const std::string& run : runs_) {
    if (folder.starts_with(run + '/')) refuse_output(path, "lies inside the run's folder");
    if (!run.starts_with(folder + '/')) continue;
    const std::string entry = *fs::path(run.substr(folder.size() + 1)).begin();
    if (entry == mirror_files_folder || version_of_folder(entry))
      refuse_output(path, "holds the run's folder among the files that it prunes");
  }
  for (const char* file : {"mirror.json", "version-1/manifest.json", "files/model.safetensors"}) {
    check_is_no_data(path, path_in(folder, file), "name a `checkpoint.mirror` outside the data");
  }
}

void OutputGuard::check_s3_object(const std::string& url) const {
  check_is_no_data(url, url, "name a path outside the data");
  if (const auto input = files_.find(url); input != files_.end()) {
    refuse_output(url, "would replace " + input->second);
  }
  if (is_checkpoint_file(url)) refuse_output(url, "lies inside a checkpoint");
  if (is_mirror_file(url)) refuse_output(url, "lies inside a mirror");
  if (url.ends_with(".toml") && path_exists(url))
    refuse_output(url, "would replace a job or a model");
}

void OutputGuard::check_replaces_nothing(const std::string& path) const {
  struct stat output{};
  if (::stat(path.c_str(), &output) != 0 || !S_ISREG(output.st_mode)) return;
  const auto refuse_if_same = [&](const std::string& input, const std::string& what) {
    if (!is_same_file(input, output)) return;
    refuse_output(path,
                  fmt::format("would replace {} {}", what, backticked_path(short_path(input))));
  };
  for (const auto& [pattern, data] : data_) {
    for (const std::string& file : data.files()) refuse_if_same(file, "the data in");
  }
  for (const auto& [file, what] : files_) refuse_if_same(file, what);
  // A run does not always record its job file's path, so every .toml file is protected. That costs
  // nothing, since no command that may replace a file writes TOML.
  if (resolved_path(path).extension() == ".toml")
    refuse_output(path, "would replace a job or a model");
  // The output may also be a hard link to a file of a run or a checkpoint.
  if (output.st_nlink < 2) return;
  for (const std::string& part : run_parts_) {
    if (!is_or_holds_file(part, output)) continue;
    refuse_output(path, "would replace a file of " + backticked_path(short_path(part)));
  }
}

void OutputGuard::check_outside_runs(const std::string& path) const {
  const fs::path resolved = resolved_path(path);
  if (is_checkpoint_file(resolved)) refuse_output(path, "lies inside a checkpoint");
  if (is_mirror_file(resolved)) refuse_output(path, "lies inside a mirror");
  if (runs_.contains(resolved)) refuse_output(path, "is the run's folder");
  // The path as written counts too, since a run's `checkpoints` may be a link to another disk.
  for (fs::path entry : {resolved, fs::absolute(path).lexically_normal()}) {
    for (; entry.has_relative_path(); entry = entry.parent_path()) {
      const std::string run = entry.parent_path();
      if (!is_run_entry(entry.filename()) || (!runs_.contains(run) && !holds_run(run))) continue;
      refuse_output(path, "belongs to the run " + backticked_path(short_path(run)));
    }
  }
}

// Refuses a `file` that a later command would read as data. The refusal calls it `shown`.
void OutputGuard::check_is_no_data(const std::string& shown, const std::string& file,
                                   const char* hint) const {
  for (const auto& [pattern, data] : data_) {
    if (!data.would_read(file)) continue;
    refuse_output(
        shown, "would be read as part of the data " + backticked_path(short_path(pattern)), hint);
  }
}

}  // namespace edl
