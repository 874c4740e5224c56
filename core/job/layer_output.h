// Cuts a model off after one of its layers, for `edl predict --layer` and `edl export --layer`.
#pragma once

#include <string>

#include "core/job/plan.h"

namespace edl {

/// Makes the plan's model output the values of the layer `name`. Features that the layer does not
/// depend on are no longer read from the data, and count as missing values. Throws a UserError when
/// the model has no such layer.
void cut_plan_after_layer(const std::string& name, Plan& plan);

}  // namespace edl
