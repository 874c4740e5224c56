// Finds which job file a run came from. A run is the output folder of one training, and records its
// job file in origin.json. Jobs of the same name keep their runs in the same `runs/NAME`.
#include "cli/workspace/run_origin.h"

#include <algorithm>
#include <filesystem>

#include <fcntl.h>
#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <sys/stat.h>

#include "cli/terminal/console.h"
#include "cli/workspace/run_folder.h"
#include "core/base/file_system.h"
#include "core/base/json_text.h"
#include "core/job/job.h"

namespace edl {
namespace {

namespace fs = std::filesystem;

struct Origin {
  std::string job_file;
  std::string job_folder_id;  // The `folder_id` of the folder that holds `job_file`.
  std::string run_dir;        // The run's path when it was created.
};

std::string string_field(const Json& object, const char* key) {
  const Json value = object.value(key, Json());
  return value.is_string() ? value.get<std::string>() : "";
}

std::optional<Origin> read_origin(const std::string& run) {
  try {
    const Json object = parse_object(make_disk_file_system()->read_text(run + "/origin.json"));
    if (!object.contains("edl_run")) return std::nullopt;  // Not written by edl.
    return Origin{.job_file = string_field(object, "job_file"),
                  .job_folder_id = string_field(object, "job_folder_id"),
                  .run_dir = string_field(object, "run_dir")};
  } catch (const IoError&) {
    return std::nullopt;
  }
}

/// An id that survives renaming the folder. Inode numbers are soon reused, so the id includes the
/// folder's birth time. It is empty if the file system records no birth time.
std::string folder_id(const fs::path& folder) {
  struct statx status{};
  if (::statx(AT_FDCWD, folder.c_str(), 0, STATX_INO | STATX_BTIME, &status) != 0) return "";
  if ((status.stx_mask & STATX_BTIME) == 0) return "";
  return fmt::format("{}-{}.{}", status.stx_ino, status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
}

/// Where `path` is now, if it moved along with a run that went from `old_run` to `run`.
fs::path rebased_path(const fs::path& path, const fs::path& old_run, const fs::path& run) {
  if (!path.is_absolute() || !old_run.is_absolute() || old_run == run) return path;
  return (run / path.lexically_normal().lexically_relative(old_run)).lexically_normal();
}

bool came_from_folder(const std::string& run, const Origin& origin, const fs::path& job_folder) {
  const fs::path recorded = origin.job_file;
  return recorded.parent_path() == job_folder ||
         rebased_path(recorded, origin.run_dir, run).parent_path() == job_folder ||
         (!origin.job_folder_id.empty() && origin.job_folder_id == folder_id(job_folder));
}

bool has_same_data(const std::string& run, const Job& job) {
  return std::ranges::equal(job_of_run(run).data.train, job.data.train,
                            [&](const std::string& before, const std::string& now) {
                              return fs::path(moved_with_run(run, before)).lexically_normal() ==
                                     fs::path(now).lexically_normal();
                            });
}

/// Whether `job` may use a run that another job file started. If both files are from one folder,
/// the other file must be gone (renamed), or `job` must name the same training data or none.
/// Otherwise the other file must be gone (moved) and the data must be the same.
bool may_adopt(const std::string& run, bool from_same_folder, const Job& job) {
  std::error_code ignored;
  const bool file_is_gone = !fs::exists(origin_job_file(run), ignored);
  if (!from_same_folder) return file_is_gone && has_same_data(run, job);
  return file_is_gone || job.data.train.empty() || has_same_data(run, job);
}

/// Whether a run without origin.json belongs to another job. It does if its training data is not
/// `job`'s, and the nearest file named like `job_file`, in that data's folder or above, is a
/// different file.
bool has_other_owner(const std::string& run, const fs::path& job_file, const Job& job) {
  const std::vector<std::string> trained_on = job_of_run(run).data.train;
  if (trained_on.empty() || trained_on == job.data.train) return false;
  const fs::path data = fs::path(moved_with_run(run, trained_on[0])).lexically_normal();
  if (!job.data.train.empty() && data == fs::path(job.data.train[0]).lexically_normal()) {
    return false;
  }
  const auto is_under_cwd = [here = (fs::current_path() / "").string()](const fs::path& path) {
    return path.string().starts_with(here);
  };
  std::error_code ignored;
  for (fs::path folder = data; folder.has_relative_path(); folder = folder.parent_path()) {
    const fs::path nearest = folder / job_file.filename();
    if (!fs::exists(nearest, ignored)) continue;
    // A job file outside the working folder may be the original from which `job_file` was copied.
    return !fs::equivalent(folder, job_file.parent_path(), ignored) &&
           (is_under_cwd(nearest) || !is_under_cwd(job_file));
  }
  return false;
}

}  // namespace

void record_origin(const std::string& run, const std::string& job_file) {
  const Json origin = {{"edl_run", 1},
                       {"job_file", job_file},
                       {"job_folder_id", folder_id(fs::path(job_file).parent_path())},
                       {"run_dir", run}};
  make_disk_file_system()->replace_text(run + "/origin.json", json_text(origin));
}

bool has_origin(const std::string& run) { return read_origin(run).has_value(); }

std::string origin_job_file(const std::string& run) {
  const Origin origin = read_origin(run).value_or(Origin());
  const fs::path moved = rebased_path(origin.job_file, origin.run_dir, run);
  std::error_code ignored;
  return fs::exists(moved, ignored) ? moved.string() : origin.job_file;
}

Job job_of_run(const std::string& run) {
  try {
    const std::string path = run + "/job.toml";
    Problems ignored;
    return read_job(config::parse_toml(make_disk_file_system()->read_text(path), path, run),
                    ignored);
  } catch (const std::runtime_error&) {
    return {};
  }
}

// Where `path`, which the run recorded, is now if it has moved along with the run's folder.
std::string moved_with_run(const std::string& run, const std::string& path) {
  // The recorded outcome is run.json, which a run writes when it ends.
  std::string old_run = string_field(recorded_outcome(run), "run_dir");
  if (old_run.empty()) old_run = read_origin(run).value_or(Origin()).run_dir;
  return rebased_path(path, old_run, run);
}

std::optional<std::string> latest_run_of_job(const std::string& job_file, const Job& job) {
  // `job_file` may itself be the job.toml inside a run.
  if (std::optional<std::string> run = run_of_saved_job_file(job_file)) return run;
  const fs::path file = job_file;
  std::optional<std::string> adopted;
  for (const std::string& run : runs_in(folder_of_job(job.name))) {  // `runs/NAME`, latest first.
    const std::optional<Origin> origin = read_origin(run);
    if (!origin) {
      if (!has_other_owner(run, file, job)) return adopted.value_or(run);
      continue;
    }
    const bool from_same_folder = came_from_folder(run, *origin, file.parent_path());
    if (from_same_folder && fs::path(origin->job_file).filename() == file.filename()) return run;
    if (!adopted && may_adopt(run, from_same_folder, job)) adopted = run;
  }
  return adopted;
}

}  // namespace edl
