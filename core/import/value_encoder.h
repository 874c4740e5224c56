#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/formats/list_literal.h"
#include "core/import/column_encoder.h"

namespace edl {

struct TextValues;  // The strings of a Parquet or Arrow column, or of its dictionary.

/// The base class of the encoders that turn a data file's number and text cells into binary form.
/// All count a value in the column's statistics in the same way, so that the statistics do not
/// depend on whether the column was guessed to hold numbers, categories or ids. A *word* is any
/// text that is neither a number nor a missing value.
class ValueEncoder : public ColumnEncoder {
 public:
  ~ValueEncoder() override;

  bool encode_column(const ColumnValues& values, std::vector<uint64_t>& stored) final;
  void stop_keeping_categories() final;

 protected:
  ValueEncoder(LayoutColumn layout, EncodingState& state);

  /// The cell's values as texts, with lists split. A missing cell has none. The texts are valid
  /// until the next call.
  std::span<const std::string_view> texts_of(const Cell& cell);

  /// Whether the cell is a single text that is neither missing nor a list, so that `count_single`
  /// is all the counting that it needs.
  [[nodiscard]] bool is_single_text(const Cell& cell) const {
    return cell.kind == Cell::Kind::text && uses_fast_path_ && is_single_value(cell.text);
  }

  [[nodiscard]] bool is_single_value(std::string_view text) const {
    return !state_.missing.contains(text) && !opens_list(text.front());
  }

  /// Counts the cell if it is an empty text.
  bool take_blank(const Cell& cell) {
    if (cell.kind != Cell::Kind::text || !cell.text.empty()) return false;
    ++stats_.cells;
    ++stats_.blanks;
    return true;
  }

  void count_single() {
    ++stats_.cells;
    // A cell's length is its number of values. Once 1 has been recorded, adding it changes nothing.
    if (stats_.lengths.least != 1) stats_.add_length(1);
  }

  /// Whether values need neither splitting at a separator nor passing to `sample`.
  [[nodiscard]] bool uses_fast_path() const { return uses_fast_path_; }

  [[nodiscard]] bool is_missing(std::string_view text) const {
    return state_.missing.contains(text) && !(column().na_is_category && text == "NA");
  }

  /// Whether a number that the file stores in binary is one of the job's `data.missing_values`.
  template <typename Number>
  [[nodiscard]] bool is_stated_missing(Number number) const {
    for (const double missing : state_.missing_numbers) {
      if (number == static_cast<Number>(missing)) return true;
    }
    return false;
  }

  /// A parsed text. `number` is NaN for a word or a missing value.
  struct Reading {
    double number = NAN;
    bool is_word = false;
  };

  /// Reads a text as a number, and counts it in the statistics as a number or as a word.
  Reading observe(std::string_view text) {
    if (column().reads_money_and_lists) {
      const std::optional<double> number = parse_double(trimmed(text), state_.numbers);
      return number ? Reading{.number = observe(*number)} : observe_amount(text);
    }
    const std::optional<float> number = parse_number(trimmed(text), state_.numbers);
    if (!number) return {.is_word = observe_other(text)};
    return {.number = observe(*number)};
  }

  /// Whether the text must be a word because it has a letter other than an exponent's `e`.
  static bool has_letter_of_word(std::string_view text) {
    using EightBytes = uint8_t __attribute__((vector_size(sizeof(uint64_t))));
    const auto are_letters = [](EightBytes bytes) {
      const EightBytes letters = (bytes | 0x20) - 'a';
      return std::bit_cast<uint64_t>((letters < 26) & (letters != 'e' - 'a'));
    };
    uint64_t has_letter = 0;
    if (text.size() < sizeof(EightBytes)) {
      for (const uint8_t byte : text) has_letter |= are_letters(EightBytes{byte});
    } else {
      for (size_t at = 0; at < text.size() && has_letter == 0; at += sizeof(EightBytes)) {
        EightBytes bytes;
        std::memcpy(&bytes, text.data() + std::min(at, text.size() - sizeof bytes), sizeof bytes);
        has_letter = are_letters(bytes);
      }
    }
    // A text that starts with a symbol, such as `$5M`, may be a sum of money despite its letter.
    return has_letter != 0 && static_cast<signed char>(text.front()) >= '0';
  }

  /// Whether the text is too long for a boolean or a default spelling of a missing value, such as
  /// `null`, and too short for an encoded image. False if it ends in a space, a tab or a NUL.
  static bool has_length_of_word(std::string_view text) {
    return text.size() > 5 && text.size() < least_blob_bytes && !is_padding(text.back());
  }

