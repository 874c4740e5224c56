// What IDX and NumPy files share: after a header, one array whose first axis counts the records.
// The labels are in a second such file. An array with three or four axes holds images, and one with
// fewer holds tabular data.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "core/base/shape.h"
#include "core/formats/format.h"

namespace edl {

/// The type of the array's elements, as the file stores them.
struct StoredElement {
  enum class Kind : uint8_t { unsigned_integer, signed_integer, real, bytes, utf32 };

  Kind kind = Kind::unsigned_integer;
  size_t size = 1;  // In bytes.
  bool big_endian = false;
};

struct ArrayHeader {
  StoredElement type;
  Shape shape;
  bool column_major = false;
};

/// Reads the header at the start of `input` and moves past it, or throws.
using ArrayHeaderReader = ArrayHeader (*)(Input& input);

std::unique_ptr<Reader> open_array_file(Input& input, const Source& source,
                                        const ReaderOptions& options,
                                        ArrayHeaderReader read_header);

/// Reorders one image from [channels, height, width] to [height, width, channels].
template <typename T>
void interleave_channels(std::span<const T> planes, ImageSize size, T* pixels) {
  const int64_t area = int64_t{size.height} * size.width;
  for (int64_t pixel = 0; pixel < area; ++pixel) {
    for (int64_t channel = 0; channel < size.channels; ++channel) {
      *pixels++ = planes[(channel * area) + pixel];
    }
  }
}

}  // namespace edl
