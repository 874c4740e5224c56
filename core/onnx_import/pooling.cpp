// Imports ONNX's pooling operators, along one to three axes, and Col2Im. A position is one
// placement of the sliding window, and a tap is one element of the window. `call[i]` is the node's
// input i. An axis's `length` is the image's, and its `size` is the window's.
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/onnx_import/windows.h"

namespace edl::onnx_import {
namespace {

struct PoolWindow {
  WindowAxes declared;  // As the node's attributes give the window.
  WindowAxes axes;      // `declared`, with more end padding where `ceil_mode` adds a position.
};

PoolWindow pool_window(const Call& call) {
  const WindowAxes declared =
      padded_window(call.node, spatial_shape(call[0]), call.node.integers("kernel_shape"));
  PoolWindow window{declared, declared};
  for (WindowAxis& axis : window.axes) {
    const int64_t slack =
        axis.padding_before + axis.length + axis.padding_after - axis.dilated_size();
    const int64_t last_position = std::max<int64_t>(ceil_div(slack, axis.stride), 0);
    if (call.node.integer("ceil_mode", 0) != 0 && slack > -axis.stride &&
        axis.start(last_position) < axis.length) {
      axis.padding_after += (last_position * axis.stride) - slack;
    }
    require(axis.fits(), "has a window that is larger than its input");
  }
  return window;
}

/// Applies the 2-D `pool` along one to three axes. A 3-D image is pooled within each plane (2-D
/// slice) first, and then across the planes.
template <typename Pool>
Var pool_with(Var image, const WindowAxes& axes, const Pool& pool) {
  const Var x = ops::move_axis(image, 1, -1);
  Var y = from_planes(pool(as_planes(x), plane_options(axes)), x);
  if (axes.size() == 3) {
    // The planes become the rows of an image, so the window slides `down` across them.
    Dims dims = y.dims();
    y = pool(ops::reshape(y, {dims[0], dims[1], dims[2] * dims[3], dims[4]}), {.down = axes[0]});
    dims[1] = y.dim(1);
    y = ops::reshape(y, dims);
  }
  return ops::move_axis(y, -1, 1);
}

Var window_sums(Var x, const WindowAxes& axes, float scale) {
  return pool_with(x, axes, [&](Var planes, const ops::WindowOptions& options) {
    return ops::sum_pool(planes, options, std::exchange(scale, 1));
  });
}

/// For each position along the axis, the number of taps that count in the mean.
std::vector<float> counted_taps(const Call& call, const WindowAxis& axis, int64_t declared_after) {
  const bool counts_padding = call.node.integer("count_include_pad", 0) != 0;
  const int64_t first = counts_padding ? -axis.padding_before : 0;
  const int64_t end = axis.length + (counts_padding ? declared_after : 0);
  // Throws if the import would compute more numbers for constants than any real model needs.
  call.reserve_constant(Size(axis.positions()) * axis.size);
  std::vector<float> counts(axis.positions());
  for (int64_t position = 0; position < axis.positions(); ++position) {
    for (int64_t tap = 0; tap < axis.size; ++tap) {
      const int64_t pixel = axis.start(position) + (tap * axis.dilation);
      if (pixel >= first && pixel < end) ++counts[position];
    }
  }
  return counts;
}

Var average_pool(const Call& call) {
  const PoolWindow window = pool_window(call);
  float scale = 1;
  Var divisor;
  for (int i = 0; i < std::ssize(window.axes); ++i) {
    const std::vector<float> counts =
        counted_taps(call, window.axes[i], window.declared[i].padding_after);
    if (std::ranges::count(counts, counts[0]) == std::ssize(counts)) {
      scale /= counts[0];
      continue;
    }
    const Var axis_counts = reshape_along_axis(
        ops::floats(call.program(), {std::ssize(counts)}, counts), i + 2, call[0].rank());
    divisor = divisor ? divisor * axis_counts : axis_counts;
  }
  const Var y = window_sums(call[0], window.axes, scale);
  return divisor ? y / divisor : y;
}

Var lp_pool(const Call& call) {
  const auto order = static_cast<double>(call.node.integer("p", 2));
  const auto raised = [](Var x, double exponent) {
    return ops::apply(Binary::power, x, ops::scalar_like(x, exponent));
  };
  const Var sums = window_sums(raised(ops::apply(Function::abs, call[0]), order),
                               pool_window(call).axes, /*scale=*/1);
  return order == 2 ? sqrt_with_safe_gradient(sums) : raised(sums, 1 / order);
}

/// Returns [taps, positions]: the row-major index of the pixel under each tap. A tap in the padding
/// gets the index one past the last pixel.
Var tap_pixels(const Call& call, const WindowAxes& axes) {
  Program& program = call.program();
  const int rank = 2 * static_cast<int>(axes.size());
  Var pixels = ops::scalar(program, 0, ElementType::int64);
  Var outside = ops::scalar(program, 0, ElementType::boolean);
  Size count = 1;
  for (int i = 0; i < std::ssize(axes); ++i) {
    const WindowAxis& axis = axes[i];
    require(axis.fits(), "has a window that is larger than its image");
    const Var taps = reshape_along_axis(ops::iota(program, axis.size), i, rank) *
                     static_cast<double>(axis.dilation);
    const Var starts =
        reshape_along_axis(ops::iota(program, axis.positions()), i + (rank / 2), rank) *
        static_cast<double>(axis.stride);
    const Var coords = taps + starts - static_cast<double>(axis.padding_before);
    const Var wrapped =
        ops::apply(Binary::remainder, coords, ops::size_value(program, axis.length));
    outside = ops::apply(Binary::maximum, outside, ops::logical_not(ops::equal(coords, wrapped)));
    pixels = (pixels * static_cast<double>(axis.length)) + coords;
    count = count * axis.length;
  }
  return as_matrix(ops::where(outside, ops::size_value(program, count), pixels), rank / 2);
}

/// MaxPool's second output: the flat index of each maximum among all elements of the input.
Var max_indices(const Call& call, const WindowAxes& axes) {
  require(call.node.integer("storage_order", 0) == 0, "has an unsupported `storage_order`");
  const Var channels = as_matrix(call[0], 2);  // [batch * channels, pixels]
  const Var pixels = tap_pixels(call, axes);
  const Var padded = pad_axis(channels, /*axis=*/1, /*before=*/0, /*after=*/1,
                              ops::scalar_like(channels, -INFINITY));
  const Var taps = ops::argmax(ops::gather(padded, pixels, 1), 1);
  const Var starts =
      ops::iota(call.program(), channels.dim(0)) * ops::size_value(call.program(), channels.dim(1));
  return take_along(pixels, taps, 0) + ops::unsqueeze(starts, 1);
}

Vars max_pool_of(const Call& call) {
  const WindowAxes axes = pool_window(call).axes;
  const Var y = ops::cast(pool_with(ops::cast(call[0], ElementType::float32), axes, ops::max_pool),
                          call[0].type());
  return {y, call.wants_output(1) ? ops::reshape(max_indices(call, axes), y.dims()) : Var()};
}

Var columns_to_image(const Call& call) {
  const Shape image = call.integers(1);
  require(!image.empty() && image.size() <= 3, "needs an image of one to three axes");
  const Var pixels = tap_pixels(call, declared_window(call.node, image, call.integers(2)));
  const Var x = call[0];
  const std::optional<Size> channels = exact_quotient(x.dim(1), pixels.dim(0));
  require(channels.has_value(), "has columns that do not fit its window");
  const Size count = element_count(dims_of(image));
  const Var sums = ops::scatter_add(
      ops::reshape(x, {x.dim(0), *channels, pixels.dim(0), pixels.dim(1)}), pixels, 2, count + 1);
  Dims dims{x.dim(0), *channels};
  dims.insert(dims.end(), image.begin(), image.end());
  return ops::reshape(ops::slice(sums, {.axis = 2, .start = 0, .count = count}), dims);
}

}  // namespace

Operators pooling_operators() {
  return {{"AveragePool", average_pool},
          {"Col2Im", columns_to_image},
          {"LpPool", lp_pool},
          {"MaxPool", max_pool_of}};
}

}  // namespace edl::onnx_import
