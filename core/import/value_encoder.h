#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/import/column_encoder.h"

namespace edl {

/// What the encoders of numbers and texts share. Each counts a value in the same way, so that the
/// statistics do not depend on the role that was guessed for a column.
class ValueEncoder : public ColumnEncoder {
 public:
  ~ValueEncoder() override;
  ValueEncoder(const ValueEncoder&) = delete;
  ValueEncoder& operator=(const ValueEncoder&) = delete;

 protected:
  ValueEncoder(LayoutColumn layout, EncodingState& state);

  /// The cell's values as texts, split at the column's separator. A missing cell has none. They
  /// are valid until the next call.
  std::span<const std::string_view> texts_of(const Cell& cell) {
    if (cell.kind != Cell::Kind::text || !column().separator.empty()) return list_of(cell);
    ++stats_.cells;
    if (state_.missing.contains(trimmed(cell.text))) return {};
    stats_.add_length(1);
    return {&cell.text, 1};
  }

  struct Reading {
    float number = NAN;
    bool is_word = false;
  };

  /// Reads a text as a number, and counts it as one or as a word.
  Reading observe(std::string_view text) {
    const std::optional<float> number = parse_number(trimmed(text), state_.numbers);
    if (!number) return {.is_word = observe_other(text)};
    return {.number = observe(*number)};
  }

  /// Counts a text in a column where words are usual. A letter that no number has makes it a word.
  void observe_likely_word(std::string_view text) {
    unsigned has_letter = 0;
    for (const char byte : text) {
      const unsigned letter = (static_cast<unsigned char>(byte) | 0x20U) - 'a';
      has_letter |= static_cast<unsigned>(letter < 26) & static_cast<unsigned>(letter != 'e' - 'a');
    }
    if (has_letter != 0) {
      observe_other(text);
    } else {
      observe(text);
    }
  }

  float observe(float number) {
    ++stats_.numbers;
    stats_.has_fractions |= number != std::trunc(number);
    stats_.range.add(number);
    stats_.sum += number;
    return number;
  }

  /// The id of a category, which enters the statistics if it is new. `text` is trimmed.
  uint64_t note_category(std::string_view text);

 private:
  struct Seen;

  std::span<const std::string_view> list_of(const Cell& cell);
  void split(std::string_view text);
  /// Counts a text that is no number. Returns true for a word, and false for a missing value.
  bool observe_other(std::string_view text);

  std::vector<std::string_view> views_;
  std::vector<std::string> number_texts_;
  std::string scratch_;
  std::unique_ptr<Seen> seen_;
};

}  // namespace edl
