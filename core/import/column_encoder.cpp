// Encoders that check one column's cells, append them in binary to the record that is being
// imported, and gather the column's statistics (`observe`). Returning false rejects the record.
// Except where text is split into words, a "word" is any text that is neither a number nor missing.
#include "core/import/column_encoder.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/formats/encoding.h"
#include "core/formats/word_split.h"
#include "core/import/value_encoder.h"

namespace edl {
namespace {

class StatsOnlyEncoder final : public ValueEncoder {  // Gathers statistics, and stores nothing.
 public:
  StatsOnlyEncoder(const LayoutColumn& layout, EncodingState& state)
      : ValueEncoder(layout, state) {}

  bool encode(const Cell& cell) override {
    for (const std::string_view text : texts_of(cell)) observe(text);
    return true;
  }
};

/// Stores a value's text as written, for a column that identifies records in the predictions.
class KeyEncoder final : public ColumnEncoder {
 public:
  KeyEncoder(const LayoutColumn& layout, EncodingState& state) : ColumnEncoder(layout, state) {}

  bool encode(const Cell& cell) override {
    stats_.cells += cell.kind == Cell::Kind::missing ? 0 : 1;
    std::string key;
    if (cell.kind == Cell::Kind::text) key = cell.text;
    if (cell.kind == Cell::Kind::texts && !cell.texts.empty()) key = cell.texts[0];
    if (cell.kind == Cell::Kind::numbers) key = number_text(cell.numbers[0]);
    if (cell.kind == Cell::Kind::doubles) key = number_text(cell.doubles[0]);
    state_.bytes.put<uint32_t>(key.size());
    state_.bytes.put_bytes(key.data(), key.size());
    return true;
  }
};

class NumberEncoder final : public ValueEncoder {
 public:
  NumberEncoder(const LayoutColumn& layout, EncodingState& state) : ValueEncoder(layout, state) {}

  [[gnu::always_inline]] bool encode(const Cell& cell) override {
    // A fast path: in most data sets, most cells are empty or hold a single number. `take_blank`
    // tests for an empty cell. It and `count_single` count the cell in the column's statistics.
    if (column().stores_doubles && column().width == 1 && take_blank(cell)) return put(NAN);
    if (column().stores_doubles && column().width == 1 && is_single_text(cell)) {
      if (const double number = parse_double_or_nan(cell.text, state_.numbers);
          !std::isnan(number)) {
        count_single();
        state_.bytes.put(observe(number));
        return true;
      }
    }
    return encode_other(cell);
  }

  /// Encodes neighbouring number columns of one record, without a virtual call for each cell.
  bool encode_run(std::span<const BoundCell> run) override {
    return encode_each<NumberEncoder>(run);
  }

 private:
  [[gnu::noinline]] bool encode_other(const Cell& cell) {
    // Adding 0 turns -0 into 0.
    if (cell.kind == Cell::Kind::numbers && are_ready(cell.numbers)) {
      return std::ranges::all_of(cell.numbers, [&](float number) {
        return put(observe(column().stores_doubles ? widened(number) : number) + 0);
      });
    }
    if (cell.kind == Cell::Kind::doubles && are_ready(cell.doubles)) {
      return std::ranges::all_of(cell.doubles,
                                 [&](double number) { return put(observe(number) + 0); });
    }
    const std::span<const std::string_view> texts = texts_of(cell);
    const int64_t padding = column().width - std::ssize(texts);
    if (padding < 0 && column().is_padded_sequence && column().refuses_unfit_values)
      return refuse_length(texts.size());
    if (padding != 0 && (padding < 0 || !column().is_padded_sequence || texts.empty()))
      return encode_mismatch(texts);
    for (const std::string_view text : texts) {
      const Reading reading = observe(text);
      if (!(reading.is_word ? encode_word(text) : put(reading.number))) return false;
    }
    for (int64_t i = 0; i < padding; ++i) put(0);
    return true;
  }

  /// Whether a cell's binary numbers can be stored directly, with no conversion to text. They
  /// cannot if one is among the job's `data.missing_values`, or if the column's values must be
  /// split, sampled or checked for repeats (`uses_fast_path` is then false). If they can, also
  /// counts the cell in the column's statistics.
  template <typename Number>
  bool are_ready(std::span<const Number> numbers) {
    if (!uses_fast_path() || std::ssize(numbers) != column().width ||
        !std::ranges::all_of(numbers, [&](Number number) {
          return std::isfinite(static_cast<float>(number)) && !is_stated_missing(number);
        })) {
      return false;
    }
    ++stats_.cells;
    stats_.add_length(column().width);
    return true;
  }

