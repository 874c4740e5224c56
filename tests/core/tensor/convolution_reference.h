// Convolutions in plain scalar code, in the order of operations that the kernels promise.
#pragma once

#include "core/tensor/convolution.h"
#include "tests/core/tensor/product_reference.h"

namespace edl::test::kernels {

struct Convolved {
  Numbers y;
  Numbers dx;
  Numbers dw;
  Numbers db;
};

struct ConvolutionCase {
  ConvolutionCase(const Window& shape, int64_t filter_count, int64_t record_count,
                  int64_t group_count = 1)
      : window(shape),
        filters(filter_count),
        records(record_count),
        groups(group_count),
        x(thinned_numbers(records * window.image_floats(), 1, 0.4F)),
        w(random_numbers(window.down.size * window.across.size * window.channels / groups * filters,
                         2)),
        bias(random_numbers(filters, 3)),
        dy(random_numbers(records * window.output_pixels() * filters, 4)) {}

  [[nodiscard]] Convolution convolution() const {
    return {window, filters, groups, w, {bias, relu}};
  }
  [[nodiscard]] Convolved filled_with(float value) const {
    return {Numbers(dy.size(), value), Numbers(x.size(), value), Numbers(w.size(), value),
            Numbers(bias.size(), value)};
  }

  Window window;
  int64_t filters;
  int64_t records;
  int64_t groups;
  bool relu = false;
  Numbers x;
  Numbers w;
  Numbers bias;
  Numbers dy;
};

/// The definition, with chains of floats or of doubles.
Convolved convolved_in_floats(const ConvolutionCase& example);
Convolved convolved_in_doubles(const ConvolutionCase& example);

Convolved convolved_by_winograd(const ConvolutionCase& example);

}  // namespace edl::test::kernels
