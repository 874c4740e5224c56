// The data source `synthetic:N`: N records, each generated from the seed and the record's index.
// No file is read or written.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/dataset/dataset.h"
#include "core/dataset/locator.h"
#include "core/features/data_options.h"
#include "core/features/features.h"

namespace edl {

/// Returns N if `paths` is `synthetic:N`, and nothing if it names files. Throws if N is not a valid
/// count. `key` is the job key that holds `paths`, for the error message.
std::optional<int64_t> synthetic_record_count(const std::vector<std::string>& paths,
                                              const std::string& key);

/// The features of synthetic records that suit a model. `needs` says what data the model takes,
/// such as images or ids. The features' statistics are known in advance, and not fitted to data.
Features synthetic_features(const ModelNeeds& needs, const DataOptions& options);

/// Generates records for any `features`, even ones fitted to real data. `locator` gives the seed,
/// and says which records to generate: the held-out ones or the others.
std::unique_ptr<Dataset> open_synthetic(const Locator& locator, const Features& features,
                                        const DataOptions& options, const ReadOptions& read);

}  // namespace edl