  bool encode_word(std::string_view text) {
    const std::optional<bool> truth =
        column().reads_boolean_words ? parse_boolean(trimmed(text)) : std::nullopt;
    if (truth) return put(*truth ? 1 : 0);
    return column().refuses_unfit_values ? refuse_word(text) : put(NAN);
  }

  bool put(double number) {
    if (column().stores_doubles) {
      state_.bytes.put(number);
      return true;
    }
    return put_float(static_cast<float>(number));
  }

  bool put_float(float number) {
    if (layout_.role == LayoutColumn::Role::weight &&
        (number < 0 || (std::isnan(number) && !layout_.optional))) {
      return refuse(number < 0 ? "holds the weight " + number_text(number) : "has no weight here",
                    "each record needs a weight of 0 or more");
    }
    state_.bytes.put(number);
    return true;
  }

  bool encode_mismatch(std::span<const std::string_view> texts) {
    for (const std::string_view text : texts) observe(text);
    if (!texts.empty() && column().refuses_unfit_values) {
      return refuse(fmt::format("has {} here, and {} elsewhere",
                                counted(std::ssize(texts), "value"), with_commas(column().width)),
                    "lists of numbers need one length; list the column in `data.ids`, which takes "
                    "any length, or in `data.ignore`");
    }
    for (int64_t i = 1; i < column().width; ++i) put(NAN);
    return put(NAN);
  }

  bool refuse_word(std::string_view text) {
    const bool has_comma = text.find(',') != std::string_view::npos;
    return refuse(
        fmt::format("holds {}, which is not a {}", backticked(trimmed(text)),
                    column().reads_boolean_words ? "finite number or a boolean" : "finite number"),
        has_comma ? "set `data.decimal` to the mark that comes before a fraction"
                  : "correct it, or add it to `data.missing_values`");
  }
};

class WordsEncoder final : public ValueEncoder {
 public:
  WordsEncoder(const LayoutColumn& layout, EncodingState& state) : ValueEncoder(layout, state) {}

  bool encode(const Cell& cell) override {
    words_.clear();
    for (const std::string_view text : texts_of(cell)) {
      // Type inference needs statistics. This is `observe`, made faster for non-numeric text.
      if (layout_.type_is_inferred) observe_likely_word(text);
      split_words(is_utf8(text) ? text : decode_value(text, state_.encoding, *state_.file), words_);
    }
    state_.bytes.put<uint32_t>(words_.size());
    for (const std::string& word : words_) state_.bytes.put(id_of(word));
    return true;
  }

 private:
  std::vector<std::string> words_;
};

class IndicesEncoder final : public ValueEncoder {
 public:
  IndicesEncoder(const LayoutColumn& layout, EncodingState& state) : ValueEncoder(layout, state) {}

  bool encode(const Cell& cell) override {
    if (cell.kind == Cell::Kind::pairs) {  // A sparse vector, such as libsvm's `index:value` pairs.
      ++stats_.cells;
      stats_.has_sparse_pairs = true;
      stats_.add_length(std::ssize(cell.indices));
      return put(cell.indices, cell.numbers);
    }
    indices_.clear();
    for (const std::string_view text : texts_of(cell)) {
      const std::optional<uint64_t> index = parse_index(trimmed(text));
      if (!index) {
        return refuse(fmt::format("holds {}, which is not an id", backticked(trimmed(text))),
                      "this model takes whole numbers from 0; `deepfm` takes any text");
      }
      indices_.push_back(*index);
    }
    ones_.resize(indices_.size(), 1);
    return put(indices_, ones_);
  }

 private:
  bool put(std::span<const uint64_t> indices, std::span<const float> weights) {
    if (column().width > 0 && std::ssize(indices) > column().width) {
      return refuse(fmt::format("has {}, and the model takes {}",
                                counted(std::ssize(indices), "id"), column().width),
                    "raise `input_length` in `model.params`");
    }
    for (const uint64_t index : indices) {
      stats_.indices.add(index);
      if (column().index_limit == 0 || index < static_cast<uint64_t>(column().index_limit))
        continue;
      return refuse(fmt::format("holds the id {}, and the model's `input_dim` of {} allows 0 to {}",
                                index, column().index_limit, column().index_limit - 1),
                    "raise `input_dim` in `model.params`, or use `deepfm`, whose tables grow");
    }
    state_.bytes.put<uint32_t>(indices.size());
    state_.bytes.put_bytes(indices.data(), indices.size_bytes());
    state_.bytes.put_bytes(weights.data(), weights.size_bytes());
    return true;
  }

