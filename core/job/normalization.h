// Pretrained weights expect images to be normalised with the mean and std they were trained with.
#pragma once

#include <string>

#include "core/base/file_system.h"
#include "core/checkpoint/safetensors_header.h"
#include "core/features/data_options.h"
#include "core/features/feature.h"

namespace edl {

/// The images' mean and std, as metadata for an exported safetensors file.
FileMetadata normalization_metadata(const ImageInput& image);

/// Sets `image.mean` and `image.std` to what the safetensors file `weights` expects, unless the job
/// states either. It applies only to a model with published pretrained weights, whose mean and std
/// are in `needs`. Those are assumed unless `edl` wrote the file and so recorded the true values.
/// Returns whether it set them.
bool adopt_normalization(FileSystem& files, const std::string& weights, const ModelNeeds& needs,
                         ImageOptions& image);

}  // namespace edl
