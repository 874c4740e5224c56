// Fits the piecewise-linear encoding of the dense inputs: each bin rises from 0 to 1 over a range.
#pragma once

#include "core/features/features.h"
#include "core/store/order.h"
#include "core/store/store.h"

namespace edl {

/// Sets each feature's `bins` from an evenly spread sample of the imported records in `store` that
/// `selection` picks. Everything else in `parts`, the features' definitions, must be fitted first.
void fit_bins(const Store& store, const Selection& selection, Features::Parts& parts);

/// Whether stored bins have `low < high`, and read only the feature's own dense values.
bool has_valid_bins(const Feature& feature);

}  // namespace edl