  std::vector<uint64_t> indices_;
  std::vector<float> ones_;
};

/// Encodes integers that an imported ONNX model takes unchanged. They may be negative, or booleans.
class WholeNumbersEncoder final : public ValueEncoder {
 public:
  WholeNumbersEncoder(const LayoutColumn& layout, EncodingState& state)
      : ValueEncoder(layout, state) {}

  bool encode(const Cell& cell) override {
    const std::span<const std::string_view> texts = texts_of(cell);
    if (is_too_long(texts.size())) return refuse_length(texts.size());
    state_.bytes.put<uint32_t>(texts.size());
    for (const std::string_view text : texts) {
      const std::optional<int64_t> number = whole_number(trimmed(text));
      if (!number) {
        return refuse(
            fmt::format("holds {}, which is not a whole number", backticked(trimmed(text))),
            "correct it, or give the column to an input of floats in `model.inputs`");
      }
      state_.bytes.put(*number);
    }
    for (size_t i = 0; i < texts.size(); ++i) state_.bytes.put(1.0F);  // Each index has a weight.
    return true;
  }

 private:
  std::optional<int64_t> whole_number(std::string_view text) {
    const Reading reading = observe(text);
    if (reading.is_word) return parse_boolean(text);
    if (std::isnan(reading.number)) return 0;
    // A double holds the integers up to 2⁵³, and a larger one must be read from its digits.
    if (std::abs(reading.number) < 0x1p53 && reading.number == std::trunc(reading.number))
      return static_cast<int64_t>(reading.number);
    int64_t number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
  }
};

}  // namespace

ColumnEncoder::ColumnEncoder(LayoutColumn layout, EncodingState& state)
    : layout_(std::move(layout)),
      state_(state),
      stats_{.name = layout_.column.name, .max_distinct = layout_.max_distinct} {}

ColumnStats ColumnEncoder::take_stats() {
  return std::exchange(
      stats_, {.name = stats_.name, .title = stats_.title, .max_distinct = layout_.max_distinct});
}

// `title` is the column's name as the file spells it. An `auxiliary` column becomes a feature only
// if the job names it.
void ColumnEncoder::set_title(std::string_view title, bool auxiliary) {
  stats_.title = title;
  stats_.is_unused_by_default = auxiliary;
}

bool ColumnEncoder::refuse(const std::string& cause, std::string hint) {
  const std::string& title = stats_.title.empty() ? stats_.name : stats_.title;
  state_.record_error = {.cause = fmt::format("the column {} {}", backticked(title), cause),
                         .hint = std::move(hint)};
  return false;
}

bool ColumnEncoder::is_too_long(size_t length) const {
  return column().is_padded_sequence && column().width > 0 &&
         std::cmp_greater(length, column().width);
}

bool ColumnEncoder::refuse_length(size_t length) {
  return refuse(
      fmt::format("has {} here, and the model takes at most {}",
                  counted(static_cast<int64_t>(length), "value"), with_commas(column().width)),
      fmt::format(
          "shorten it; if the input's length is free, raise {}, also to evaluate or predict",
          backticked(fmt::format("features.{}.max_length", column().name))));
}

std::unique_ptr<ColumnEncoder> make_column_encoder(const LayoutColumn& column,
                                                   const DataOptions& options,
                                                   EncodingState& state) {
  if (column.role == LayoutColumn::Role::label) {
    return make_label_encoder(column, options, state);
  }
  switch (column.column.kind) {
    case Column::Kind::stats_only:
      return std::make_unique<StatsOnlyEncoder>(column, state);
    case Column::Kind::text:
      return std::make_unique<KeyEncoder>(column, state);
    case Column::Kind::number:
      if (column.column.is_timestamp) return make_time_encoder(column, state);
      return std::make_unique<NumberEncoder>(column, state);
    case Column::Kind::category:
    case Column::Kind::id:
      if (column.column.splits_into_words) return std::make_unique<WordsEncoder>(column, state);
      return make_hash_encoder(column, state);
    case Column::Kind::indices:
      if (column.column.is_padded_sequence)
        return std::make_unique<WholeNumbersEncoder>(column, state);
      return std::make_unique<IndicesEncoder>(column, state);
    case Column::Kind::image:
      break;
  }
  return make_image_encoder(column, state.layout->raw_image_size, state);
}

}  // namespace edl
