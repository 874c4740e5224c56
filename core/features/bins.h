// Fits the bins of every dense input, which the layer `bins` reads.
#pragma once

#include "core/features/features.h"
#include "core/store/order.h"
#include "core/store/store.h"

namespace edl {

/// Sets each `Feature::bins` from an even sample of the records. All else in `parts` is fitted.
void fit_bins(const Store& store, const Selection& selection, Features::Parts& parts);

/// Whether stored bins keep their invariant and read only the feature's own places.
bool has_sound_bins(const Feature& feature);

}  // namespace edl
