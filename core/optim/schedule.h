// The learning rate as a function of the model version, which is the number of steps taken.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/config/node.h"

namespace edl {

struct RateSchedule {
  std::string name = "constant";  // `constant`, `steps` or `cosine`.
  int64_t warmup_steps = 0;

  // Used when `name` is `steps`: multiplies by `gamma` at each milestone, or every `step_size`.
  std::vector<int64_t> milestones;
  std::optional<int64_t> step_size;
  double gamma = 0.1;

  // Used when `name` is `cosine`.
  std::optional<int64_t> total_steps;  // Defaults to the number of steps in the whole job.
  double final_factor = 0;             // The share of the rate that the cosine falls to.

  /// What the rate is multiplied by in the step from `version` to the next.
  [[nodiscard]] double factor(int64_t version, int64_t last_version) const;

  [[nodiscard]] bool depends_on_last_version() const { return name == "cosine" && !total_steps; }
};

/// Applies the schedule settings in the TOML table `upper` as overrides to those in `lower`. If
/// `upper` changes `name`, all of `lower` is dropped. Setting `milestones` drops `lower`'s
/// `step_size`, and vice versa.
config::Node overlay_schedule(const config::Node& lower, const config::Node& upper);

/// `where` is the table's key in the job, for the messages added to `problems`.
RateSchedule read_schedule(const config::Node& table, const std::string& where, Problems& problems);

/// Returns `schedule` as a TOML table, with only the keys that apply to its `name`.
config::Node write_schedule(RateSchedule schedule);

}  // namespace edl
