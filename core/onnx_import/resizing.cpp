// Imports ONNX's Resize, one axis after another. Each pixel of the result is a weighted sum of a
// few input pixels, its taps. A `Call` is one ONNX node, and `call[i]` is its input i.
// Input 0 is the image, input 2 the scales and input 3 the sizes. A `Var` is a tensor in the graph.
#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "core/onnx_import/call.h"

namespace edl::onnx_import {
namespace {

struct ResizedAxis {
  int axis = 0;
  int64_t from = 0;  // The axis's length in the input.
  int64_t to = 0;    // The axis's length in the result.
  double scale = 1;
  double exact_length = 0;  // `to` before it was rounded down.
};

/// The coordinate in the input that a pixel of the result maps to.
double source_coordinate(const std::string& mode, const ResizedAxis& axis, double pixel) {
  const auto from = static_cast<double>(axis.from);
  const double centered = ((pixel + 0.5) / axis.scale) - 0.5;
  if (mode == "half_pixel") return centered;
  if (mode == "pytorch_half_pixel") return axis.to > 1 ? centered : 0;
  if (mode == "asymmetric") return pixel / axis.scale;
  if (mode == "align_corners")
    return axis.to > 1 ? pixel * (from - 1) / static_cast<double>(axis.to - 1) : 0;
  if (mode == "tf_half_pixel_for_nn") return centered + 0.5;
  require(mode == "half_pixel_symmetric", "has the unsupported mode " + backticked(mode));
  return centered + (from / 2 * (1 - (static_cast<double>(axis.to) / axis.exact_length)));
}

double nearest_pixel(const std::string& mode, double coordinate) {
  constexpr double slack = 1e-9;  // For coordinates that are whole but for a rounding error.
  if (mode == "floor") return std::floor(coordinate + slack);
  if (mode == "ceil") return std::ceil(coordinate - slack);
  return mode == "round_prefer_ceil" ? std::floor(coordinate + 0.5 + slack)
                                     : std::ceil(coordinate - 0.5 - slack);
}

/// Keys's cubic kernel.
double cubic_weight(double distance, double a) {
  if (distance <= 1) return ((((a + 2) * distance) - (a + 3)) * distance * distance) + 1;
  return distance < 2 ? a * (((((distance - 5) * distance) + 8) * distance) - 4) : 0;
}

Var interpolate(const Call& call, Var x, const ResizedAxis& axis,
                const std::vector<double>& coordinates) {
  const bool is_cubic = call.node.text("mode", "") == "cubic";
  const double stretch = call.node.integer("antialias", 0) == 0 ? 1 : std::max(1 / axis.scale, 1.0);
  const auto radius = static_cast<int64_t>(std::ceil((is_cubic ? 2 : 1) * stretch));
  const float a = call.node.real("cubic_coeff_a", -0.75F);
  const bool excludes_outside = call.node.integer("exclude_outside", 0) != 0;
  // Counts the elements of `taps` and `weights` against a limit on the model's computed constants.
  call.reserve_constant(Size(4 * radius) * axis.to);
  const Shape shape{2 * radius, axis.to};
  Shape taps;
  std::vector<float> weights;
  for (int64_t offset = 1 - radius; offset <= radius; ++offset) {
    for (const double coordinate : coordinates) {
      const int64_t tap = static_cast<int64_t>(std::floor(coordinate)) + offset;
      const double distance = std::abs(static_cast<double>(tap) - coordinate) / stretch;
      taps.push_back(std::clamp<int64_t>(tap, 0, axis.from - 1));
      const double weight = is_cubic ? cubic_weight(distance, a) : std::max(1 - distance, 0.0);
      weights.push_back(excludes_outside && taps.back() != tap ? 0 : static_cast<float>(weight));
    }
  }
  const Var all_taps = ops::integers(call.program(), shape, taps);
  Var tap_weights = ops::floats(call.program(), shape, weights);
  tap_weights = tap_weights / ops::sum(tap_weights, {0});
  Var y;
  for (int64_t tap = 0; tap < shape[0]; ++tap) {
    const Var part = ops::gather(x, slice_at_index(all_taps, 0, tap), axis.axis) *
                     reshape_along_axis(slice_at_index(tap_weights, 0, tap), axis.axis, x.rank());
    y = y ? y + part : part;
  }
  return y;
}

Var resize_axis(const Call& call, Var x, const ResizedAxis& axis) {
  call.reserve_constant(axis.to);
  const std::string transformation = call.node.text("coordinate_transformation_mode", "half_pixel");
  std::vector<double> coordinates;
  coordinates.reserve(axis.to);
  for (int64_t pixel = 0; pixel < axis.to; ++pixel)
    coordinates.push_back(source_coordinate(transformation, axis, static_cast<double>(pixel)));
  if (call.node.text("mode", "nearest") != "nearest")
    return interpolate(call, x, axis, coordinates);
  const std::string rounding = call.node.text("nearest_mode", "round_prefer_floor");
  Shape taps;
  for (const double coordinate : coordinates) {
    taps.push_back(std::clamp<int64_t>(static_cast<int64_t>(nearest_pixel(rounding, coordinate)), 0,
                                       axis.from - 1));
  }
  return ops::gather(x, ops::integers(call.program(), {axis.to}, taps), axis.axis);
}

ResizedAxis scaled_axis(Var x, int64_t axis, double scale) {
  const int64_t from = x.dim(axis).fixed();
  const double length = scale * static_cast<double>(from);
  require(length >= 1 && length <= max_tensor_elements, "has a size or a scale out of range");
  return {static_cast<int>(axis), from, static_cast<int64_t>(length), scale, length};
}

std::vector<ResizedAxis> axes_by_size(const Call& call, const ops::Axes& axes) {
  const Var x = call[0];
  const Dims sizes = call.sizes(3);
  require(sizes.size() == axes.size(), "needs a size for each axis");
  const auto ratio = [&](size_t i) {
    return sizes[i] == x.dim(axes[i]) ? 1
                                      : static_cast<double>(sizes[i].fixed()) /
                                            static_cast<double>(x.dim(axes[i]).fixed());
  };
  const std::string policy = call.node.text("keep_aspect_ratio_policy", "stretch");
  std::vector<ResizedAxis> resized;
  for (size_t i = 0; i < axes.size(); ++i) {
    double scale = ratio(i);
    for (size_t other = 0; policy != "stretch" && other < axes.size(); ++other) {
      scale =
          policy == "not_larger" ? std::min(scale, ratio(other)) : std::max(scale, ratio(other));
    }
    if (scale == 1) continue;
    // The nudge keeps a whole length from being rounded down by a floating-point error.
    ResizedAxis& axis = resized.emplace_back(scaled_axis(x, axes[i], scale * (1 + 1e-15)));
    axis.exact_length = std::round(axis.exact_length);
    axis.to = static_cast<int64_t>(axis.exact_length);
  }
  return resized;
}

Var resize(const Call& call) {
  Var x = call[0];
  require(call.node.text("coordinate_transformation_mode", "") != "tf_crop_and_resize",
          "has the unsupported mode `tf_crop_and_resize`");
  const ops::Axes axes =
      checked_axes(call.node.integers("axes", axes_between(0, x.rank())), x.rank());
  if (call.has(3)) {
    for (const ResizedAxis& axis : axes_by_size(call, axes)) x = resize_axis(call, x, axis);
    return x;
  }
  const std::vector<double> scales = call.numbers(2);
  require(scales.size() == axes.size(), "needs a scale for each axis");
  for (size_t i = 0; i < axes.size(); ++i) {
    if (scales[i] != 1) x = resize_axis(call, x, scaled_axis(x, axes[i], scales[i]));
  }
  return x;
}

}  // namespace

Operators resizing_operators() { return {{"Resize", resize}}; }

}  // namespace edl::onnx_import
