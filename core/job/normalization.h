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
/// states either, and returns whether it set them. It applies only if `needs`, what the model asks
/// of its data, has the mean and std of the model's published weights. A file that edl wrote gets
/// the values recorded with it, and any other file gets the published ones.
bool adopt_normalization(FileSystem& files, const std::string& weights, const ModelNeeds& needs,
                         ImageOptions& image);

}  // namespace edl
