// For `edl predict --layer` and `edl export --layer`.
#pragma once

#include <string>

#include "core/job/plan.h"

namespace edl {

/// Makes the plan's outputs the values of a layer, and marks the features that those do not depend
/// on as unread. Throws a UserError when the model has no such layer.
void output_layer(const std::string& name, Plan& plan);

}  // namespace edl
