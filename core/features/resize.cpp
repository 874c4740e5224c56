// Resizes images with a triangle filter, first vertically and then horizontally.
#include "core/features/resize.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace edl {
namespace {

/// The shares of red, green and blue in grey, from ITU-R BT.601.
constexpr std::array<float, 3> luma_weights = {0.299F, 0.587F, 0.114F};

void add_scaled_row(const float* __restrict from, float weight, float* __restrict to, size_t size) {
  constexpr size_t lanes = 8;
  size_t i = 0;
  for (; i + lanes <= size; i += lanes) {
    for (size_t lane = 0; lane < lanes; ++lane) to[i + lane] += weight * from[i + lane];
  }
  for (; i < size; ++i) to[i] += weight * from[i];
}

}  // namespace

// Finds, along one axis, the source pixels that each output pixel mixes and their weights. `step`
// is the number of source pixels per output pixel. For each output pixel, `first` gets its first
// source pixel, and `starts` its offset in `weights`. `of(pixel)` then returns its weights.
void Resizer::Taps::plan(int64_t old_length, int64_t new_length, double step) {
  first.assign(new_length, 0);
  starts.assign(1, 0);
  weights.clear();
  const auto length = static_cast<double>(old_length);
  const double radius = std::max(1.0, step);
  for (int64_t pixel = 0; pixel < new_length; ++pixel) {
    const double centre =
        (length / 2) + (step * (static_cast<double>((2 * pixel) + 1 - new_length) / 2));
    if (centre >= 0 && centre <= length) {  // A pixel outside the image is padding.
      first[pixel] = std::max<int64_t>(0, std::llround(centre - radius));
      const int64_t end = std::min<int64_t>(old_length, std::llround(centre + radius));
      float total = 0;
      for (int64_t old = first[pixel]; old < end; ++old) {
        const double distance = std::abs(static_cast<double>(old) + 0.5 - centre);
        total += weights.emplace_back(static_cast<float>(std::max(0.0, 1 - (distance / radius))));
      }
      for (float& weight : std::span(weights).subspan(starts.back())) weight /= total;
    }
    starts.push_back(std::ssize(weights));
  }
}

// `size` is that of the source image, and `size_` that of every result. Where their aspect ratios
// differ, the image is stretched (`stretches_`), padded (`pads_`) or else cropped.
void Resizer::plan(ImageSize size) {
  if (size == planned_) return;
  planned_ = size;
  double y_step = static_cast<double>(size.height) / size_.height;
  double x_step = static_cast<double>(size.width) / size_.width;
  if (!stretches_) y_step = x_step = pads_ ? std::max(y_step, x_step) : std::min(y_step, x_step);
  rows_.plan(size.height, size_.height, y_step);
  columns_.plan(size.width, size_.width, x_step);
}

void Resizer::resize(std::span<const float> image, ImageSize size, std::span<float> resized) {
  plan(size);
  const size_t old_row_floats = static_cast<size_t>(size.width) * size.channels;
  const size_t new_row_floats = static_cast<size_t>(size_.width) * size_.channels;
  for (int64_t y = 0; y < size_.height; ++y) {
    row_.assign(old_row_floats, 0);
    const float* from = image.data() + (rows_.first[y] * old_row_floats);
    for (const float weight : rows_.of(y)) {
      add_scaled_row(from, weight, row_.data(), old_row_floats);
      from += old_row_floats;
    }
    resize_row(size.channels, resized.subspan(y * new_row_floats, new_row_floats));
  }
}

// Resizes `row_`, a row of the result that still has the source's width and `channels`.
void Resizer::resize_row(int32_t channels, std::span<float> resized) const {
  const size_t channel_stride = channels == 3 ? 1 : 0;
  float* to = resized.data();
  for (int64_t x = 0; x < size_.width; ++x) {
    std::array<float, 3> colour{};
    const float* from = row_.data() + (columns_.first[x] * channels);
    for (const float weight : columns_.of(x)) {
      for (size_t i = 0; i < colour.size(); ++i) colour[i] += weight * from[i * channel_stride];
      from += channels;
    }
    if (size_.channels == 1 && channels == 3) {
      colour[0] = (luma_weights[0] * colour[0]) + (luma_weights[1] * colour[1]) +
                  (luma_weights[2] * colour[2]);
    }
    for (int32_t i = 0; i < size_.channels; ++i) *to++ = colour[i];
  }
}

}  // namespace edl
