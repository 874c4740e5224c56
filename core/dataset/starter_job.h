#pragma once

#include <string>

#include "core/config/node.h"
#include "core/dataset/prepare.h"

namespace edl {

/// Returns a commented TOML job file for the user to edit. `job` holds the job keys that are
/// already decided, including `data.train`, and they are written unchanged. `data` was read
/// with those keys, and gives each column's role (number, category, id...).
std::string starter_job(const config::Node& job, const TrainingData& data);

}  // namespace edl
