// Chooses the shape, [height, width, channels], and the normalisation of a model's image input.
#pragma once

#include <cstdint>
#include <optional>

#include "core/base/shape.h"
#include "core/features/column_stats.h"
#include "core/features/data_options.h"
#include "core/features/feature.h"

namespace edl {

/// The input that the job's [data.image] describes. `default_shape` supplies
/// the sizes that the job omits.
ImageInput image_input(const ImageOptions& options, const Shape& default_shape);

/// The default shape: the one that the model requires, or else one that suits `column`'s images.
Shape usual_image_shape(const ModelNeeds& needs, const ColumnStats& column);

/// The brightness that is scaled to 1 in a column's 16-bit images. Cameras and scanners often fill
/// only the lowest 10 or 12 bits, so this is the greatest value that the bits in use can hold.
float scale_of_16_bits(const ColumnStats& column);

/// The image input that the job or the model asks for, if height * width * channels is `values`.
std::optional<ImageInput> image_of_size(const ImageOptions& options, const ModelNeeds& needs,
                                        int64_t values);

}  // namespace edl
