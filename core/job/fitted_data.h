// Checks that a resumed run still has the training data that its features were fitted on, for when
// the data's old and new fingerprints (hashes of its contents) cannot be compared. That happens
// when the records are now stored sparsely, and may have been stored densely for the old hash.
#pragma once

#include <optional>
#include <string>

#include "core/job/plan.h"

namespace edl {

/// Reads the plan's training records, and names a column whose fitted mean or vocabulary does not
/// match them, if any. It does not refit the features, so changes to the code that fits them do not
/// affect the result.
std::optional<std::string> column_unlike_its_feature(const Plan& plan);

}  // namespace edl
