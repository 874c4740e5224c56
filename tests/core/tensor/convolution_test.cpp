#include <algorithm>

#include "core/tensor/convolution_methods.h"
#include "tests/core/tensor/convolution_reference.h"

namespace edl::test::kernels {
namespace {

Convolved convolved_by_kernels(const ConvolutionCase& example) {
  Convolved result = example.filled_with(nan);
  Numbers dy = example.dy;
  Scratch scratch;
  convolve(example.convolution(), example.x, result.y, scratch);
  convolve_backward(example.convolution(), example.x, result.y,
                    {dy, result.dx, result.dw, result.db}, scratch);
  return result;
}

void check_convolution(const ConvolutionCase& example, const Convolved& expected) {
  const Window& w = example.window;
  INFO(w.down.length << "x" << w.across.length << "x" << w.channels << " to " << example.filters);
  on_each_machine([&] {
    const Convolved actual = convolved_by_kernels(example);
    int part = 0;
    for (const auto numbers : {&Convolved::y, &Convolved::dx, &Convolved::dw, &Convolved::db}) {
      CAPTURE(part);
      check_bits(actual.*numbers, expected.*numbers);
      ++part;
    }
  });
}

/// Each axis is {length, size, stride, dilation, before, after}.
std::vector<ConvolutionCase> patch_cases() {
  return {{{{9, 3}, {7, 3}, 1}, 32, 2},
          {{{11, 7, 2, 1, 3, 3}, {12, 7, 2, 1, 3, 3}, 3}, 20, 2},
          {{{6}, {5}, 70}, 130, 3},
          {{{6, 1, 2}, {5, 1, 2}, 128}, 128, 9},
          {{{8, 2, 3, 1, 1, 1}, {8, 2, 3, 1, 1, 1}, 2}, 1, 1},
          {{{1, 3, 2, 1, 1, 1}, {1, 3, 2, 1, 1, 1}, 2}, 2, 1},
          {{{1}, {40, 5, 1, 3, 12, 0}, 6}, 7, 2},
          {{{13, 3, 2, 2, 0, 1}, {14, 4, 3, 2, 5, 2}, 5}, 9, 2},
          {{{5, 1, 1, 1, 3, 2}, {17, 3, 4, 6, 7, 9}, 3}, 4, 2},
          {{{7, 3, 1, 1, 1, 1}, {7, 3, 1, 1, 1, 1}, 64}, 128, 2},
          // Bands of rows, and bands of images.
          {{{70, 3, 1, 1, 1, 1}, {50, 3, 1, 1, 1, 1}, 40}, 2, 2},
          {{{6, 3, 1, 1, 1, 1}, {6, 3, 1, 1, 1, 1}, 2}, 130, 37},
          // Groups, and a depthwise convolution with two filters for each channel.
          {{{9, 3, 2, 1, 1, 1}, {9, 3, 1, 1, 1, 1}, 12}, 18, 2, 3},
          {{{16}, {16}, 64}, 32, 4, 4},
          {{{9, 3, 1, 1, 1, 1}, {9, 3, 1, 1, 1, 1}, 5}, 10, 2, 5},
          // Depthwise.
          {{{20, 3, 1, 1, 1, 1}, {21, 3, 1, 1, 1, 1}, 72}, 72, 3, 72},
          {{{11, 5, 2, 1, 2, 2}, {12, 5, 2, 1, 1, 2}, 16}, 16, 2, 16},
          {{{9, 2, 1, 3}, {8, 3, 2, 2}, 3}, 3, 2, 3},
          {{{4, 3, 1, 1, 1, 1}, {4, 3, 1, 1, 1, 1}, 555}, 555, 2, 555},
          {{{5, 1, 1, 1, 3, 2}, {17, 3, 4, 6, 7, 9}, 27}, 27, 2, 27},
          {{{13, 3, 3, 2, 0, 1}, {30, 4, 3, 1, 5, 2}, 41}, 41, 2, 41},
          {{{8, 2, 3}, {1, 3, 2, 1, 1, 1}, 9}, 9, 1, 9}};
}

std::vector<ConvolutionCase> winograd_cases() {
  return {{{{10, 3}, {10, 3}, 16}, 16, 1},
          {{{13, 3, 1, 1, 1, 1}, {11, 3, 1, 1, 1, 1}, 48}, 16, 9},
          {{{37, 3, 1, 1, 0, 2}, {29, 3, 1, 1, 2, 1}, 32}, 32, 1},
          {{{2, 3, 1, 1, 7, 8}, {8, 3, 1, 1, 1, 1}, 80}, 64, 2}};
}

/// Varies the epilogue from one case to the next.
std::vector<ConvolutionCase> with_epilogues(std::vector<ConvolutionCase> cases) {
  for (size_t i = 0; i < cases.size(); ++i) {
    cases[i].relu = i % 2 == 1;
    if (i % 3 == 2) cases[i].bias.clear();
  }
  return cases;
}

TEST_CASE(
    "a convolution by patches or depthwise, and its gradients, have the bits of plain chains") {
  for (const ConvolutionCase& example : with_epilogues(patch_cases())) {
    REQUIRE_FALSE(suits_winograd(example.convolution()));
    check_convolution(example, convolved_in_floats(example));
  }
}

TEST_CASE("Winograd's convolution and its gradients have the bits of its scalar form") {
  for (const ConvolutionCase& example : with_epilogues(winograd_cases())) {
    REQUIRE(suits_winograd(example.convolution()));
    check_convolution(example, convolved_by_winograd(example));
  }
}

TEST_CASE("a convolution and its gradients are close to those in double precision") {
  for (const auto& [cases, tolerance] :
       {std::pair{patch_cases(), 1e-5F}, {winograd_cases(), 3e-5F}}) {
    for (const ConvolutionCase& example : cases) {
      const Convolved actual = convolved_by_kernels(example);
      const Convolved exact = convolved_in_doubles(example);
      for (const auto part : {&Convolved::y, &Convolved::dx, &Convolved::dw, &Convolved::db}) {
        float largest = 0;
        for (const float value : exact.*part) largest = std::max(largest, std::abs(value));
        const float allowed = tolerance * largest;
        CHECK(std::ranges::equal(actual.*part, exact.*part,
                                 [&](float a, float b) { return std::abs(a - b) <= allowed; }));
      }
    }
  }
}

TEST_CASE("a record's output does not depend on the records beside it") {
  for (const ConvolutionCase& example :
       {winograd_cases()[1], patch_cases()[3], patch_cases()[11]}) {
    const Numbers together = convolved_by_kernels(example).y;
    Numbers alone(together.size() / example.records);
    Scratch scratch;

    convolve(example.convolution(), ConstFloats(example.x).last(example.window.image_floats()),
             alone, scratch);

    check_bits(alone, ConstFloats(together).last(alone.size()));
  }
}

TEST_CASE("each gradient of a convolution can be had alone, from only the operands that it needs") {
  for (const ConvolutionCase& example : {winograd_cases()[1], patch_cases()[1]}) {
    const Convolved expected = convolved_by_kernels(example);
    Convolved actual = example.filled_with(nan);
    const Convolution bare{example.window, example.filters};
    Numbers dy = example.dy;
    Scratch scratch;

    convolve_backward(example.convolution(), {}, {}, {.output = dy, .input = actual.dx}, scratch);
    convolve_backward(bare, example.x, {}, {.output = dy, .weights = actual.dw}, scratch);
    convolve_backward(bare, {}, {}, {.output = dy, .bias = actual.db}, scratch);

    check_bits(actual.dx, expected.dx);
    check_bits(actual.dw, expected.dw);
    check_bits(actual.db, expected.db);
  }
}

TEST_CASE("a convolution of no records has gradients of zero") {
  const ConvolutionCase example({{10, 3}, {10, 3}, 16}, 16, 0);

  check_convolution(example, example.filled_with(0));
}

TEST_CASE("a window of zeros gives exactly the bias, whatever else its tile holds") {
  ConvolutionCase example({{10, 3}, {10, 3}, 16}, 16, 1);
  std::fill(example.x.begin() + (int64_t{2} * 10 * 16), example.x.end(), 0.0F);
  std::ranges::fill(example.bias, 0.0F);

  CHECK(std::ranges::count(convolved_by_kernels(example).y, 0.0F) == 6 * 8 * 16);
}

}  // namespace
}  // namespace edl::test::kernels
