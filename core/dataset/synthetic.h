// `synthetic:N`: records that are functions of the seed and their number, and touch no file.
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

/// N when `paths` is `synthetic:N`, and nothing when it names files. Throws when N is no count.
std::optional<int64_t> synthetic_count(const std::vector<std::string>& paths,
                                       const std::string& key);

/// The features of the records that a model gets. Their statistics are known, not fitted.
Features synthetic_features(const ModelNeeds& needs, const DataOptions& options);

/// Makes records for any features, fitted ones too.
std::unique_ptr<Dataset> open_synthetic(const Locator& locator, const Features& features,
                                        const DataOptions& options, const ReadOptions& read);

}  // namespace edl
