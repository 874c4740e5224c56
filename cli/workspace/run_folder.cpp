// Creates, locks and finds runs. A run is the folder that holds one training's checkpoints and
// logs: `001`, `002`... in the job folder `runs/NAME`, or a folder that the user names. Its
// origin.json records the job file that it came from.
#include "cli/workspace/run_folder.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <map>

#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include "cli/terminal/formatting.h"
#include "cli/workspace/run_origin.h"
#include "core/base/error.h"
#include "core/base/file_system.h"
#include "core/base/json_text.h"
#include "core/base/text.h"
#include "core/checkpoint/folders.h"
#include "core/config/node.h"

namespace edl {
namespace {

namespace fs = std::filesystem;

UserError run_refusal(std::string code, const std::string& path, std::string_view complaint,
                      std::string hint) {
  return UserError({.code = std::move(code),
                    .message = fmt::format("{} {}", backticked(short_path(path)), complaint),
                    .hint = std::move(hint)});
}

UserError unwritable_run(const std::string& path, const std::error_code& cause) {
  return run_refusal("invalid_command", path, "cannot hold a run: " + cause.message(),
                     "name a folder that you can write to with `--run-dir`");
}

bool is_unused(const fs::path& path) {
  std::error_code error;
  if (!fs::exists(path, error)) return true;
  const fs::directory_iterator entries(path, error);
  if (error) throw unwritable_run(path, error);
  return std::ranges::all_of(entries, [](const fs::directory_entry& entry) {
    // A process killed while it creates a run may leave half an origin.json, its lock file, or the
    // claim file that replaces the lock on a file system without locks.
    const fs::path name = entry.path().filename();
    return name == run_lock_file || name == run_claim_file || name == "origin.json.partial";
  });
}

/// Training keeps a counter in the file `generation`, and raises it whenever it starts or restarts.
bool has_generation_file(const fs::path& path) {
  std::error_code error;
  if (!fs::is_regular_file(path / "generation", error)) return false;
  std::ifstream file(path / "generation");
  uint64_t generation = 0;
  return file >> generation && (file >> std::ws).eof();
}

/// Whether `edl train` wrote the job.toml in `path`. Such a file has every setting, so this looks
/// for two settings that people usually leave out.
bool has_resolved_job(const std::string& path) {
  try {
    const std::string text = make_disk_file_system()->read_text(path + "/job.toml");
    const config::Node job = config::parse_toml(text, path);
    return config::find_dotted(job, "model.init_optimizer") != nullptr &&
           config::find_dotted(job, "cluster.max_restarts") != nullptr;
  } catch (const std::runtime_error&) {
    return false;
  }
}

/// The folder's entries whose names are numbers. Not all of them need be runs.
std::map<int64_t, fs::path> numbered_entries(const std::string& job_folder) {
  std::map<int64_t, fs::path> entries;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(job_folder, error)) {
    const std::string name = entry.path().filename();
    int32_t number = 0;
    const char* end = name.data() + name.size();
    if (std::from_chars(name.data(), end, number).ptr == end && number > 0) {
      entries[number] = entry.path();
    }
  }
  return entries;
}

/// 0 when no number is taken.
int64_t highest_run_number(const std::string& job_folder) {
  const std::map<int64_t, fs::path> entries = numbered_entries(job_folder);
  return entries.empty() ? 0 : entries.rbegin()->first;
}

std::string run_name(int64_t number) { return fmt::format("{:03}", number); }

/// Points the symbolic link `latest` at the highest-numbered run. Failure is ignored, since
/// `runs_in` then finds the latest run by its number.
void link_latest(const fs::path& job_folder, const fs::path& run) {
  const fs::path temporary_link = run / "latest.partial";
  std::error_code error;
  const fs::file_status existing = fs::symlink_status(job_folder / "latest", error);
  if (fs::exists(existing) && !fs::is_symlink(existing)) return;  // The user's own file is kept.
  error.clear();
  // Another job may create and link a later run meanwhile, so repeat until the link is up to date.
  for (int64_t linked = 0; !error && linked != highest_run_number(job_folder);) {
    linked = highest_run_number(job_folder);
    fs::create_directory_symlink(run_name(linked), temporary_link, error);
    if (!error) fs::rename(temporary_link, job_folder / "latest", error);
  }
  fs::remove(temporary_link, error);
}

void make_run_folders(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) throw unwritable_run(path, error);
}

}  // namespace

RunFolder::RunFolder(const std::string& path) : path_(fs::canonical(path)) {
  if (::access(path_.c_str(), W_OK) != 0) {
    throw unwritable_run(path_, {errno, std::generic_category()});
  }
  lock_ = std::make_unique<RunLock>(path_);
}

