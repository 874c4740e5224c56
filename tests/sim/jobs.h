// Small jobs on synthetic data.
#pragma once

#include <string>
#include <vector>

#include "core/base/file_system.h"
#include "core/job/plan.h"

namespace edl::sim {

/// Settings are TOML lines with dotted keys, such as `train.epochs = 2`. The run's folder is /run.
/// Besides the built-in models there is `normed`, a tiny one with BatchNorm and dropout.
Plan plan_of(const std::string& model, int64_t records, const std::vector<std::string>& settings);

/// Opens the plan's own data, or made-up records for a segment that a followed job was given.
std::unique_ptr<Dataset> open_simulated(const Plan& plan, const PreparedData& data,
                                        const ReadOptions& read);

/// The folder of the run's newest checkpoint.
std::string last_checkpoint(FileSystem& files);

/// The run's events of one kind as JSON text, less those that a rollback has voided.
std::vector<std::string> standing_events(FileSystem& files, const std::string& kind);

/// The versions of those events that are of one kind.
std::vector<int64_t> versions_of(const std::vector<std::string>& events, const std::string& kind);

}  // namespace edl::sim
