#include "core/tensor/product.h"

#include <algorithm>

#include "core/base/error.h"
#include "tests/core/tensor/product_reference.h"

namespace edl::test::kernels {
namespace {

using products::Method;

Numbers reference_product(const Matrix& a, const Matrix& b, Numbers result,
                          const Epilogue& epilogue, Write write) {
  const ComputeScope scope(1);
  for (int64_t i = 0; i < a.rows; ++i) {
    for (int64_t j = 0; j < b.columns; ++j) {
      float chain = write == Write::add ? result[(i * b.columns) + j] : 0;
      for (int64_t k = 0; k < a.columns; ++k) {
        chain = std::fma(a.data[(i * a.row_stride) + (k * a.column_stride)],
                         b.data[(k * b.row_stride) + (j * b.column_stride)], chain);
      }
      const float bias = epilogue.bias.empty() ? 0 : epilogue.bias[j];
      result[(i * b.columns) + j] = finished(chain, bias, epilogue.relu);
    }
  }
  return result;
}

/// Checks `multiply`, and each of `methods`. Nothing after the result may be written.
void check_product(const Matrix& a, const Matrix& b, const std::vector<Method>& methods = {},
                   const Epilogue& epilogue = {}, Write write = Write::replace) {
  INFO(a.rows << "x" << a.columns << "x" << b.columns << ", a.across " << a.column_stride
              << ", b.across " << b.column_stride);
  const Numbers before = thinned_numbers((a.rows * b.columns) + 16, 9, 0.5F);
  const Numbers expected = reference_product(a, b, before, epilogue, write);
  on_each_machine([&] {
    Numbers actual = before;
    multiply(a, b, actual.data(), epilogue, write);
    check_bits(actual, expected);
    for (const Method method : methods) {
      CAPTURE(static_cast<int>(method));
      actual = before;
      products::compute(products::product_of(a, b, actual.data(), epilogue, write), method);
      check_bits(actual, expected);
    }
  });
}

std::vector<Method> all_methods() {
  return {Method::dense, Method::skip_zeros_of_a, Method::skip_zeros_of_b};
}

Matrix laid_out(const float* data, int64_t rows, int64_t columns, bool transposed) {
  return transposed ? Matrix{data, columns, rows}.t() : Matrix{data, rows, columns};
}

TEST_CASE("every method of a product gives the bits of one chain, transposed or not") {
  using Sizes = std::array<int64_t, 3>;
  for (const auto [rows, depth, columns] :
       {Sizes{1, 1, 1}, Sizes{1, 300, 70}, Sizes{530, 64, 1}, Sizes{64, 130, 10}, Sizes{700, 9, 32},
        Sizes{9, 2100, 32}, Sizes{64, 128, 128}, Sizes{7, 200, 129}, Sizes{270, 97, 63},
        Sizes{18, 270, 530}, Sizes{40, 1, 64}}) {
    const Numbers a = thinned_numbers(rows * depth, 1, 0.3F);
    const Numbers b = thinned_numbers(depth * columns, 2, 0.7F);
    const Numbers bias = thinned_numbers(columns, 3, 0.7F);
    for (int layout = 0; layout < 4; ++layout) {
      check_product(laid_out(a.data(), rows, depth, layout / 2 == 1),
                    laid_out(b.data(), depth, columns, layout % 2 == 1), all_methods(),
                    {layout < 2 ? bias : ConstFloats(), layout % 3 == 0},
                    (layout + rows) % 2 == 0 ? Write::replace : Write::add);
    }
  }
}

TEST_CASE("a product is right for every shape of a tile") {
  const Numbers a = thinned_numbers(int64_t{9} * 5, 1, 0.7F);
  const Numbers b = random_numbers(int64_t{5} * 130, 2);
  for (int64_t rows = 1; rows <= 9; ++rows) {
    for (int64_t columns = 1 + (rows % 4); columns <= 130; columns += 5) {
      check_product({a.data(), rows, 5}, {b.data(), 5, columns}, all_methods());
    }
  }
}

TEST_CASE("a product reads factors with gaps, and with strides that are negative or zero") {
  const Numbers numbers = thinned_numbers(80000, 1, 0.5F);
  const float* middle = &numbers[40000];
  using Strides = std::array<int64_t, 2>;
  const std::vector<Strides> all{{256, 1}, {1, 256}, {150, 2}, {-70, 1}, {1, -70},
                                 {70, -1}, {0, 1},   {1, 0},   {0, 0}};
  for (const auto [a_down, a_across] : all) {
    for (const auto [b_down, b_across] : all) {
      check_product({middle, 37, 70, a_down, a_across}, {middle + 3, 70, 41, b_down, b_across});
    }
  }
}

TEST_CASE("a product does not depend on the alignment of its factors") {
  const Numbers numbers = random_numbers((70 * 96) + 16, 1);
  for (int64_t shift = 0; shift < 16; shift += 4) {
    check_product({&numbers[shift], 20, 70}, {&numbers[shift], 70, 96});
    check_product({&numbers[shift], 20, 70}, {&numbers[shift], 70, 64});
  }
}

TEST_CASE("a product without terms is its epilogue, and one without elements writes nothing") {
  const Numbers bias = random_numbers(20, 1);
  check_product({nullptr, 3, 0}, {nullptr, 0, 20}, {}, {bias, true});
  check_product({nullptr, 30, 0}, {nullptr, 0, 1}, {}, {}, Write::add);
  check_product({nullptr, 0, 1}, {bias.data(), 1, 20});
  check_product({bias.data(), 20, 1}, {nullptr, 1, 0});
}

TEST_CASE("skipping zeros hides no infinity and no NaN") {
  const Numbers a = with_odd_floats(thinned_numbers(int64_t{40} * 100, 1, 0.2F), 1, 50);
  const Numbers b = with_odd_floats(thinned_numbers(int64_t{100} * 150, 2, 0.2F), 2, 50);

  check_product({a.data(), 40, 100}, {b.data(), 100, 150}, all_methods(), {.relu = true});
}

TEST_CASE("skipping zeros does not change the sign of a result that underflows") {
  const Numbers a{-1e-30F, 0};
  const Numbers b{1e-30F, 1};
  const Numbers bias{-0.0F};

  check_product({a.data(), 1, 2}, {b.data(), 2, 1}, all_methods());
  check_product({a.data(), 1, 2}, {b.data(), 2, 1}, all_methods(), {bias});
}

TEST_CASE("skipping zeros is estimated to be quicker only with many zeros and wide rows") {
  const auto relative_cost = [](float share, int64_t columns) {
    const Numbers a = thinned_numbers(int64_t{64} * 256, 1, share);
    const products::Product product =
        products::product_of({a.data(), 64, 256}, {nullptr, 256, columns}, nullptr);
    return products::sparse_cost(product) / products::dense_cost(product);
  };

  on_each_machine([&] {
    CHECK(relative_cost(0.2F, 128) < 1);
    CHECK(relative_cost(1, 128) > 1);
    CHECK(relative_cost(0.2F, 10) > 1);
  });
}

Numbers column_sums_by_block(const Numbers& x, int64_t columns, int64_t blocks) {
  const int64_t rows = std::ssize(x) / columns;
  Numbers sums(columns);
  for (int64_t i = 0; i < blocks * columns; ++i) {
    const int64_t block = i / columns;
    float sum = 0;
    for (int64_t row = rows * block / blocks; row < rows * (block + 1) / blocks; ++row) {
      sum += x[(row * columns) + (i % columns)];
    }
    sums[i % columns] += sum;
  }
  return sums;
}

TEST_CASE("the backward pass of an epilogue masks the gradient, and sums it in blocks of rows") {
  constexpr int64_t rows = 3000;
  constexpr int64_t blocks = 47;
  for (const int64_t columns : {1, 43}) {
    const Numbers y = thinned_numbers(rows * columns, 1, 0.8F);
    const Numbers dy = random_numbers(rows * columns, 2);
    for (const bool relu : {false, true}) {
      Numbers masked = dy;
      for (size_t i = 0; relu && i < y.size(); ++i) masked[i] = y[i] > 0 ? dy[i] : 0;
      const Numbers sums = column_sums_by_block(masked, columns, blocks);
      on_each_machine([&] {
        Scratch scratch;
        Numbers with_bias = dy;
        Numbers without_bias = dy;
        Numbers actual(columns, nan);
        epilogue_backward(relu ? y : ConstFloats(), with_bias, actual, scratch);
        epilogue_backward(relu ? y : ConstFloats(), without_bias, {}, scratch);
        check_bits(with_bias, masked);
        check_bits(without_bias, masked);
        check_bits(actual, sums);
      });
    }
  }
}

TEST_CASE("EDL_ISA names an instruction set that the CPU has") {
  using enum InstructionSet;
  CHECK(parse_instruction_set("", avx2) == avx2);
  CHECK(parse_instruction_set("", avx512) == avx512);
  CHECK(parse_instruction_set("avx2", avx512) == avx2);
  CHECK(parse_instruction_set("avx512", avx512) == avx512);
  CHECK_THROWS_WITH_AS((void)parse_instruction_set("avx512", avx2),
                       doctest::Contains("this CPU has no AVX-512"), UserError);
  CHECK_THROWS_WITH_AS((void)parse_instruction_set("sse", avx512),
                       doctest::Contains("`EDL_ISA` is `sse`"), UserError);
}

}  // namespace
}  // namespace edl::test::kernels
