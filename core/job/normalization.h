// A file of weights expects images to be normalised as they were in its training.
#pragma once

#include <string>

#include "core/base/file_system.h"
#include "core/checkpoint/safetensors_header.h"
#include "core/features/data_options.h"
#include "core/features/feature.h"

namespace edl {

/// What an export records of its images' normalisation.
FileMetadata normalization_metadata(const ImageInput& image);

/// For a model that has published weights, sets the `mean` and `std` that the safetensors file
/// `weights` expects, unless the job states either. A file that `edl` wrote has its own, and any
/// other has the published ones. Returns whether it set any.
bool adopt_normalization(FileSystem& files, const std::string& weights, const ModelNeeds& needs,
                         ImageOptions& image);

}  // namespace edl
