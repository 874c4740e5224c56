// Encodes a whole column of a Parquet or Arrow chunk in one loop. The stored values and the
// statistics are those that `encode` would give cell by cell.
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>
#include <utility>

#include "core/arrow/columnar.h"
#include "core/import/value_encoder.h"

namespace edl {
namespace {

/// Whole numbers below this have their encoding cached, as the values of an Arrow dictionary do.
constexpr double max_remembered_number = 1 << 16;

/// The statistics of one loop over numbers. Being local, they stay in registers.
struct NumbersSeen {
  int64_t blanks = 0;
  int64_t numbers = 0;
  bool has_fractions = false;
  Extent<double> range;
  double sum = 0;
};

/// The sum of the counters that cached values do not update. A value that raises one is not cached.
int64_t rare_counts(const ColumnStats& stats) {
  return stats.nas + stats.amounts + stats.images + stats.lists + stats.non_times;
}

}  // namespace

/// Counts the cache hits of one loop, to add them to the statistics at its end.
struct ValueEncoder::Recalled {
  using Kind = RememberedValue::Kind;

  std::array<int64_t, static_cast<size_t>(Kind::other) + 1> counts{};
  double sum = 0;

  /// False when the value is not in the cache yet.
  [[gnu::always_inline]] bool take(const RememberedValue& value, uint64_t& stored) {
    if (value.kind == Kind::unknown) return false;
    stored = value.stored;
    ++counts[static_cast<size_t>(value.kind)];
    sum += value.number;
    return true;
  }

