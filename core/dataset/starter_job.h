#pragma once

#include <string>

#include "core/config/node.h"
#include "core/dataset/prepare.h"

namespace edl {

/// The text of a commented job. `job` holds the keys that are settled, `data.train` among them,
/// which are kept as they are. `data` was prepared with them, and gives the columns' roles.
std::string starter_job(const config::Node& job, const TrainingData& data);

}  // namespace edl
