#include "core/tensor/reductions.h"

#include <algorithm>

#include "tests/core/tensor/same_bits.h"

namespace edl::test::kernels {
namespace {

const std::vector<AlongAxis> ragged_axes = {
    {1, 1, 1},     {0, 3, 2},      {2, 0, 3},       {2, 3, 0},  {5, 7, 1},    {3, 8, 1},
    {4, 16, 1},    {900, 26, 8},   {300, 26, 16},   {7, 65, 3}, {2, 200, 61}, {1, 130, 1100},
    {3, 5000, 11}, {130, 1077, 1}, {1, 140'003, 1}, {9, 1, 70}};

int64_t elements_of(AlongAxis axis) { return axis.outer * axis.length * axis.inner; }

/// Calls `visit(column, place)`, where `place(i)` is the offset of the column's i-th element.
template <typename Visit>
void each_column(AlongAxis axis, const Visit& visit) {
  for (int64_t column = 0; column < axis.outer * axis.inner; ++column) {
    visit(column, [&](int64_t i) {
      return (((column / axis.inner * axis.length) + i) * axis.inner) + (column % axis.inner);
    });
  }
}

float sum_by_halves(int64_t begin, int64_t end, const std::function<float(int64_t)>& term) {
  const int64_t middle = (begin + end) / 2;
  if (end - begin > 64)
    return sum_by_halves(begin, middle, term) + sum_by_halves(middle, end, term);
  float sum = 0;
  for (int64_t i = begin; i < end; ++i) sum += term(i);
  return sum;
}

float reference_column_sum(int64_t length, const std::function<float(int64_t)>& term) {
  const int64_t blocks = std::clamp<int64_t>(length / 1024, 1, 64);
  return sum_by_halves(0, blocks, [&](int64_t block) {
    return sum_by_halves(length * block / blocks, length * (block + 1) / blocks, term);
  });
}

float reference_row_sum(const float* x, int64_t length) {
  if (length < 65'536) return reference_sum(length, [&](int64_t i) { return x[i]; });
  return reference_sum(64, [&](int64_t block) {
    const int64_t begin = length * block / 64;
    return reference_row_sum(x + begin, (length * (block + 1) / 64) - begin);
  });
}

/// Whole numbers below `bound` in size, and so with many ties.
Integers random_integers(int64_t count, int64_t bound) {
  Integers integers(count);
  for (int64_t i = 0; i < count; ++i) {
    integers[i] = static_cast<int64_t>(RandomKey(bound).below(i, 2 * bound)) - bound;
  }
  return integers;
}

template <typename Element>
void check_maxima(AlongAxis axis, std::vector<Element> x) {
  Integers expected(axis.outer * axis.inner);
  std::vector<Element> expected_maxima(expected.size());
  each_column(axis, [&](int64_t column, const auto& place) {
    int64_t best = 0;
    for (int64_t i = 1; i < axis.length && !std::isnan(x[place(best)]); ++i) {
      if (std::isnan(x[place(i)]) || x[place(i)] > x[place(best)]) best = i;
    }
    expected[column] = best;
    expected_maxima[column] = x[place(best)];
  });
  with_each_thread_count([&] {
    Integers positions(expected.size(), -1);
    std::vector<Element> maxima(expected.size());
    find_maxima(axis, vector_tensor(x), vector_tensor(maxima), {});
    find_maxima(axis, vector_tensor(x), {}, vector_tensor(positions));
    CHECK(positions == expected);
    CHECK(std::ranges::equal(maxima, expected_maxima, [](Element a, Element b) {
      return a == b || (std::isnan(a) && std::isnan(b));
    }));
  });
}

}  // namespace

TEST_CASE("sums of rows have the bits of their stated tree") {
  for (const AlongAxis axis : ragged_axes) {
    CAPTURE(axis.length);
    const Numbers x = random_numbers(elements_of(axis), 1);
    Numbers expected(axis.outer * axis.inner);
    for (int64_t row = 0; row < std::ssize(expected); ++row) {
      expected[row] = reference_row_sum(x.data() + (row * axis.length), axis.length);
    }
    with_each_thread_count([&] {
      Numbers sums(expected.size(), nan);
      sum_rows(x, axis.length, sums);
      check_bits(sums, expected);
    });
  }
}

TEST_CASE("sums of columns have the bits of their stated tree") {
  Scratch scratch;
  for (const AlongAxis axis : ragged_axes) {
    CAPTURE(axis.length);
    const Numbers x = random_numbers(elements_of(axis), 2);
    Numbers expected(axis.outer * axis.inner);
    each_column(axis, [&](int64_t column, const auto& place) {
      expected[column] = reference_column_sum(axis.length, [&](int64_t i) { return x[place(i)]; });
    });
    with_each_thread_count([&] {
      Numbers sums(expected.size(), nan);
      sum_columns(axis, x, sums, scratch);
      check_bits(sums, expected);
    });
  }
}

TEST_CASE("sums of millions of terms stay accurate") {
  constexpr int64_t length = 5'000'000;
  constexpr double exact = length * double{0.1F};
  Numbers x(length, 0.1F);
  Numbers sum(1);
  Scratch scratch;
  sum_rows(x, length, sum);
  CHECK(ulp_error(sum[0], exact) < 8);
  sum_columns({.length = length}, x, sum, scratch);
  CHECK(ulp_error(sum[0], exact) < 16);
  cumulative_sums({.length = length}, vector_tensor(x), vector_tensor(x));
  CHECK(ulp_error(x.back(), exact) < 1);
}

TEST_CASE("running sums of floats include their own element") {
  for (const AlongAxis axis : ragged_axes) {
    Numbers x = random_numbers(elements_of(axis), 3);
    Numbers expected(x.size());
    each_column(axis, [&](int64_t /*column*/, const auto& place) {
      double sum = 0;
      for (int64_t i = 0; i < axis.length; ++i) {
        sum += x[place(i)];
        expected[place(i)] = static_cast<float>(sum);
      }
    });
    with_each_thread_count([&] {
      Numbers sums(x.size(), nan);
      cumulative_sums(axis, vector_tensor(x), vector_tensor(sums));
      check_bits(sums, expected);
    });
  }
}

TEST_CASE("sums and running sums of integers wrap around") {
  for (const AlongAxis axis : ragged_axes) {
    Integers x = random_integers(elements_of(axis), (int64_t{1} << 62) - 1);
    Integers expected_running(x.size());
    Integers expected(axis.outer * axis.inner);
    each_column(axis, [&](int64_t column, const auto& place) {
      for (int64_t i = 0; i < axis.length; ++i) {
        expected[column] = static_cast<int64_t>(__int128_t{expected[column]} + x[place(i)]);
        expected_running[place(i)] = expected[column];
      }
    });
    with_each_thread_count([&] {
      Integers sums(expected.size(), -1);
      Integers running(x.size(), -1);
      sum_integers(axis, x, sums);
      cumulative_sums(axis, vector_tensor(x), vector_tensor(running));
      CHECK(sums == expected);
      CHECK(running == expected_running);
    });
  }
}

TEST_CASE("a maximum is found at its first place, and NaN is the greatest float") {
  for (const AlongAxis axis : ragged_axes) {
    if (axis.length == 0) continue;
    CAPTURE(axis.length);
    const Integers ties = random_integers(elements_of(axis), 20);
    check_maxima(axis, ties);
    check_maxima(axis, Numbers(ties.begin(), ties.end()));
    check_maxima(axis, Numbers(ties.size(), -inf));
    check_maxima(axis, with_odd_floats(random_numbers(elements_of(axis), 4), 4, 3));
  }
}

TEST_CASE("gathering takes rows by index, and scattering adds them back in order") {
  for (const AlongAxis axis : ragged_axes) {
    for (const int64_t count : {int64_t{0}, std::min<int64_t>(axis.length, 1), 2 * axis.length}) {
      const Integers indices = random_integers(count, axis.length);
      Numbers x = random_numbers(elements_of(axis), 5);
      Integers integers = random_integers(elements_of(axis), 1'000'000'000'000);
      const Numbers rows = random_numbers(axis.outer * count * axis.inner, 6);
      Numbers expected(rows.size());
      Integers expected_integers(rows.size());
      Numbers expected_sums(x.size());
      each_column(axis, [&](int64_t column, const auto& place) {
        for (int64_t i = 0; i < count; ++i) {
          const int64_t from = place((indices[i] + axis.length) % axis.length);
          const int64_t to =
              (((column / axis.inner * count) + i) * axis.inner) + (column % axis.inner);
          expected[to] = x[from];
          expected_integers[to] = integers[from];
          expected_sums[from] += rows[to];
        }
      });
      with_each_thread_count([&] {
        Numbers y(rows.size(), nan);
        Integers y_integers(rows.size());
        Numbers sums(x.size(), nan);
        gather_along(axis, vector_tensor(x), indices, vector_tensor(y));
        gather_along(axis, vector_tensor(integers), indices, vector_tensor(y_integers));
        scatter_add_along(axis, rows, indices, sums);
        check_bits(y, expected);
        CHECK(y_integers == expected_integers);
        check_bits(sums, expected_sums);
      });
    }
  }
}

}  // namespace edl::test::kernels
