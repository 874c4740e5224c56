// How `edl status`, `scale` and `stop` query and control a run. A run is live while it executes.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "cli/terminal/console.h"
#include "core/protocol/message.h"

namespace edl {

/// The model version (count of steps) at which training ends, as JSON. Null if it never ends.
Json version_json(int64_t last_version);

class LiveRun {
 public:
  /// Throws a UserError unless `path` is a run's folder, or a job's folder of runs.
  explicit LiveRun(const std::string& path);

  [[nodiscard]] const std::string& path() const { return path_; }

  /// Returns nothing when the run is not live.
  [[nodiscard]] std::optional<wire::RunStatus> status() const;

  /// Sends `control`, an order such as to scale or stop. Returns the first status that `is_done`
  /// accepts, or nothing if the run ends first. Throws a UserError if it is not live to begin with.
  std::optional<wire::RunStatus> send_and_wait(
      const wire::Control& control,
      const std::function<bool(const wire::RunStatus&)>& is_done) const;

  /// What `edl status`, `scale` and `stop` print with --json. Without a `status` it describes how
  /// the run ended.
  [[nodiscard]] Json to_json(const std::optional<wire::RunStatus>& status) const;

 private:
  [[nodiscard]] std::optional<wire::RunStatus> ask(const wire::Control& control) const;
  /// The newest checkpoint's model version, or 0 if there is none.
  [[nodiscard]] int64_t saved_version() const;
  [[nodiscard]] Json ended_json() const;

  std::string path_;
};

}  // namespace edl
