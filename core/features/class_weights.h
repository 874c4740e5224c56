// Each class's weight in the loss. The job's `data.class_weight` (`stated` below) is "balanced" or
// a TOML table of weights.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/config/node.h"
#include "core/features/feature.h"

namespace edl {

/// Checks `stated` as far as possible before the classes are known. `key` is its name in the job.
void check_class_weight(const config::Node& stated, const std::string& key, Problems& problems);

/// Each class's weight, scaled so that the mean over the training records is 1. `totals` sums the
/// sample weights of each class. Throws a UserError when `stated` does not fit the label. A
/// multi-label column is weighted one label at a time, with the classes 0 (absent) and 1 (present).
std::vector<float> class_weights(const config::Node& stated, const LabelFeature& label,
                                 std::span<const double> totals);

}  // namespace edl