RunFolder RunFolder::create_numbered(const std::string& job_folder, const std::string& job_file) {
  make_run_folders(job_folder);
  // Making a folder is atomic, so two jobs never get the same number.
  for (int64_t number = highest_run_number(job_folder) + 1;; ++number) {
    const fs::path path = fs::path(job_folder) / run_name(number);
    std::error_code error;
    if (fs::create_directory(path, error)) {
      RunFolder run(path);
      record_origin(run.path(), job_file);
      link_latest(job_folder, path);
      return run;
    }
    if (error && error != std::errc::file_exists) throw unwritable_run(path, error);
  }
}

RunFolder RunFolder::create(const std::string& path, const std::string& job_file) {
  expect_unused(path);
  make_run_folders(path);
  RunFolder run(path);
  expect_unused(path);  // Again, now that the folder is locked.
  record_origin(run.path(), job_file);
  return run;
}

std::optional<RunFolder> RunFolder::reopen(const std::string& path) {
  if (is_unused(path)) return std::nullopt;
  if (!holds_run(path)) expect_unused(path);
  return RunFolder(path);
}

std::string folder_of_job(const std::string& name) { return fs::current_path() / "runs" / name; }

bool holds_run(const std::string& path) {
  if (has_origin(path)) return true;
  // Earlier releases wrote no origin.json, and a copy may have only the job and a checkpoint.
  const std::unique_ptr<FileSystem> files = make_disk_file_system();
  if (!files->exists(path + "/job.toml")) return false;
  if (has_generation_file(path)) return true;
  const std::string checkpoints = path + "/checkpoints";
  const bool has_checkpoint =
      files->is_folder(checkpoints) && !checkpoint_versions(*files, checkpoints).empty();
  const bool has_begun =
      files->exists(fs::path(path) / run_lock_file) && files->is_folder(path + "/logs");
  return (has_checkpoint || has_begun) && has_resolved_job(path);
}

// The names of the files and folders that edl itself keeps in a run. `mirror_id_file` identifies
// the run to `checkpoint.mirror`, the place that keeps copies of its checkpoints.
std::span<const std::string_view> run_entries() {
  static constexpr auto entries = std::to_array<std::string_view>(
      {"job.toml", "origin.json", "run.json", "metrics.jsonl", "segments.jsonl", "generation",
       "control", "checkpoints", "start.safetensors", "logs", "tensorboard", run_lock_file,
       run_claim_file, mirror_id_file});
  return entries;
}

// The latest run comes first.
std::vector<std::string> runs_in(const std::string& job_folder) {
  std::vector<std::string> runs;
  const auto add = [&](const fs::path& path) {
    std::error_code error;
    const std::string run = fs::canonical(path, error);
    if (!error && holds_run(run)) runs.push_back(run);
  };
  for (const auto& [number, path] : numbered_entries(job_folder)) add(path);
  add(fs::path(job_folder) / "latest");
  std::ranges::reverse(runs);
  return runs;
}

std::optional<std::string> run_of_saved_job_file(const std::string& job_file) {
  std::error_code error;
  const fs::path file = fs::canonical(job_file, error);
  if (error || file.filename() != "job.toml" || !holds_run(file.parent_path())) return std::nullopt;
  return file.parent_path();
}

// `path` is a run, which may be just starting, or a folder of runs, which stands for its latest.
std::string existing_run(const std::string& path) {
  if (holds_run(path) || is_in_use(path)) return fs::canonical(path);
  if (const std::vector<std::string> runs = runs_in(path); !runs.empty()) return runs.front();
  if (::access((path + "/.").c_str(), R_OK) != 0 && errno == EACCES)
    throw_errno("cannot read", path);
  throw run_refusal("invalid_command", path, "is not a run's folder",
                    "name one such as `runs/NAME/latest`");
}

std::string resume_command(const std::string& run) {
  const std::string folder = short_path(run);
  return printable(fmt::format("edl train {} --run-dir {} --resume",
                               shell_word(folder + "/job.toml"), shell_word(folder)));
}

Json recorded_outcome(const std::string& run) {
  const std::string path = run + "/run.json";
  const std::unique_ptr<FileSystem> files = make_disk_file_system();
  return parse_object(files->exists(path) ? files->read_text(path) : "");
}

void expect_unused(const std::string& path) {
  if (is_unused(path)) return;
  if (holds_run(path)) {
    throw run_refusal("run_exists", path, "already holds a run, and a run is never overwritten",
                      "add `--resume` to continue it, or name another folder");
  }
  throw run_refusal("invalid_command", path, "holds files that are not a run's",
                    "`--run-dir` names the run's own folder, which must be new or empty");
}

}  // namespace edl
