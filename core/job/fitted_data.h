// Recognises a run's training data by its fitted features, where no fingerprint can.
#pragma once

#include <optional>
#include <string>

#include "core/job/plan.h"

namespace edl {

/// Reads the plan's training records, and names a column whose fitted mean or vocabulary they would
/// not have given. It does not fit anew, so it holds however fitting has changed since.
std::optional<std::string> column_unlike_its_feature(const Plan& plan);

}  // namespace edl
