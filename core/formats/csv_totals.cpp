// Detects the row of totals with which a spreadsheet or a report may end a table.
#include "core/formats/csv_totals.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

namespace edl {
namespace {

using namespace std::string_view_literals;

/// The words that label a row of totals, normalised as by `normalized_column_name`: in lower case,
/// with `_` for spaces.
constexpr std::array total_words = {
    "total"sv,          "totals"sv, "grand_total"sv, "sum"sv,    "total_general"sv,
    "total_général"sv,  "totale"sv, "totaal"sv,      "gesamt"sv, "summe"sv,
    "gesamtergebnis"sv, "итого"sv,  "合计"sv,        "总计"sv,   "合計"sv};

bool is_total_word(std::string_view field) {
  if (field.empty() || is_digit(field[0])) return false;
  if (field.ends_with(':')) field.remove_suffix(1);
  return std::ranges::count(total_words, normalized_column_name(field)) > 0;
}

/// The number in a field, without any currency sign or unit around it.
std::optional<float> amount_in(std::string_view field, NumberStyle style) {
  const size_t last = field.find_last_of("0123456789");
  if (last == std::string_view::npos) return std::nullopt;
  return parse_number(field.substr(0, last + 1).substr(field.find_first_of("-.0123456789")), style);
}

struct ColumnSum {
  int64_t count = 0;
  double sum = 0;
  double largest = 0;  // In magnitude.
};

/// Sums a column over the sampled `records`, without the suspected row of totals on `line`.
ColumnSum sum_above(int64_t line, size_t column, std::span<const SampleRow> records,
                    NumberStyle style) {
  ColumnSum total;
  for (const SampleRow& row : records) {
    if (row.location.line == line || column >= row.fields.size()) continue;
    const std::optional<float> amount = amount_in(row.fields[column], style);
    if (!amount) continue;
    ++total.count;
    total.sum += *amount;
    total.largest = std::max<double>(total.largest, std::abs(*amount));
  }
  return total;
}

}  // namespace

bool may_be_totals_line(std::string_view text) {
  const std::string key = normalized_column_name(text);
  return std::ranges::any_of(
      total_words, [&](std::string_view word) { return key.find(word) != std::string::npos; });
}

bool is_totals_row(std::span<const std::string_view> fields, int64_t line,
                   std::span<const SampleRow> records, NumberStyle style) {
  const auto word = std::ranges::find_if_not(fields, &std::string_view::empty);
  if (word == fields.end() || !is_total_word(*word) || records.size() < 3) return false;
  const size_t word_column = word - fields.begin();
  if (std::ranges::any_of(records, [&](const SampleRow& row) {
        return row.location.line != line && word_column < row.fields.size() &&
               row.fields[word_column] == *word;
      })) {
    return false;
  }
  // `records` are sampled from the table's top, so in a long table they give only part of each sum.
  const bool has_all_records = records.back().location.line >= line;
  bool word_is_alone = fields.size() > 1;
  for (size_t column = word_column + 1; column < fields.size(); ++column) {
    word_is_alone &= fields[column].empty();
    const std::optional<float> amount = amount_in(fields[column], style);
    const ColumnSum above = sum_above(line, column, records, style);
    if (!amount || above.count < 2 || *amount == 0) continue;
    if (has_all_records ? std::abs(*amount - above.sum) <= 0.01 * std::abs(above.sum)
                        : std::abs(*amount) > std::max(above.largest, std::abs(above.sum) / 2)) {
      return true;
    }
  }
  const auto is_number = [&](const SampleRow& row) {
    return row.location.line == line ||
           (word_column < row.fields.size() && looks_like_number(row.fields[word_column]));
  };
  return word_is_alone || std::ranges::all_of(records, is_number);
}

}  // namespace edl
