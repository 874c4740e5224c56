// The job that a command line names.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/shell/command.h"
#include "core/spec/node.h"

namespace edl {

struct JobArguments {
  std::string path;
  std::vector<std::string> settings;
  std::optional<int64_t> workers;
  std::optional<int64_t> servers;

  /// JOB, --set, --workers and --servers.
  [[nodiscard]] std::vector<Argument> arguments(bool job_required);

  /// The file's table, with its `name` filled in and the settings applied. Throws a UserError.
  [[nodiscard]] spec::Node load() const;
  void apply_settings(spec::Node& table) const;

  /// The file's absolute path. A job from a pipe counts as a file `-` in the working folder.
  [[nodiscard]] std::string location() const;
};

/// A path from the command line, as a value for a job's key. `option` names it in messages.
spec::Node path_value(const std::string& path, const std::string& option);

/// The table `name` inside `table`, which is added if it is missing.
spec::Node& section_of(spec::Node& table, const std::string& name);

}  // namespace edl
