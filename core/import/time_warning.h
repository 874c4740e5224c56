// Detects time-ordered data, on which a random validation split gives too optimistic scores.
#pragma once

#include <optional>

#include "core/base/error.h"
#include "core/features/fit.h"

namespace edl {

/// A warning if the records are split at random, and either come in the order of a column of times
/// or have labels that are alike at nearby times.
std::optional<Diagnostic> random_split_warning(const Features::Spec& features,
                                               const TrainingRecords& records);

}  // namespace edl
