// Carries a checkpoint's weights over to data that has gained or lost columns or categories.
#pragma once

#include <optional>
#include <string>

#include "core/checkpoint/column_change.h"
#include "core/job/plan.h"

namespace edl {

/// Maps the weights of a checkpoint, whose features are `start`, to the plan's features. Returns
/// nothing if the weights fit as they are. Throws a UserError if changed columns pass through a
/// layer that hides which weight belongs to which column.
std::optional<ColumnChange> column_change(const Plan& plan, const Features& start);

/// Describes for the user the added columns, dropped columns and new categories, a line for each.
std::string feature_changes(const Features& now, const Features& start);

}  // namespace edl
