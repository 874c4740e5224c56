#pragma once

#include <memory>

#include "core/dataset/dataset.h"
#include "core/dataset/locator.h"

namespace edl {

/// Imports the data again whenever its store turns out to be missing or damaged. `features` and
/// `options` must outlive the result.
std::unique_ptr<Dataset> open_stored(const Locator& locator, const Features& features,
                                     const DataOptions& options, const ReadOptions& read);

/// Loads the expected minibatch on a background thread. `minibatches` is the length of a pass.
std::unique_ptr<Dataset> read_ahead(std::unique_ptr<Dataset> dataset, int64_t minibatches);

}  // namespace edl
