#pragma once

#include <memory>

#include "core/dataset/dataset.h"
#include "core/dataset/locator.h"

namespace edl {

/// Imports the data again whenever its store turns out to be missing or damaged. `features` and
/// `options` must outlive the result.
std::unique_ptr<Dataset> open_stored(const Locator& locator, const Features& features,
                                     const DataOptions& options, const ReadOptions& read);

}  // namespace edl
