#include "core/tensor/bfloat16.h"

#include <algorithm>

#include "tests/core/tensor/convolution_reference.h"

namespace edl::test::kernels {
namespace {

float widened(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16U); }

/// Rounds `numbers` where they are, and returns their bits.
std::vector<uint16_t> round_in_place(Numbers& numbers) {
  std::vector<uint16_t> bits(numbers.size());
  round_to_bfloat16(numbers, bits.data());
  std::ranges::transform(bits, numbers.begin(), widened);
  return bits;
}

Tensor bfloat16_tensor(uint16_t* bits, const Integers& shape) {
  Tensor x{reinterpret_cast<std::byte*>(bits), ElementType::bfloat16,
           static_cast<int>(shape.size())};
  int64_t stride = 1;
  for (int axis = x.rank - 1; axis >= 0; stride *= shape[axis--]) {
    x.shape[axis] = shape[axis];
    x.strides[axis] = stride;
  }
  return x;
}

/// A matrix that lies in `bits` row by row, or else column by column.
Tensor bfloat16_matrix(uint16_t* bits, int64_t rows, int64_t columns, bool by_columns) {
  Tensor x = bfloat16_tensor(bits, {rows, columns});
  if (by_columns) x.strides = {1, rows};
  return x;
}

/// Each chain takes its terms in the order 1, 0, 3, 2, ...
Numbers product_in_pairs(const Tensor& a, const Tensor& b) {
  const ComputeScope scope(1);
  const auto at = [](const Tensor& x, int64_t row, int64_t column) {
    return widened(x.elements<uint16_t>()[(row * x.strides[0]) + (column * x.strides[1])]);
  };
  Numbers result;
  for (int64_t i = 0; i < a.shape[0]; ++i) {
    for (int64_t j = 0; j < b.shape[1]; ++j) {
      float chain = 0;
      for (int64_t term = 0; term <= a.shape[1]; ++term) {
        const int64_t k = term % 2 == 0 ? term + 1 : term - 1;
        if (k < a.shape[1]) chain = std::fma(at(a, i, k), at(b, k, j), chain);
      }
      result.push_back(finished(chain));
    }
  }
  return result;
}

Matrix matrix_of_pairs(int axis, const Tensor& x, Scratch& scratch) {
  const Tensor pairs = paired_along(axis, x, scratch);
  return {pairs.floats().data(), pairs.shape[0], pairs.shape[1], pairs.strides[0],
          pairs.strides[1]};
}

TEST_CASE("a float becomes the nearest bfloat16, and the even one in a tie") {
  Numbers numbers = {1 + 0x1p-8F,
                     1 + 0x3p-8F,
                     1 + 0x1.01p-8F,
                     -1 - 0x0.ffp-8F,
                     -0.0F,
                     3.4e38F,
                     -inf,
                     nan,
                     std::bit_cast<float>(0x7F800001U),
                     std::bit_cast<float>(0xFFFFFFFFU)};

  round_in_place(numbers);

  check_bits(numbers, Numbers{1, 1 + 0x1p-6F, 1 + 0x1p-7F, -1, -0.0F, inf, -inf, nan, nan, nan});
}

TEST_CASE("a product of bfloat16 pairs has the bits of one chain, however its factors lie") {
  using Sizes = std::array<int64_t, 3>;
  for (const auto [rows, depth, columns] : {Sizes{1, 1, 1}, Sizes{5, 7, 3}, Sizes{64, 130, 70},
                                            Sizes{300, 33, 2}, Sizes{9, 2101, 32}}) {
    Numbers a_floats = thinned_numbers((rows * depth) + 1, 1, 0.3F);
    Numbers b_floats = random_numbers(depth * columns, 2);
    std::vector<uint16_t> a_bits = round_in_place(a_floats);
    std::vector<uint16_t> b_bits = round_in_place(b_floats);
    for (int layout = 0; layout < 5; ++layout) {
      INFO(rows << "x" << depth << "x" << columns << " in layout " << layout);
      const Tensor a = bfloat16_matrix(&a_bits[layout / 4], rows, depth, layout / 2 == 1);
      const Tensor b = bfloat16_matrix(b_bits.data(), depth, columns, layout % 2 == 1);
      const Numbers expected = product_in_pairs(a, b);
      on_each_machine([&] {
        Scratch scratch;
        Numbers actual(expected.size(), nan);
        multiply(matrix_of_pairs(1, a, scratch), matrix_of_pairs(0, b, scratch), actual.data(), {},
                 Write::replace, OperandFormat::bfloat16_pairs);
        check_bits(actual, expected);
      });
    }
  }
}

TEST_CASE("a bfloat16 convolution loses only what rounding its operands does, on any machine") {
  for (ConvolutionCase example :
       {ConvolutionCase({{6}, {5}, 70}, 130, 3),
        ConvolutionCase({{9, 3, 2, 1, 1, 1}, {8, 3, 2, 1, 1, 0}, 16}, 18, 4),
        ConvolutionCase({{5, 3, 1, 1, 1, 1}, {5, 2, 1, 2}, 18}, 16, 1)}) {
    example.relu = example.records == 4;
    const Window& w = example.window;
    REQUIRE(suits_bfloat16(example.convolution()));
    std::vector<uint16_t> x_bits = round_in_place(example.x);
    std::vector<uint16_t> w_bits = round_in_place(example.w);
    round_in_place(example.dy);
    const Tensor x = bfloat16_tensor(x_bits.data(),
                                     {example.records, w.down.length, w.across.length, w.channels});
    const Tensor weights =
        bfloat16_tensor(w_bits.data(), {w.down.size, w.across.size, w.channels, example.filters});
    const Convolved exact = convolved_in_doubles(example);
    std::optional<Convolved> first;

    on_each_machine([&] {
      Convolved actual = example.filled_with(nan);
      Numbers dy = example.dy;
      Scratch scratch;
      convolve_bfloat16(example.convolution(), x, weights, actual.y, scratch);
      convolve_bfloat16_backward(example.convolution(), x, weights, actual.y,
                                 {dy, actual.dx, actual.dw, actual.db}, scratch);
      const Convolved& expected = first ? *first : first.emplace(actual);
      for (const auto part : {&Convolved::y, &Convolved::dx, &Convolved::dw, &Convolved::db}) {
        check_bits(actual.*part, expected.*part);
        CHECK(std::ranges::equal(actual.*part, exact.*part,
                                 [](float a, float b) { return std::abs(a - b) <= 1e-4F; }));
      }
    });
  }
}

}  // namespace
}  // namespace edl::test::kernels
