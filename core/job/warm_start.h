// Carries a checkpoint's weights over to data that has gained or lost columns or categories.
#pragma once

#include <optional>
#include <string>

#include "core/checkpoint/column_change.h"
#include "core/job/plan.h"

namespace edl {

/// `start` has the checkpoint's features. Gives nothing if its weights fit as they are. Throws a
/// UserError if the model has a layer through which the columns cannot be followed.
std::optional<ColumnChange> column_change(const Plan& plan, const Features& start);

/// For people: the columns that were added and dropped, and the new categories. A line for each.
std::string feature_changes(const Features& now, const Features& start);

}  // namespace edl
