#include "core/tensor/elementwise.h"

namespace edl {

void fill_zeros(Floats values) {
  parallel_for(std::ssize(values), 1, [&](int64_t begin, int64_t end) {
    std::fill(values.begin() + begin, values.begin() + end, 0.0F);
  });
}

void copy_floats(ConstFloats from, Floats to) {
  parallel_for(std::ssize(to), 1, [&](int64_t begin, int64_t end) {
    std::copy(from.begin() + begin, from.begin() + end, to.begin() + begin);
  });
}

void add_floats(ConstFloats from, Floats to) {
  map_floats(to, [](float a, float b) { return a + b; }, to, from);
}

void multiply_floats(ConstFloats a, ConstFloats b, Floats result) {
  map_floats(result, [](float x, float y) { return x * y; }, a, b);
}

void relu_backward(ConstFloats output, ConstFloats gradient, Floats result) {
  map_floats(result, [](float y, float dy) { return relu_gradient(y, dy); }, output, gradient);
}

}  // namespace edl
