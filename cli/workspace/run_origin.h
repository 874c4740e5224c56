// Finds which job file a run (the output folder of one training) came from. Jobs of the same name
// keep their runs in the same `runs/NAME`, so each run records its job file and that file's folder
// in origin.json. All paths are absolute.
#pragma once

#include <optional>
#include <string>

namespace edl {

struct Job;

void record_origin(const std::string& run, const std::string& job_file);
bool has_origin(const std::string& run);

/// The job file that started the run, at its new path if it moved with the run. Empty if unknown.
std::string origin_job_file(const std::string& run);

/// The job in the run's job.toml, as far as it can be read.
Job job_of_run(const std::string& run);

/// Where a path in the run's job is now, if it was moved or copied together with the run.
std::string moved_with_run(const std::string& run, const std::string& path);

/// The newest run that was started from `job_file`. If `job_file` is the job.toml inside a run,
/// returns that run.
std::optional<std::string> latest_run_of_job(const std::string& job_file, const Job& job);

}  // namespace edl
