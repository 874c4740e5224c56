#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/base/random.h"
#include "core/features/feature.h"
#include "core/features/resize.h"
#include "core/formats/image_codec.h"
#include "core/store/record.h"

namespace edl {

/// Turns stored images into a model's pixels: decode, resize, augment, normalise.
class ImageLoader {
 public:
  /// `input` is the model's image size, mean and std. `augment` may hold `flip` and `crop`.
  ImageLoader(ImageInput input, const std::vector<std::string>& augment);

  /// Reads the record's next image at the model's input size. Integer pixels are mapped to [0, 1].
  /// Float and 16-bit ones are then divided by `feature.scale`, white's value in the training data.
  void load(RecordCursor& record, const Feature& feature, std::span<float> pixels);
  /// Augments and normalises loaded pixels. The random choices depend on `key` alone.
  void augment_and_normalise(RandomKey key, std::span<float> pixels);

 private:
  void augment(RandomKey key, std::span<float> pixels);

  ImageInput input_;
  ImageSize size_;
  bool flips_;
  bool crops_;
  Resizer resizer_;
  DecodedImage decoded_;
  std::vector<float> scratch_;
};

}  // namespace edl
