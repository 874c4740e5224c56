// Gathers a numeric feature's mean and variance, and a histogram by sign and exponent. Small whole
// numbers are *tallied*: only counted as they come, and `finish_block` adds each value times its
// count. A block is the numbers that came since the last call of that function.
#include "core/features/number_counter.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace edl {
namespace {

uint32_t sign_and_exponent(double number) {
  return std::bit_cast<uint32_t>(static_cast<float>(number) + 0.0F) >> 23U;  // -0 counts as 0.
}

}  // namespace

[[gnu::always_inline]] inline void NumberCounter::add_to_bin(double number, int64_t times) {
  NumberBin& bin = bins_[bin_positions_[sign_and_exponent(number)]];
  if (number >= bin.range.least && number <= bin.range.most) [[likely]] {
    bin.count += times;
  } else {
    widen_bin(number, times);
  }
}

[[gnu::noinline]] void NumberCounter::widen_bin(double number, int64_t times) {
  uint16_t& position = bin_positions_[sign_and_exponent(number)];
  if (position == 0) {
    position = bins_.size();
    bins_.emplace_back();
  }
  number += 0.0;  // Turns -0 into 0, so that a bin's range does not depend on record order.
  bins_[position].add({.range = {number, number}, .count = times});
}

void NumberCounter::start_histogram() {
  bins_.emplace_back();
  bin_positions_.resize(NumberBin::max_bins);
}

// Avoids branching on each number, since the CPU could not predict which ones are missing.
void NumberCounter::add_batch(const std::array<double, max_batch>& numbers, size_t count) {
  constexpr size_t lanes = 4;
  using Doubles = double __attribute__((vector_size(lanes * sizeof(double))));
  using Integers = int64_t __attribute__((vector_size(lanes * sizeof(int64_t))));
  // Adding 2⁵² rounds a small number to a whole one, which the sum's lowest bits then hold.
  constexpr double rounder = 0x1p52;
  std::array<int64_t, max_batch> tally_indices;
  std::array<int64_t, max_batch> untallied_masks;  // -1 for a number that is not tallied, else 0.
  Integers any_tallied{};
  Integers any_untallied{};
  for (size_t i = 0; i < count; i += lanes) {
    Doubles four;
    std::memcpy(&four, &numbers[i], sizeof four);
    const Doubles rounded = four + rounder;
    const Integers is_tallied = (rounded - rounder == four) & (four >= 0) & (four < tally_limit);
    const Integers wholes = std::bit_cast<Integers>(rounded) & (tally_limit - 1);
    // Untallied numbers and NaNs go to a spare count at index `tally_limit`, which is ignored.
    const Integers indices = is_tallied ? wholes : Integers{} + tally_limit;
    const Integers is_untallied = ~is_tallied & (four >= -HUGE_VAL);  // NaN compares false.
    std::memcpy(&tally_indices[i], &indices, sizeof indices);
    std::memcpy(&untallied_masks[i], &is_untallied, sizeof is_untallied);
    any_tallied |= is_tallied;
    any_untallied |= is_untallied;
  }
  const auto any = [](Integers mask) { return (mask[0] | mask[1] | mask[2] | mask[3]) != 0; };
  if (any(any_tallied)) {
    uint32_t* const counts = tallies();
#pragma GCC unroll 8
    for (const int64_t index : std::span(tally_indices).first(count)) ++counts[index];
  }
  if (!any(any_untallied)) return;
  std::array<double, max_batch> untallied;
  size_t size = 0;
#pragma GCC unroll 8
  for (size_t i = 0; i < count; ++i) {
    untallied[size] = numbers[i];
    size -= untallied_masks[i];
  }
  add_untallied(std::span(untallied).first(size));
}

void NumberCounter::add_untallied(double number, int64_t times) {
  if (bins_.empty()) start_histogram();
  if (takes_signed_log_) number = signed_log(number);
  add_to_bin(number, times);
  number = outliers_.replace(number);
  if (count_ == 0) origin_ = number;
  count_ += times;
  number -= origin_;
  sum_ += number * static_cast<double>(times);
  squares_ += number * number * static_cast<double>(times);
}

// Gives the same bits as adding the numbers one by one, but keeps the sums in registers.
void NumberCounter::add_untallied(std::span<const double> numbers) {
  const bool replaces_outliers = outliers_.below > -HUGE_VAL || outliers_.above < HUGE_VAL;
  if (takes_signed_log_ || replaces_outliers || count_ == 0) {
    for (const double number : numbers) add_untallied(number, 1);
    return;
  }
  double sum = sum_;
  double squares = squares_;
  for (const double origin = origin_; const double number : numbers) {
    add_to_bin(number, 1);
    sum += number - origin;
    squares += (number - origin) * (number - origin);
  }
  count_ += std::ssize(numbers);
  sum_ = sum;
  squares_ = squares;
}

Moments NumberCounter::finish_block() {
  for (size_t whole = 0; whole + 1 < tallies_.size(); ++whole) {
    if (tallies_[whole] > 0) add_untallied(static_cast<double>(whole), tallies_[whole]);
  }
  tallies_.clear();
  if (count_ == 0) return {};
  const auto count = static_cast<double>(std::exchange(count_, 0));
  const double sum = std::exchange(sum_, 0);
  const double squares = std::exchange(squares_, 0);
  return {.count = count,
          .mean = origin_ + (sum / count),
          .squared_deviations = std::max(0.0, squares - (sum * sum / count))};
}

}  // namespace edl
