// Encodes a whole column of a Parquet or Arrow chunk in one loop, into 8 stored bytes per value.
// The stored values and the column's statistics are those that `encode` would give cell by cell. An
// `encode_` function returns false if it refuses a value. `uses_fast_path_` means that values need
// no splitting at a separator, and that the statistics neither keep them as examples nor count how
// often each recurs.
#include <algorithm>
#include <bit>
#include <cstring>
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

/// Stores and counts doubles with vector instructions, four at a time, and leaves the remainder to
/// the caller. A value beyond a float's range does not count as a number. If there is one, the
/// returned counts are all zero, so that the caller redoes the whole span.
NumbersSeen store_in_fours(std::span<const double> numbers, std::span<uint64_t> stored) {
  constexpr size_t lanes = 4;
  using Doubles = double __attribute__((vector_size(lanes * sizeof(double))));
  using Masks = int64_t __attribute__((vector_size(lanes * sizeof(int64_t))));
  // Doubles from 2^52 up are whole, so adding this to a smaller magnitude rounds the fraction away.
  constexpr double least_whole = 0x1p52;
  constexpr Doubles zeros{};
  NumbersSeen seen;
  Doubles least = zeros + seen.range.least;
  Doubles most = zeros + seen.range.most;
  Doubles sum{};
  Masks present{};
  Masks has_fractions{};
  const size_t count = numbers.size() / lanes * lanes;
  for (size_t i = 0; i < count; i += lanes) {
    Doubles four;
    std::memcpy(&four, &numbers[i], sizeof four);
    four += 0.0;  // Turns -0 into 0.
    const Masks is_present = four >= -HUGE_VAL;
    const Doubles known = is_present ? four : zeros;
    const Doubles magnitude = known < 0 ? -known : known;
    has_fractions |=
        (magnitude < least_whole) & ((magnitude + least_whole) - least_whole != magnitude);
    present -= is_present;
    least = four < least ? four : least;
    most = four > most ? four : most;
    sum += known;
    four = is_present ? four : zeros + double{NAN};
    std::memcpy(&stored[i], &four, sizeof four);
  }
  for (size_t lane = 0; lane < lanes; ++lane) {
    seen.numbers += present[lane];
    seen.has_fractions |= has_fractions[lane] != 0;
    seen.range.add({least[lane], most[lane]});
    seen.sum += sum[lane];
  }
  seen.blanks = static_cast<int64_t>(count) - seen.numbers;
  const double largest = std::max({0.0, -seen.range.least, seen.range.most});
  return std::isfinite(static_cast<float>(largest)) ? seen : NumbersSeen();
}

/// The sum of the statistics' counters that a cache hit does not update. A value that raises any of
/// them is not cached.
int64_t rare_counts(const ColumnStats& stats) {
  return stats.na_cells + stats.money_or_percent_values + stats.images + stats.multi_value_cells +
         stats.non_times;
}

}  // namespace

/// Counts the values that were recalled from `remembered_`, the cache of encodings, to add them to
/// the column's statistics at once. A value's kind says how it counts: as a blank, a number, a word
/// (other text), and so on.
struct ValueEncoder::Recalled {
  using Kind = RememberedValue::Kind;

  /// `counts` packs a counter of `count_bits` bits for each kind into one register, so it can count
  /// at most `max_run` values.
  static constexpr unsigned count_bits = 10;
  static constexpr size_t max_run = (1U << count_bits) - 1;

  uint64_t counts = 0;
  int64_t sum = 0;

  /// False when the value is not in the cache yet.
  [[gnu::always_inline]] bool take(const RememberedValue& value, uint64_t& stored) {
    if (value.kind == Kind::unknown) [[unlikely]]
      return false;
    stored = value.stored;
    counts += uint64_t{1} << shift_of(value.kind);
    sum += value.number;
    return true;
  }

  static unsigned shift_of(Kind kind) { return static_cast<unsigned>(kind) * count_bits; }

  void add_to(ColumnStats& stats) const {
    const auto count = [&](Kind kind) {
      return static_cast<int64_t>((counts >> shift_of(kind)) & max_run);
    };
    for (const Kind kind : {Kind::blank, Kind::number, Kind::word, Kind::boolean, Kind::other})
      stats.cells += count(kind);
    stats.blanks += count(Kind::blank);
    stats.numbers += count(Kind::number);
    stats.non_numbers += count(Kind::word) + count(Kind::boolean);
    stats.booleans += count(Kind::boolean);
    stats.sum += static_cast<double>(sum);
  }
};

