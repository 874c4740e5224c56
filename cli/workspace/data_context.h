#pragma once

#include "cli/terminal/console.h"
#include "core/dataset/prepare.h"

namespace edl {

/// For preparing data with this machine's cores and cache, and with warnings and a progress bar on
/// the console. The bar goes when the context does.
PrepareContext data_context(Console& console, int64_t seed = 0);

}  // namespace edl
