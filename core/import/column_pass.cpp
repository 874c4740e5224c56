// Encodes a whole column of a Parquet or Arrow chunk in one loop. The stored values and the
// statistics are those that `encode` would give cell by cell.
#include <bit>
#include <cstring>
#include <utility>

#include "core/arrow/columnar.h"
#include "core/import/value_encoder.h"

namespace edl {
namespace {

/// Whole numbers below this are remembered like the codes of a dictionary.
constexpr double max_remembered_number = 1 << 16;

/// The counters that a remembered value may not have raised.
int64_t rare_counts(const ColumnStats& stats) {
  return stats.nas + stats.amounts + stats.images + stats.lists + stats.non_times;
}

}  // namespace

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
  if (!values.texts) {
    return values.floats.empty() ? encode_numbers(std::span(values.doubles), stored)
                                 : encode_numbers(std::span(values.floats), stored);
  }
  remembered_.resize(dictionary_->views.size());
  stored.resize(values.codes.size());
  for (size_t i = 0; i < stored.size(); ++i) {
    const int32_t code = values.codes[i];
    if (!recall(remembered_[code], stored[i]) &&
        !encode_and_remember(dictionary_->views[code], remembered_[code], stored[i])) {
      return false;
    }
  }
  return true;
}

bool ValueEncoder::stores_eight_bytes() const {
  using enum Column::Kind;
  if (layout_.role != LayoutColumn::Role::input) return false;
  if (column().kind == number) return column().doubles && column().width == 1;
  return (column().kind == category || column().kind == id) && !column().list;
}

template <typename Number>
bool ValueEncoder::encode_numbers(std::span<const Number> numbers, std::vector<uint64_t>& stored) {
  stored.resize(numbers.size());
  const bool stores_numbers = column().kind == Column::Kind::number && !column().time;
  for (size_t i = 0; i < numbers.size(); ++i) {
    const Number number = numbers[i];
    if (stores_numbers && takes_short_path_ && std::isfinite(static_cast<float>(number)) &&
        !is_stated_missing(number)) {
      count_single();
      const double wide = std::is_same_v<Number, float> ? widened(number) : number;
      stored[i] = std::bit_cast<uint64_t>(observe(wide + 0));
    } else if (!encode_as_text(number, stored[i])) {
      return false;
    }
  }
  return true;
}

template <typename Number>
bool ValueEncoder::encode_as_text(Number number, uint64_t& stored) {
  if (std::isnan(number) || is_stated_missing(number)) return encode_text("", stored);
  if (std::signbit(number) || number >= max_remembered_number || number != std::trunc(number)) {
    return encode_text(number_text(number), stored);
  }
  const auto code = static_cast<size_t>(number);
  if (code >= remembered_.size()) remembered_.resize(code + 1);
  return recall(remembered_[code], stored) ||
         encode_and_remember(number_text(number), remembered_[code], stored);
}

bool ValueEncoder::encode_text(std::string_view text, uint64_t& stored) {
  const size_t start = state_.bytes.size();
  text_cell_.set_text(text);
  const bool is_good = encode(text_cell_);
  if (is_good) std::memcpy(&stored, state_.bytes.view().data() + start, sizeof stored);
  state_.bytes.cut_to(start);
  return is_good;
}

// A value's other effects on the statistics, such as widening their range, need happen only once.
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
  remembered = {.stored = stored,
                .number = stats_.sum,
                .is_known = may_remember && rare_counts(stats_) == rare,
                .is_blank = stats_.blanks > blanks,
                .is_number = stats_.numbers > numbers,
                .is_word = stats_.non_numbers > non_numbers,
                .is_boolean = stats_.booleans > booleans};
  stats_.sum += sum;
  return true;
}

bool ValueEncoder::recall(const RememberedValue& remembered, uint64_t& stored) {
  if (!remembered.is_known) return false;
  stored = remembered.stored;
  ++stats_.cells;
  stats_.blanks += static_cast<int64_t>(remembered.is_blank);
  stats_.numbers += static_cast<int64_t>(remembered.is_number);
  stats_.non_numbers += static_cast<int64_t>(remembered.is_word);
  stats_.booleans += static_cast<int64_t>(remembered.is_boolean);
  stats_.sum += remembered.number;
  return true;
}

}  // namespace edl
