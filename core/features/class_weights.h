// What each class counts for in the loss: `data.class_weight` is "balanced" or a table of weights.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/config/node.h"
#include "core/features/feature.h"

namespace edl {

/// Checks what can be checked before the classes are known.
void check_class_weight(const config::Node& stated, const std::string& key, Problems& problems);

/// Each class's weight, scaled so that the mean over the training records is 1. `totals` holds the
/// weight of each class's records. Throws a UserError when `stated` does not fit the label. For a
/// multi-label column, the classes are the 0 and 1 of one of its labels.
std::vector<float> class_weights(const config::Node& stated, const LabelFeature& label,
                                 std::span<const double> totals);

}  // namespace edl
