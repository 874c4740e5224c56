// The job that a command line names.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/terminal/command.h"
#include "core/config/node.h"

namespace edl {

struct JobArguments {
  std::string path;
  std::string label;                  // `--label`: the column to predict.
  bool may_name_data = false;         // Whether `path` may be training data instead of a job file.
  std::vector<std::string> settings;  // Each `--set KEY=VALUE`.
  std::optional<int64_t> workers;     // `--workers`: how many.
  std::optional<int64_t> servers;     // `--servers`: how many parameter servers.

  /// Declares the command line arguments, which the parser then stores in the fields above.
  [[nodiscard]] std::vector<Argument> arguments(bool job_required);
  /// For a command that also takes training data in place of a job file.
  [[nodiscard]] std::vector<Argument> job_or_data_arguments();

  /// Whether `path` is data: a folder without the `job.toml` that training leaves in its output
  /// folder, or, if `--label` is given or the path is in S3, anything but a TOML file.
  [[nodiscard]] bool path_is_data() const;

  /// The job as a TOML table, with its `name` filled in and `settings` applied. Throws a UserError.
  [[nodiscard]] config::Node load() const;
  void apply_settings(config::Node& table) const;

  /// `path`, made absolute. A job from a pipe counts as a file `-` in the working folder.
  [[nodiscard]] std::string location() const;
};

/// A path from the command line, as a TOML value in the job. Messages cite `option` as its origin.
config::Node path_value(const std::string& path, const std::string& option);

/// The TOML table `name` inside `table`. Adds an empty one if it is missing.
config::Node& section_of(config::Node& table, const std::string& name);

}  // namespace edl