  /// Counts a text in a column that is expected to hold mostly words.
  void observe_likely_word(std::string_view text) {
    if (!has_letter_of_word(text)) {
      observe(text);
    } else if (stats_.non_numbers > 0 && has_length_of_word(text)) {
      ++stats_.non_numbers;
    } else {
      observe_other(text);
    }
  }

  [[gnu::always_inline]] double observe(double number) {
    ++stats_.numbers;
    stats_.has_fractions |= number != std::trunc(number);
    stats_.range.add(number);
    stats_.sum += number;
    return number;
  }

  /// The id of a category, or of a value in a column of ids. `text` is trimmed.
  uint64_t id_of(std::string_view text);

  /// The id of a category, which enters the statistics if it is new. `text` is trimmed.
  uint64_t note_category(std::string_view text);
  void note_id(uint64_t id, std::string_view text);
  /// Prefetches the memory that `note_id` reads. Requires `keeps_categories()`.
  void prefetch_id(uint64_t id) const;

  /// Whether `note_id` still records the column's distinct values.
  [[nodiscard]] bool keeps_categories() const { return seen_ != nullptr; }

  // The next three functions encode values of a Parquet or Arrow column into 8 bytes each. They
  // return false at an invalid value. `codes` are indices into `dictionary`.
  virtual bool encode_codes(const TextValues& dictionary, std::span<const int32_t> codes,
                            std::span<uint64_t> stored);
  virtual bool encode_texts(std::span<const std::string_view> texts, std::span<uint64_t> stored);
  bool encode_text(std::string_view text, uint64_t& stored);

 private:
  struct Seen;  // The ids of the column's distinct values so far.

  /// The cached encoding of an Arrow dictionary's value, or of a small whole number: what it is
  /// stored as, and how it is counted. It is small, since a large dictionary's cost is its CPU
  /// cache misses.
  struct RememberedValue {
    enum class Kind : uint8_t { unknown, blank, number, word, boolean, other };

    uint64_t stored = 0;
    int32_t number = 0;  // What the value adds to the column's sum in the statistics.
    Kind kind = Kind::unknown;
  };
  struct Recalled;  // Tallies the hits in `remembered_`, to add them to the statistics at once.

  static constexpr size_t least_blob_bytes = 48;

  /// Returns whether `text`, a cell's only value after trimming, is missing. Counts blanks and
  /// `NA`s in the statistics.
  bool note_if_missing(std::string_view text);
  std::span<const std::string_view> list_of(const Cell& cell);
  /// The cell's values before they are split at the column's separator.
  std::span<const std::string_view> items_of(const Cell& cell);
  void split(std::string_view text);
  /// Keeps a value's text if more of the column's first values are wanted for type inference. In a
  /// column that may hold row ids, also counts whether the value is a duplicate.
  void sample(std::string_view text);
  /// Like `observe`, for a text that may be money or a percentage, such as `$1,200` or `12%`.
  Reading observe_amount(std::string_view text);
  /// Counts a text that is no number. Returns true for a word, and false for a missing value.
  bool observe_other(std::string_view text);

  // The parts of `encode_column`, in column_pass.cpp. Each `encode_` function returns false when a
  // value is refused.
  [[nodiscard]] bool stores_eight_bytes() const;
  template <typename Number>
  bool encode_numbers(std::span<const Number> numbers, std::span<uint64_t> stored);
  template <typename Number>
  bool encode_numbers_as_texts(std::span<const Number> numbers, std::span<uint64_t> stored);
  bool encode_and_remember(std::string_view text, RememberedValue& remembered, uint64_t& stored);

  /// How many more of the column's first values to keep as text. Each thread reads its chunks in
  /// file order, so the threads' samples together include the file's first values.
  int64_t first_values_wanted_ = 0;
  bool counts_repeats_ = false;
  bool uses_fast_path_ = false;
  std::vector<std::string> items_;
  std::vector<std::string_view> item_views_;
  std::vector<std::string_view> views_;
  std::string scratch_;
  std::unique_ptr<Seen> seen_;  // Null if no categories are kept, or there are too many.

  Cell text_cell_;
  std::shared_ptr<const TextValues> dictionary_;  // Null while the values are numbers.
  std::vector<RememberedValue> remembered_;       // By dictionary index, or by the number itself.
};

}  // namespace edl
