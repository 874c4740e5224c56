#pragma once

#include "cli/terminal/console.h"
#include "core/dataset/prepare.h"

namespace edl {

/// A context that prepares data with this machine's cores and cache, and shows warnings and a
/// progress bar on the console. The bar is removed when the context is destroyed. `seed`
/// decides which records are held out for validation.
PrepareContext data_context(Console& console, int64_t seed = 0);

}  // namespace edl
