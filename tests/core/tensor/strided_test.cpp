#include "core/tensor/strided.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "tests/core/tensor/same_bits.h"

namespace edl::test::kernels {
namespace {

constexpr int64_t lowest = std::numeric_limits<int64_t>::min();
constexpr int64_t highest = std::numeric_limits<int64_t>::max();
constexpr std::array<int64_t, 10> odd_integers{0, 1, -1, 2, 7, -7, 3, -3, lowest, highest};

class Dice {
 public:
  explicit Dice(uint64_t seed) : key_(seed) {}
  int64_t below(uint64_t bound) { return static_cast<int64_t>(key_.below(thrown_++, bound)); }

 private:
  RandomKey key_;
  uint64_t thrown_ = 0;
};

/// Mostly small, of any rank. The last few are worth several threads.
std::vector<Integers> strided_shapes() {
  constexpr std::array sizes{1, 1, 2, 3, 4, 5, 8, 9, 16, 37};
  std::vector<Integers> shapes = {{}, {0}, {3, 0, 2}, {2, 2, 2, 3, 2, 2, 2, 2}, {3, 300}};
  Dice dice(1);
  while (shapes.size() < 60) {
    Integers& shape = shapes.emplace_back(1 + dice.below(4));
    for (int64_t& size : shape) size = sizes[dice.below(sizes.size())];
  }
  shapes.insert(shapes.end(), {{120'011}, {3, 5, 83, 101}, {2, 60'001}, {7'501, 16}});
  return shapes;
}

/// A tensor with random contents, whose axes may be permuted, reversed, gapped or broadcast.
class RandomView {
 public:
  RandomView(const Integers& shape, ElementType type, bool may_broadcast, Dice& dice) {
    tensor.type = type;
    tensor.rank = static_cast<int>(shape.size());
    std::ranges::copy(shape, tensor.shape.begin());
    std::vector<int> inner_first(shape.size());
    std::iota(inner_first.rbegin(), inner_first.rend(), 0);
    if (tensor.rank > 0 && dice.below(3) == 0) {
      std::swap(inner_first[0], inner_first[dice.below(tensor.rank)]);
    }
    int64_t count = 1;
    int64_t first = 0;
    for (const int axis : inner_first) {
      const int64_t kind = dice.below(12);
      if (kind < 3 && may_broadcast) continue;
      if (kind == 3) count = (2 * count) + dice.below(2);
      if (kind == 4 && shape[axis] > 0) first += (shape[axis] - 1) * count;
      tensor.strides[axis] = kind == 4 ? -count : count;
      count *= std::max<int64_t>(shape[axis], 1);
    }
    fill(count, dice);
    tensor.data = memory.data() + (first * element_bytes(type));

    offsets = {first};
    for (int axis = 0; axis < tensor.rank; ++axis) {
      for (const int64_t outer : std::exchange(offsets, {})) {
        for (int64_t i = 0; i < shape[axis]; ++i) {
          offsets.push_back(outer + (i * tensor.strides[axis]));
        }
      }
    }
  }

  template <typename Element>
  [[nodiscard]] Element& at(size_t number) {
    return reinterpret_cast<Element*>(memory.data())[offsets[number]];
  }

  /// Checks that `kernel` writes what `reference` does for each element, and nothing in the gaps.
  void check_writes(const std::function<void()>& kernel,
                    const std::function<void(size_t)>& reference) {
    const std::vector<std::byte> before = memory;
    {
      const ComputeScope scope(1);
      for (size_t i = 0; i < offsets.size(); ++i) reference(i);
    }
    const std::vector<std::byte> expected = memory;
    with_each_thread_count([&] {
      std::ranges::copy(before, memory.begin());
      kernel();
      if (tensor.type == ElementType::int64) {
        CHECK(std::memcmp(memory.data(), expected.data(), memory.size()) == 0);
      } else {
        check_bits(as_floats(memory), as_floats(expected));
      }
    });
  }

  Tensor tensor;
  std::vector<std::byte> memory;
  Integers offsets;  // Of the elements in `memory`, in row-major order.

 private:
  static ConstFloats as_floats(const std::vector<std::byte>& bytes) {
    return {reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float)};
  }

  void fill(int64_t count, Dice& dice) {
    memory.resize(count * element_bytes(tensor.type));
    if (tensor.type == ElementType::int64) {
      Integers integers(count);
      for (int64_t& integer : integers) integer = odd_integers[dice.below(odd_integers.size())];
      std::memcpy(memory.data(), integers.data(), memory.size());
      return;
    }
    const int64_t seed = dice.below(1000);
    Numbers numbers = with_odd_floats(random_numbers(count, seed), seed, 2);
    if (tensor.type == ElementType::boolean) {
      for (float& number : numbers) number = number > 0 ? 1 : 0;
    }
    std::memcpy(memory.data(), numbers.data(), memory.size());
  }
};

template <typename Element>
float compared(Binary operation, Element a, Element b) {
  const bool if_less = operation != Binary::equal && a < b;
  return if_less || (operation != Binary::less && a == b) ? 1 : 0;
}

/// Powers and remainders, whose values are checked elsewhere, are the kernel's for a single pair.
float float_reference(Binary operation, float a, float b) {
  if (is_comparison(operation)) return compared(operation, a, b);
  if (std::isnan(b) && operation != Binary::power) return b;
  switch (operation) {
    case Binary::add:
      return a + b;
    case Binary::add_relu:
      return std::max(a + b, 0.0F);
    case Binary::subtract:
      return a - b;
    case Binary::multiply:
      return a * b;
    case Binary::divide:
      return a / b;
    case Binary::maximum:
      return std::max(a, b);
    case Binary::minimum:
      return std::min(a, b);
    default:
      const Tensor first{reinterpret_cast<std::byte*>(&a)};
      apply_binary(operation, first, {reinterpret_cast<std::byte*>(&b)}, first);
      return a;
  }
}

__int128_t integer_reference(Binary operation, __int128_t a, __int128_t b) {
  switch (operation) {
    case Binary::add:
      return a + b;
    case Binary::subtract:
      return a - b;
    case Binary::multiply:
      return a * b;
    case Binary::divide:
      return b == 0 ? 0 : a / b;
    case Binary::remainder:
      return b == 0 ? 0 : ((a % b) + b) % b;
    case Binary::maximum:
      return std::max(a, b);
    default:
      return std::min(a, b);
  }
}

void check_binary(Binary operation, ElementType type, const Integers& shape, Dice& dice) {
  const bool compares = is_comparison(operation);
  const bool in_place = !compares && dice.below(4) == 0;
  RandomView a(shape, type, !in_place, dice);
  RandomView b(shape, type, true, dice);
  RandomView separate(shape, compares ? ElementType::boolean : type, false, dice);
  RandomView& result = in_place ? a : separate;
  const auto reference = [&](size_t i) {
    if (type == ElementType::float32) {
      result.at<float>(i) = float_reference(operation, a.at<float>(i), b.at<float>(i));
    } else if (compares) {
      result.at<float>(i) = compared(operation, a.at<int64_t>(i), b.at<int64_t>(i));
    } else {
      result.at<int64_t>(i) =
          static_cast<int64_t>(integer_reference(operation, a.at<int64_t>(i), b.at<int64_t>(i)));
    }
  };
  result.check_writes([&] { apply_binary(operation, a.tensor, b.tensor, result.tensor); },
                      reference);
}

void convert_element(RandomView& from, RandomView& to, size_t i) {
  const long double value = from.tensor.type == ElementType::int64
                                ? static_cast<long double>(from.at<int64_t>(i))
                                : from.at<float>(i);
  if (to.tensor.type == ElementType::int64) {
    to.at<int64_t>(i) = std::isnan(value)
                            ? 0
                            : static_cast<int64_t>(std::clamp<long double>(value, lowest, highest));
  } else if (to.tensor.type == ElementType::boolean) {
    to.at<float>(i) = value != 0 ? 1 : 0;
  } else {
    to.at<float>(i) = static_cast<float>(value);
  }
}

}  // namespace

TEST_CASE("binary kernels have the bits of a plain loop, for any strides and threads") {
  Dice dice(2);
  for (const Integers& shape : strided_shapes()) {
    for (int number = 0; number <= static_cast<int>(Binary::less_or_equal); ++number) {
      CAPTURE(number);
      const auto operation = static_cast<Binary>(number);
      check_binary(operation, ElementType::float32, shape, dice);
      if (operation == Binary::add_relu || operation == Binary::power) continue;
      check_binary(operation, ElementType::int64, shape, dice);
    }
  }
}

TEST_CASE("a power has the same bits whether or not its exponent is broadcast") {
  Numbers x = random_numbers(1001, 1);
  for (const float exponent : {2.0F, 3.0F, 5.0F}) {
    Numbers exponents(x.size(), exponent);
    Numbers expected(x.size());
    Numbers powers(x.size());
    Tensor y = vector_tensor(exponents);
    apply_binary(Binary::power, vector_tensor(x), y, vector_tensor(expected));
    y.strides[0] = 0;
    apply_binary(Binary::power, vector_tensor(x), y, vector_tensor(powers));
    check_bits(powers, expected);
  }
}

TEST_CASE("a float's remainder has the divisor's sign") {
  Numbers a = {7.5F, -7.5F, 7.5F, -7.5F, -4, 4, 1e30F, 1, inf};
  Numbers b = {2, 2, -2, -2, 2, -2, 7, 0, 2};
  apply_binary(Binary::remainder, vector_tensor(a), vector_tensor(b), vector_tensor(a));
  check_bits(a, Numbers{1.5F, 0.5F, -0.5F, -1.5F, 0, -0.0F, 1, nan, nan});
}

TEST_CASE("a copy converts between any types, for any strides and threads") {
  constexpr std::array types{ElementType::float32, ElementType::int64, ElementType::boolean};
  Dice dice(3);
  for (const Integers& shape : strided_shapes()) {
    for (size_t pair = 0; pair < 9; ++pair) {
      CAPTURE(pair);
      RandomView from(shape, types[pair / 3], true, dice);
      RandomView to(shape, types[pair % 3], false, dice);
      to.check_writes([&] { copy_tensor(from.tensor, to.tensor); },
                      [&](size_t i) { convert_element(from, to, i); });
    }
  }
}

TEST_CASE("a copy transposes matrices of ragged sizes") {
  for (const int64_t rows : {3, 4, 7, 33, 350}) {
    for (const int64_t columns : {2, 4, 5, 64, 131}) {
      Numbers x = random_numbers(3 * rows * columns, 4);
      Numbers expected(x.size());
      for (int64_t i = 0; i < std::ssize(x); ++i) {
        const int64_t within = i % (rows * columns);
        expected[i] = x[i - within + (within % columns * rows) + (within / columns)];
      }
      with_each_thread_count([&] {
        Numbers y(x.size());
        const auto view = [&](Numbers& numbers, int64_t row_stride, int64_t column_stride) {
          return Tensor{vector_tensor(numbers).data,
                        ElementType::float32,
                        3,
                        {3, rows, columns},
                        {rows * columns, row_stride, column_stride}};
        };
        copy_tensor(view(x, 1, rows), view(y, columns, 1));
        check_bits(y, expected);
      });
    }
  }
}

TEST_CASE("a selection takes each element from one side, for any strides and threads") {
  Dice dice(5);
  for (const Integers& shape : strided_shapes()) {
    for (const ElementType type :
         {ElementType::float32, ElementType::int64, ElementType::boolean}) {
      RandomView condition(shape, ElementType::boolean, true, dice);
      RandomView a(shape, type, true, dice);
      RandomView b(shape, type, true, dice);
      RandomView result(shape, type, false, dice);
      result.check_writes(
          [&] { select_where(condition.tensor, a.tensor, b.tensor, result.tensor); },
          [&](size_t i) { convert_element(condition.at<float>(i) == 1 ? a : b, result, i); });
    }
  }
}

}  // namespace edl::test::kernels
