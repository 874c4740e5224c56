// Fits the piecewise-linear encoding of the dense inputs. A number is encoded as one value per
// bin, which rises from 0 to 1 as the number goes from the bin's `low` to its `high`.
#pragma once

#include "core/features/features.h"
#include "core/store/order.h"
#include "core/store/store.h"

namespace edl {

/// Sets each feature's `bins` from an evenly spread sample of the imported records in `store` that
/// `selection` picks. Everything else in `spec`, the features' definitions, must be fitted first.
void fit_bins(const Store& store, const Selection& selection, Features::Spec& spec);

/// Checks bins that were loaded from a file: each must have `low < high`, a finite mean, and an
/// index that lies within the feature's own dense values.
bool has_valid_bins(const Feature& feature);

}  // namespace edl