bool ValueEncoder::encode_column(const ColumnValues& values, std::vector<uint64_t>& stored) {
  if (!stores_eight_bytes() || !values.list_ends.empty()) return false;
  if (values.texts && values.codes.empty()) {
    stored.resize(values.texts->views.size());
    return encode_texts(values.texts->views, stored);
  }
  if (std::exchange(dictionary_, values.texts) != values.texts) remembered_.clear();
  stored.resize(std::max({values.codes.size(), values.floats.size(), values.doubles.size()}));
  if (values.texts) return encode_codes(*values.texts, values.codes, stored);
  return values.floats.empty() ? encode_numbers(std::span(values.doubles), stored)
                               : encode_numbers(std::span(values.floats), stored);
}

bool ValueEncoder::stores_eight_bytes() const {
  using enum Column::Kind;
  // A label must be renamed by the job's `label_map` before it is tested for `missing_values`. The
  // loops here test numbers first, so they take labels only if no number is listed as missing.
  const bool is_plain_label =
      layout_.role == LayoutColumn::Role::label && state_.missing_numbers.empty();
  if (layout_.role != LayoutColumn::Role::input && !is_plain_label) return false;
  if (column().kind == number) return column().stores_doubles && column().width == 1;
  return (column().kind == category || column().kind == id) && !column().is_list;
}

bool ValueEncoder::encode_texts(std::span<const std::string_view> texts,
                                std::span<uint64_t> stored) {
  for (size_t i = 0; i < texts.size(); ++i) {
    if (!encode_text(texts[i], stored[i])) return false;
  }
  return true;
}

bool ValueEncoder::encode_codes(const TextValues& dictionary, std::span<const int32_t> codes,
                                std::span<uint64_t> stored) {
  constexpr size_t prefetch_distance = 32;
  remembered_.resize(dictionary.views.size());
  RememberedValue* const values = remembered_.data();
  for (size_t i = 0; i < codes.size();) {
    Recalled recalled;
    for (const size_t end = std::min(codes.size(), i + Recalled::max_run); i < end; ++i) {
      __builtin_prefetch(values + codes[std::min(i + prefetch_distance, codes.size() - 1)]);
      if (!recalled.take(values[codes[i]], stored[i]) &&
          !encode_and_remember(dictionary.views[codes[i]], values[codes[i]], stored[i])) {
        return false;
      }
    }
    recalled.add_to(stats_);
  }
  return true;
}

template <typename Number>
bool ValueEncoder::encode_numbers(std::span<const Number> numbers, std::span<uint64_t> stored) {
  if (column().kind != Column::Kind::number || column().is_timestamp ||
      layout_.role != LayoutColumn::Role::input) {
    return encode_numbers_as_texts(numbers, stored);
  }
  NumbersSeen seen;
  if constexpr (std::is_same_v<Number, double>) {
    if (uses_fast_path_ && state_.missing_numbers.empty()) seen = store_in_fours(numbers, stored);
  }
  for (size_t i = seen.blanks + seen.numbers; i < numbers.size(); ++i) {
    const Number number = numbers[i];
    if (std::isnan(number) || is_stated_missing(number)) {
      ++seen.blanks;
      stored[i] = std::bit_cast<uint64_t>(double{NAN});
    } else if (uses_fast_path_ && std::isfinite(static_cast<float>(number))) {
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
    if (i % Recalled::max_run == 0) std::exchange(recalled, {}).add_to(stats_);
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
  const bool may_remember = uses_fast_path_;
  const int64_t rare = rare_counts(stats_);
  const int64_t blanks = stats_.blanks;
  const int64_t numbers = stats_.numbers;
  const int64_t non_numbers = stats_.non_numbers;
  const int64_t booleans = stats_.booleans;
  const double sum = std::exchange(stats_.sum, 0);
  if (!encode_text(text, stored)) return false;
  const double number = std::exchange(stats_.sum, sum + stats_.sum);
  const bool is_small_whole = std::abs(number) <= INT32_MAX && number == std::trunc(number);
  if (!may_remember || rare_counts(stats_) != rare || !is_small_whole) return true;
  using Kind = RememberedValue::Kind;
  remembered = {.stored = stored, .number = static_cast<int32_t>(number), .kind = Kind::other};
  if (stats_.blanks > blanks) remembered.kind = Kind::blank;
  if (stats_.numbers > numbers) remembered.kind = Kind::number;
  if (stats_.non_numbers > non_numbers) remembered.kind = Kind::word;
  if (stats_.booleans > booleans) remembered.kind = Kind::boolean;
  return true;
}

}  // namespace edl
