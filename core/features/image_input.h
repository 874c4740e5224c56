#pragma once

#include <cstdint>
#include <optional>

#include "core/base/shape.h"
#include "core/features/column_stats.h"
#include "core/features/data_options.h"
#include "core/features/feature.h"

namespace edl {

/// The job's [data.image], with `usual` for the sizes that it leaves open.
ImageInput image_input(const ImageOptions& options, const Shape& usual);

/// The model's shape, or else one that suits the pictures in a column.
Shape usual_image_shape(const ModelNeeds& needs, const ColumnStats& column);

/// The brightness that becomes 1 in a column's images of 16 bits. Cameras and scanners often fill
/// only the lowest 10 or 12, so it is the greatest value of the bits that are in use.
float scale_of_16_bits(const ColumnStats& column);

/// The image that the job or the model calls for, if it has this many values.
std::optional<ImageInput> image_of_size(const ImageOptions& options, const ModelNeeds& needs,
                                        int64_t values);

}  // namespace edl
