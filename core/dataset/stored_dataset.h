#pragma once

#include <memory>

#include "core/dataset/dataset.h"
#include "core/dataset/locator.h"

namespace edl {

/// Opens a data set whose records were imported into a cache file, which `locator` names. The data
/// files are imported again whenever that file turns out to be missing or damaged. `features` and
/// `options` must outlive the returned data set.
std::unique_ptr<Dataset> open_stored(const Locator& locator, const Features& features,
                                     const DataOptions& options, const ReadOptions& read);

}  // namespace edl
