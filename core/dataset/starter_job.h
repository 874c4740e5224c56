#pragma once

#include <string>

#include "core/config/node.h"
#include "core/dataset/prepare.h"

namespace edl {

/// The text of a commented job for prepared data. `stated`
/// holds the [data] keys that the user gave, `train` among them, which are kept as they are.
std::string starter_job(const config::Node& stated, const TrainingData& data);

}  // namespace edl