  void add_to(ColumnStats& stats) const {
    const auto count = [&](Kind kind) { return counts[static_cast<size_t>(kind)]; };
    stats.cells += std::reduce(counts.begin(), counts.end());
    stats.blanks += count(Kind::blank);
    stats.numbers += count(Kind::number);
    stats.non_numbers += count(Kind::word) + count(Kind::boolean);
    stats.booleans += count(Kind::boolean);
    stats.sum += sum;
  }
};

bool ValueEncoder::encode_column(const ColumnValues& values, std::vector<uint64_t>& stored) {
  if (!stores_eight_bytes() || !values.list_ends.empty()) return false;
  if (values.texts && values.codes.empty()) {
    const std::vector<std::string_view>& texts = values.texts->views;
    stored.resize(texts.size());
    for (size_t i = 0; i < texts.size(); ++i) {
      if (!encode_text(texts[i], stored[i])) return false;
    }
    return true;
  }
  if (std::exchange(dictionary_, values.texts) != values.texts) remembered_.clear();
  stored.resize(std::max({values.codes.size(), values.floats.size(), values.doubles.size()}));
  if (values.texts) return encode_codes(values.codes, stored);
  return values.floats.empty() ? encode_numbers(std::span(values.doubles), stored)
                               : encode_numbers(std::span(values.floats), stored);
}

bool ValueEncoder::stores_eight_bytes() const {
  using enum Column::Kind;
  if (layout_.role != LayoutColumn::Role::input) return false;
  if (column().kind == number) return column().doubles && column().width == 1;
  return (column().kind == category || column().kind == id) && !column().list;
}

bool ValueEncoder::encode_codes(std::span<const int32_t> codes, std::span<uint64_t> stored) {
  constexpr size_t prefetch_distance = 24;
  remembered_.resize(dictionary_->views.size());
  RememberedValue* const values = remembered_.data();
  Recalled recalled;
  for (size_t i = 0; i < codes.size(); ++i) {
    __builtin_prefetch(values + codes[std::min(i + prefetch_distance, codes.size() - 1)]);
    if (!recalled.take(values[codes[i]], stored[i]) &&
        !encode_and_remember(dictionary_->views[codes[i]], values[codes[i]], stored[i])) {
      return false;
    }
  }
  recalled.add_to(stats_);
  return true;
}

template <typename Number>
bool ValueEncoder::encode_numbers(std::span<const Number> numbers, std::span<uint64_t> stored) {
  if (column().kind != Column::Kind::number || column().time)
    return encode_numbers_as_texts(numbers, stored);
  NumbersSeen seen;
  for (size_t i = 0; i < numbers.size(); ++i) {
    const Number number = numbers[i];
    if (std::isnan(number) || is_stated_missing(number)) {
      ++seen.blanks;
      stored[i] = std::bit_cast<uint64_t>(double{NAN});
    } else if (takes_short_path_ && std::isfinite(static_cast<float>(number))) {
      const double wide = (std::is_same_v<Number, float> ? widened(number) : number) + 0;
      ++seen.numbers;
      seen.has_fractions |= wide != std::trunc(wide);
      seen.range.least = std::min(seen.range.least, wide);
      seen.range.most = std::max(seen.range.most, wide);
      seen.sum += wide;
      stored[i] = std::bit_cast<uint64_t>(wide);
    } else if (!encode_text(number_text(number), stored[i])) {
      return false;
    }
  }
  if (seen.numbers > 0) stats_.add_length(1);
  stats_.cells += seen.numbers + seen.blanks;
  stats_.blanks += seen.blanks;
  stats_.numbers += seen.numbers;
  stats_.has_fractions |= seen.has_fractions;
  stats_.range.add(seen.range);
  stats_.sum += seen.sum;
  return true;
}

template <typename Number>
bool ValueEncoder::encode_numbers_as_texts(std::span<const Number> numbers,
                                           std::span<uint64_t> stored) {
  Recalled recalled;
  for (size_t i = 0; i < numbers.size(); ++i) {
    const Number number = numbers[i];
    const bool is_null = std::isnan(number) || is_stated_missing(number);
    if (is_null || std::signbit(number) || number >= max_remembered_number ||
        number != std::trunc(number)) {
      if (!encode_text(is_null ? "" : number_text(number), stored[i])) return false;
      continue;
    }
    const auto code = static_cast<size_t>(number);
    if (code >= remembered_.size()) remembered_.resize(code + 1);
    if (!recalled.take(remembered_[code], stored[i]) &&
        !encode_and_remember(number_text(number), remembered_[code], stored[i])) {
      return false;
    }
  }
  recalled.add_to(stats_);
  return true;
}

bool ValueEncoder::encode_text(std::string_view text, uint64_t& stored) {
  const size_t start = state_.bytes.size();
  text_cell_.set_text(text);
  const bool is_good = encode(text_cell_);
  if (is_good) std::memcpy(&stored, state_.bytes.view().data() + start, sizeof stored);
  state_.bytes.cut_to(start);
  return is_good;
}

// Encodes a value and caches the result. A later hit only repeats the counts and the sum, since the
// other effects on the statistics, such as widening their range, need happen only once.
bool ValueEncoder::encode_and_remember(std::string_view text, RememberedValue& remembered,
                                       uint64_t& stored) {
  const bool may_remember = takes_short_path_;
  const int64_t rare = rare_counts(stats_);
  const int64_t blanks = stats_.blanks;
  const int64_t numbers = stats_.numbers;
  const int64_t non_numbers = stats_.non_numbers;
  const int64_t booleans = stats_.booleans;
  const double sum = std::exchange(stats_.sum, 0);
  if (!encode_text(text, stored)) return false;
  const double number = std::exchange(stats_.sum, sum + stats_.sum);
  if (!may_remember || rare_counts(stats_) != rare || number != static_cast<float>(number))
    return true;
  using Kind = RememberedValue::Kind;
  remembered = {.stored = stored, .number = static_cast<float>(number), .kind = Kind::other};
  if (stats_.blanks > blanks) remembered.kind = Kind::blank;
  if (stats_.numbers > numbers) remembered.kind = Kind::number;
  if (stats_.non_numbers > non_numbers) remembered.kind = Kind::word;
  if (stats_.booleans > booleans) remembered.kind = Kind::boolean;
  return true;
}

}  // namespace edl
